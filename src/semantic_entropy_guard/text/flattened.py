"""Recovers tables that have lost their layout, as PDF readers leave them.

Only the pattern of names and values is left to go by. Where that doesn't settle the columns, each
row is kept whole under the whole header, since a wrong column would be worse than none.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import mode

from semantic_entropy_guard.text.sentences import Span
from semantic_entropy_guard.text.tables import TICKS, Cell, Table
from semantic_entropy_guard.text.units import unit_of

Row = Sequence[Cell]
_VALUE = re.compile(rf"[-−+]?[$€£¥]?-?\d|[{''.join(TICKS)}]|(?:yes|no|n/a|[-–—])$", re.IGNORECASE)
# Up to a blank line, or the end of a sentence or a lead-in.
_STRETCH = re.compile(r"(?:[^\n.:]|[.:](?=\S)|\n(?!\s*+\n|\r?\n))++")
_LINE = re.compile(r"\S(?:[^\n]*\S)?")
_TOKEN = re.compile(r"\([^()]{0,40}\)|\S+")
_CLAUSE = re.compile(r", [a-z]")
_MAX_WORDS = 4  # in a cell
_MIN_VALUES, _MAX_WIDTH = 2, 12  # cells in a row


def flattened_tables(text: str) -> Iterator[Table]:
    """With a cell to a line, a row to a line, or all on one line."""
    for stretch in _STRETCH.finditer(text):
        lines = [Cell(line[0], line.span()) for line in _LINE.finditer(text, *stretch.span())]
        if rows := _from_cells(lines) or _from_rows([_cells(text, one.span) for one in lines]):
            yield Table(rows, (rows[0][0].span[0], rows[-1][-1].span[1]))


def _is_value(cell: Cell) -> bool:
    return bool(_VALUE.match(cell.text))


def _could_be_cells(cells: Row) -> bool:
    return all(
        len(cell.text.split()) <= _MAX_WORDS and not _CLAUSE.search(cell.text) for cell in cells
    )


def _cells(text: str, span: Span) -> list[Cell]:
    """A cell starts with a capital or a value. Units and other words continue it."""
    spans: list[Span] = []
    for token in _TOKEN.finditer(text, *span):
        follows_figure = bool(spans) and text[spans[-1][1] - 1].isdigit()
        is_unit = follows_figure and len(token[0]) > 1 and unit_of(token[0]) is not None
        starts = (token[0][0].isupper() and not is_unit) or _VALUE.match(token[0])
        continues = spans and not starts
        spans.append((spans.pop()[0] if continues else token.start(), token.end()))
    return [Cell(text[start:end], (start, end)) for start, end in spans]


def _from_cells(cells: Row) -> list[Row]:
    """Counted from the end: rows with their values in the same columns, under a row of names."""
    shape = list(map(_is_value, cells))
    for width in range(_MIN_VALUES + 1, min(_MAX_WIDTH, len(cells) // 2) + 1):
        last, start = shape[-width:], len(cells) - width
        while start >= width and shape[start - width : start] == last:
            start -= width
        if start >= 2 * width - 1:
            continue  # what looks like the header could be a row of text under the real one
        header = cells[max(start - width, 0) : start]
        body = [cells[first : first + width] for first in range(start, len(cells), width)]
        is_header = len(header) >= width - 1 and not any(map(_is_value, header))
        if any(last) and is_header and len(body) > 1 and _could_be_cells(cells[start:]):
            corner = Cell("", (header[0].span[0], header[0].span[0]))
            return [[corner, *header][-width:], *body]
    return []


def _from_rows(lines: Sequence[Row]) -> list[Row]:
    first = next((n for n, line in enumerate(lines) if any(map(_is_value, line))), None)
    if first is None or not all(map(_could_be_cells, lines[first:])):
        return []
    if first > 1 and len(lines[first - 2]) > _MIN_VALUES and _could_be_cells(lines[first - 2]):
        return []  # either line could be the header
    # With no line above the first value, the header shares its line with the rows.
    if first == 0 and len(lines) > 1:
        lines = [[cell for line in lines for cell in line]]
    header, *body = _from_one_line(lines[-1]) if first == len(lines) - 1 else lines[first - 1 :]
    if (
        len(body) < 2
        or len(header) < 2
        or any(sum(map(_is_value, row)) < _MIN_VALUES for row in body)
    ):
        return []
    if len(header) > _MIN_VALUES and _has_columns(len(header) - 1, body):
        cut = 1 - len(header)
        return [header, *([_joined(row[:cut]), *row[cut:]] for row in body)]
    return [[_joined(row)] for row in (header, *body)]


def _from_one_line(cells: Row) -> list[Row]:
    """A row is a name and the values after it. The first name is as long as most of the others."""
    runs = [list(run) for _, run in groupby(cells, key=_is_value)]
    if len(runs) < 4 or len(runs) % 2 or _is_value(cells[0]):
        return [cells]
    cut = len(runs[0]) - mode(map(len, runs[2::2]))
    header, runs[0] = runs[0][:cut], runs[0][cut:]
    rows = [name + values for name, values in zip(runs[::2], runs[1::2], strict=True)]
    return [header, *rows] if cut > 0 else [cells]


def _has_columns(count: int, body: Sequence[Row]) -> bool:
    """Whether each row ends in that many values. Its name may end in one more, as "Model 3"."""
    return all(
        len(row) > count
        and all(map(_is_value, row[-count:]))
        and not _is_value(row[0])
        and sum(map(_is_value, row)) <= count + 1
        for row in body
    )


def _joined(cells: Row) -> Cell:
    return Cell(" ".join(cell.text for cell in cells), (cells[0].span[0], cells[-1].span[1]))
