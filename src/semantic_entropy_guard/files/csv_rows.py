"""Rows from a table, as spreadsheets save them."""

import csv
from collections import Counter, deque
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from typing import TextIO

from semantic_entropy_guard.files.row import (
    MAX_ROW_CHARACTERS,
    BadRow,
    Column,
    Row,
    column_name,
    lacking,
    numbered_lines,
    undecodable,
)

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20  # how far down the header may be
_HEADER_CHARACTERS = 100_000
_MAX_READINGS = 5  # of each line, on average; stray quotes could make the time quadratic
Line = tuple[int, str]


def csv_rows(file: TextIO, columns: Collection[Column], hint: str = "") -> Iterator[Row | BadRow]:
    """The header is the first line that names all of `columns`; it also gives the delimiter."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    lines = numbered_lines(file)
    header, delimiter = _header(lines, columns, hint)
    for record in _records(lines, delimiter):
        if isinstance(record, BadRow):
            yield record
            continue
        line, cells = record
        if not "".join(cells).strip() or (len(cells) == len(header) and _names(cells) == header):
            continue
        if "".join(cells[len(header) :]).strip():
            yield BadRow(line, f"There are {len(cells)} cells, but {len(header)} columns.")
        else:
            fields = {name: cell for name, cell in zip_longest(header, cells) if name}
            yield undecodable(line, "".join(cells)) or Row(line, fields)


def _names(cells: list[str]) -> list[str]:
    return [column_name(cell[:100]) for cell in cells]


def _header(lines: Iterator[Line], columns: Collection[Column], hint: str) -> tuple[list[str], str]:
    missing, nearest = lacking(columns, ()), list[str]()
    for number, line in islice(lines, _TITLE_LINES):
        for delimiter in _DELIMITERS:
            cells = csv.reader(
                [line[:_HEADER_CHARACTERS]], delimiter=delimiter, skipinitialspace=True
            )
            names = _names(next(cells, []))
            absent = lacking(columns, set(names))
            if (len(absent), -len(names)) < (len(missing), -len(nearest)):
                missing, nearest = absent, names
            if absent:
                continue
            if twice := [name for name, count in Counter(names).items() if name and count > 1]:
                raise ValueError(f"The header on line {number} has two columns named {twice[0]}.")
            return names, delimiter
    found = f" The nearest line has {', '.join(nearest):.200}." if nearest else ""
    wanted = f"the header must have {', '.join(lacking(columns, ()))}"
    raise ValueError(f"No column is named {' or '.join(missing)}: {wanted}.{found} {hint}".strip())


def _records(lines: Iterator[Line], delimiter: str) -> Iterator[tuple[int, list[str]] | BadRow]:
    """A quote that is never closed swallows the lines after it, so those are read again."""
    again: deque[Line] = deque()
    taken: list[Line] = []
    read_again = 0

    def feed() -> Iterator[str]:
        length = 0
        while line := (again.popleft() if again else next(lines, None)):
            taken.append(line)
            if (length := length + len(line[1])) >= MAX_ROW_CHARACTERS:
                raise csv.Error(f"the row is over {MAX_ROW_CHARACTERS:,} characters")
            yield line[1]

    while True:
        taken.clear()
        reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            cells = next(reader, None)
        except csv.Error as error:
            read_again += len(taken) - 1
            if read_again > _MAX_READINGS * (taken[-1][0] + 1000):
                raise ValueError(
                    f"Too many quotes don't match, up to line {taken[0][0]}."
                ) from None
            again.extendleft(reversed(taken[1:]))
            yield BadRow(taken[0][0], f"A cell's quotes don't match ({error}).")
            continue
        if cells is None:
            return
        yield taken[0][0], cells
