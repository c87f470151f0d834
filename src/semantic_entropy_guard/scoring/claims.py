"""Splits an answer into claims: its sentences, and the cells of its tables. None is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from semantic_entropy_guard.text.sentences import Span, sentence_spans
from semantic_entropy_guard.text.statements import cell_value, labelled
from semantic_entropy_guard.text.tables import Table, markdown_tables

_EMPHASIS = re.compile(r"\*{2,3}|`+")


@dataclass(frozen=True)
class ClaimText:
    """`text` is what the models read: a lead, such as a cell's row and column, and the span."""

    text: str
    span: Span

    @property
    def lead(self) -> int:
        return len(self.text) - (self.span[1] - self.span[0])

    def in_answer(self, part: Span) -> Span:
        """Where a part of the text stands in the answer. The lead stands for the whole span."""
        shift = self.span[0] - self.lead
        if part[1] <= self.lead:
            return self.span
        return max(part[0] + shift, self.span[0]), min(part[1] + shift, self.span[1])


def split_claims(answer: str) -> list[ClaimText]:
    # Markup becomes spaces and lone surrogates become "?", so that every character keeps its place.
    text = _EMPHASIS.sub(lambda mark: " " * len(mark[0]), answer.encode(errors="replace").decode())
    claims, position = [], 0
    for table in markdown_tables(text):
        claims += [*_sentences(text, position, table.span[0]), *_cells(table)]
        position = table.span[1]
    claims += _sentences(text, position, len(text))
    return claims or [ClaimText(text, (0, len(text)))]


def _sentences(text: str, start: int, end: int) -> Iterator[ClaimText]:
    for first, last in sentence_spans(text[start:end]):
        yield ClaimText(text[start + first : start + last], (start + first, start + last))


def _cells(table: Table) -> list[ClaimText]:
    header, *rows = table.rows
    claims, read = [], set()
    for name, *cells in filter(None, rows):
        row = labelled(header[0].text if header else "", name.text)
        filled = [(column, cell) for column, cell in enumerate(cells, 1) if cell.text]
        for column, cell in filled:
            label = header[column].text if column < len(header) else ""
            value = labelled(label, cell_value(cell.text))
            claims.append(ClaimText(f"{row}; {value}", cell.span))
            read |= {0, column}
        if not filled and name.text:
            claims.append(ClaimText(row, name.span))
    unread = (cell for column, cell in enumerate(header) if cell.text and column not in read)
    return [*(ClaimText(cell.text, cell.span) for cell in unread), *claims]
