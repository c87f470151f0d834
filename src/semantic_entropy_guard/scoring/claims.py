"""Splits an answer into claims: its sentences, and the cells of its tables. None is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat

from semantic_entropy_guard.text.sentences import Span, sentence_spans
from semantic_entropy_guard.text.statements import cell_value, labelled
from semantic_entropy_guard.text.tables import Table, tables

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
    for table in tables(text):
        claims += [*_sentences(text, position, table.span[0]), *_cells(table)]
        position = table.span[1]
    claims += _sentences(text, position, len(text))
    return claims or [ClaimText(text, (0, len(text)))]


def _sentences(text: str, start: int, end: int) -> Iterator[ClaimText]:
    for first, last in sentence_spans(text[start:end]):
        yield ClaimText(text[start + first : start + last], (start + first, start + last))


def _cells(table: Table) -> list[ClaimText]:
    """Each with its column, after the cells that name its row."""
    header, *rows = table.rows
    labels, rows = [cell.text for cell in header], list(filter(None, rows))
    names = [row[0].text for row in rows]
    # A rank, or a name that several rows have, takes the next cell to tell which row is meant.
    naming = 1 if len(set(names)) == len(names) and not all(map(str.isdigit, names)) else 2
    claims, read = [], set()
    for row in rows:
        told = [
            labelled(label, cell_value(cell.text))
            for label, cell in zip(chain(labels, repeat("")), row, strict=False)
        ]
        filled = [column for column, cell in enumerate(row) if column and cell.text]
        for column in filled:
            text = "; ".join([*told[: min(naming, column)], told[column]])
            claims.append(ClaimText(text, row[column].span))
            read |= {0, column}
        if not filled and row[0].text:
            claims.append(ClaimText(told[0], row[0].span))
    unread = (cell for column, cell in enumerate(header) if cell.text and column not in read)
    claims += (ClaimText(cell.text, cell.span) for cell in (*table.captions, *unread))
    return sorted(claims, key=lambda claim: claim.span)
