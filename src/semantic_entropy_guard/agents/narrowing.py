"""Cuts very long tool outputs down to the statements that bear on one message or call."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from semantic_entropy_guard.text.statements import statements

BUDGET = 100_000  # characters for one check, unless the message needs more
_PIECE = re.compile(r"\S.{0,600}(?=\s|$)|\S{1,600}")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_WHOLE = re.compile(r"\w+(?:[-.@]\w+)*")


def narrowed(passages: Sequence[str], about: str) -> Sequence[str]:
    """In order: the best statement for each word of `about`, and more while the budget lasts.

    The best are those that have its rarest words.
    """
    if sum(map(len, passages)) <= BUDGET:
        return passages
    lines = [line for text in passages for one in statements(text) for line in _PIECE.findall(one)]
    wanted = _tokens(about)
    shared = [tuple(wanted & _tokens(line)) for line in lines]
    counts = Counter(token for tokens in shared for token in tokens)
    merits = [sum(1 / math.sqrt(counts[token]) for token in tokens) for tokens in shared]
    chosen, room = [], BUDGET
    for index in sorted(range(len(lines)), key=merits.__getitem__, reverse=True):
        room -= len(lines[index])
        if room >= 0 or not wanted.isdisjoint(shared[index]):
            chosen.append(index)
            wanted.difference_update(shared[index])
    return [lines[index] for index in sorted(chosen)]


def _tokens(text: str) -> set[str]:
    """Ids and decimals both whole and in parts, since they may be spelt another way."""
    text = text.casefold().replace(",", "")
    return {*_TOKEN.findall(text), *_WHOLE.findall(text)}
