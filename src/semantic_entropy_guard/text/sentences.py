"""Splits a text into sentences, as character spans."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise

from sentencex import get_sentence_boundaries

from semantic_entropy_guard.text.words import WORD

Span = tuple[int, int]
_MAX_WORDS = 70  # a longer run is cut up, so that every piece fits a model's window
_BODY = re.compile(r"\s*(?:(?:[-*•]|#{1,6}|\d{1,2}[.)])\s+)?(.*\S)", re.DOTALL)


def sentence_spans(text: str) -> list[Span]:
    """Without surrounding space, bullets or list numbers."""
    return [
        body.span(1)
        for boundary in get_sentence_boundaries("en", text)
        for start, end in _pieces(text, boundary["start_index"], boundary["end_index"])
        if (body := _BODY.match(text, start, end))
    ]


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def _pieces(text: str, start: int, end: int) -> Iterator[Span]:
    starts = [word.start() for word in WORD.finditer(text, start, end)]
    size = math.ceil(len(starts) / math.ceil(len(starts) / _MAX_WORDS)) if starts else 1
    # Back to a space where one is near, so that "$3.50" stays whole.
    cuts = [max(text.rfind(" ", max(start, cut - 20), cut), -1) + 1 or cut for cut in starts[size::size]]
    return pairwise([start, *cuts, end])
