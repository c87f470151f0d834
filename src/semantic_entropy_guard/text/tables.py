"""Finds the tables in a text: Markdown, HTML, CSV and tab-separated."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from semantic_entropy_guard.text.sentences import Span

_LINE = re.compile(r"[^\r\n]+")
_MARKDOWN_RULE = re.compile(r"[\s|:+]*+-[\s|:+-]*+")
_MARKDOWN_CELL = re.compile(r"(?:\\.|[^|\\])*+")
_HTML_TAG = re.compile(r"<(/?)(\w+)[^<>]*+>")
_GROUPED = re.compile(r"\d,\d{3}(?!\d)")  # a comma that separates no cells
_MIN_DELIMITED_LINES = 3
TICKS = dict.fromkeys("✅✓✔☑", "yes") | dict.fromkeys("❌✗✘✖", "no")


@dataclass(frozen=True)
class Cell:
    text: str
    span: Span


@dataclass(frozen=True)
class Table:
    """The first row is the header."""

    rows: Sequence[Sequence[Cell]]
    span: Span
    captions: Sequence[Cell] = ()  # any text in it that is in no cell


def tables(text: str) -> list[Table]:
    """In order, and never overlapping."""
    found = [*markdown_tables(text), *_html_tables(text), *_delimited_tables(text)]
    kept: list[Table] = []
    for table in sorted(found, key=lambda table: table.span[0]):
        if not kept or table.span[0] >= kept[-1].span[1]:
            kept.append(table)
    return kept


def markdown_tables(text: str) -> Iterator[Table]:
    for has_bar, run in groupby(_LINE.finditer(text), key=_has_columns):
        lines = list(run)
        if lines[-1][0].lstrip().startswith("+-"):  # the frame that a database client draws
            lines = lines[:-1]
        # A header is the line above a rule, and its table runs up to the next header.
        headers = [i for i, line in enumerate(lines[1:]) if _MARKDOWN_RULE.fullmatch(line[0])]
        for header, end in zip(headers, [*headers[1:], len(lines)], strict=False):
            if has_bar and (body := lines[header + 2 : end]):
                rows = [_markdown_row(text, line) for line in (lines[header], *body)]
                yield Table(rows, (lines[header].start(), body[-1].end()))


def _has_columns(line: re.Match[str]) -> bool:
    return "|" in line[0] or ("-+-" in line[0] and bool(_MARKDOWN_RULE.fullmatch(line[0])))


def _markdown_row(text: str, line: re.Match[str]) -> list[Cell]:
    position = line.start() + (line[0].index("|") + 1 if line[0].lstrip()[0] == "|" else 0)
    end, cells = line.start() + len(line[0].rstrip()), []
    while position < end and (cell := _MARKDOWN_CELL.match(text, position, end)):
        start = cell.end() - len(cell[0].lstrip())
        cells.append(Cell(cell[0].strip(), (start, start + len(cell[0].strip()))))
        position = cell.end() + 1
    return cells


def _html_tables(text: str) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    captions: list[Cell] = []
    table_start = cell_start = None
    position = 0
    for tag in _HTML_TAG.finditer(text):
        closes, name = bool(tag[1]), tag[2].lower()
        if cell_start is None and (between := text[position : tag.start()].strip()):
            captions.append(Cell(html.unescape(between), (position, tag.start())))
        position = tag.end()
        if name in ("td", "th", "tr", "table") and cell_start is not None:
            content = html.unescape(_HTML_TAG.sub(" ", text[cell_start : tag.start()]))
            rows[-1].append(Cell(content.strip(), (cell_start, tag.start())))
            cell_start = None
        if name == "table":
            if closes and table_start is not None and len(rows) > 1:
                yield Table(rows, (table_start, tag.end()), captions)
            rows, captions, table_start = [], [], None if closes else tag.start()
        elif name == "tr" and not closes:
            rows.append([])
        elif name in ("td", "th") and not closes and rows:
            cell_start = tag.end()


def _delimited_tables(text: str) -> Iterator[Table]:
    lines = list(_LINE.finditer(text))
    for delimiter in "\t,;":
        for _, run in groupby((_fields(line, delimiter) for line in lines), key=len):
            rows = list(run)
            if len(rows) >= _MIN_DELIMITED_LINES and sum(bool(cell.text) for cell in rows[0]) > 1:
                start = rows[0][0].span[0]
                header = text[start : rows[0][-1].span[1]]
                if delimiter == "\t" or not (f"{delimiter} " in header or _GROUPED.search(header)):
                    yield Table(rows, (start, rows[-1][-1].span[1]))


def _fields(line: re.Match[str], delimiter: str) -> list[Cell]:
    """Not with the `csv` module, which doesn't say where each field stands."""
    if delimiter not in line[0]:
        return []
    field = re.compile(
        rf'(?<![^{delimiter}])(?:"((?:[^"]|"")*+)"(?![^{delimiter}])|[^{delimiter}]*+)'
    )
    return [
        Cell(
            (found[0] if found[1] is None else found[1].replace('""', '"')).strip(),
            (line.start() + found.start(), line.start() + found.end()),
        )
        for found in field.finditer(line[0])
    ]
