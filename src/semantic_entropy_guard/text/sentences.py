"""Splits a text into sentences, as character spans."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

from semantic_entropy_guard.text.words import WORD

Span = tuple[int, int]
_MAX_WORDS = 70  # a longer run is cut up, so that every piece fits a model's window
_MAX_BLOCK = 8_000  # characters
# The start of a list's item, a heading or a table's row.
_ITEM = re.compile(r"^[ \t]*+(?:(?:[-*•]|#{1,6}|\d{1,2}[.)])[ \t]+(?=\S)|(?=\|))", re.MULTILINE)
_BODY = re.compile(r"\s*+(.*\S)", re.DOTALL)


def sentence_spans(text: str) -> list[Span]:
    """Without surrounding space, bullets or list numbers."""
    text = text.encode(errors="replace").decode()  # the splitter refuses a lone surrogate
    edges = [0, *(edge for item in _ITEM.finditer(text) for edge in item.span()), len(text)]
    return [
        body.span(1)
        for item, item_end in zip(edges[::2], edges[1::2], strict=True)
        for block, block_end in _blocks(text, item, item_end)
        for found in get_sentence_boundaries("en", text[block:block_end])
        for start, end in _pieces(text, block + found["start_index"], block + found["end_index"])
        if (body := _BODY.match(text, start, end))
    ]


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _blocks(text: str, start: int, end: int) -> Iterator[Span]:
    """The splitter's time is quadratic in quotation marks, so it gets a few pages at a time."""
    while end - start > _MAX_BLOCK:
        low, high = start + _MAX_BLOCK // 2, start + _MAX_BLOCK
        breaks = (text.rfind(mark, low, high) + 1 for mark in ("\n", ". ", "。", " "))
        cut = next(filter(None, breaks), high)
        yield start, cut
        start = cut
    yield start, end


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    starts = [word.start() for word in WORD.finditer(text, start, end)]
    size = math.ceil(len(starts) / math.ceil(len(starts) / _MAX_WORDS)) if starts else 1
    # Back to a space where one is near, so that "$3.50" stays whole.
    cuts = [text.rfind(" ", max(start, cut - 20), cut) + 1 or cut for cut in starts[size::size]]
    return pairwise([start, *cuts, end])
