"""The evidence as searchable statements. It goes by how words begin, so it needs no language."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import regex

from semantic_entropy_guard.text.statements import statements

# Scripts that are written without spaces are read a character at a time.
TERM = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\d+(?:[.,]\d+)*"
    r"|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+",
    regex.VERSION1,
)
_STEM_LENGTH = 5
_SHORTLIST = 200  # statements that compete for one window, however many there are
_REPEAT_WORTH = 0.3  # of a term that a chosen statement has already
_NEIGHBOUR_WORTH = 0.15  # a neighbour says whom "he" or "it" stands for


def stem(word: str) -> str:
    if word[0].isdigit():
        return word.replace(",", "")
    return word.casefold()[:_STEM_LENGTH].removesuffix("s") or "s"


def terms(text: str) -> list[str]:
    return [stem(word) for word in TERM.findall(text)]


class EvidenceIndex:
    def __init__(self, passages: Sequence[str]) -> None:
        self.statements = [one for text in dict.fromkeys(passages) for one in statements(text)]
        self.terms = [terms(statement) for statement in self.statements]

    @cached_property
    def holders(self) -> dict[str, list[int]]:
        """The statements that have each term, and each pair of neighbouring terms."""
        holders = defaultdict(list)
        for number, some in enumerate(self.terms):
            for term in _with_pairs(some):
                holders[term].append(number)
        return dict(holders)

    def rarity(self, term: str) -> float:
        return math.log(1 + len(self.statements) / len(self.holders.get(term, " ")))

    def overlaps(self, wanted: Sequence[str]) -> np.ndarray:
        """For each statement, the summed rarity of the wanted terms that it has."""
        sums = np.zeros(len(self.statements))
        for term in dict.fromkeys(wanted):
            sums[self.holders.get(term, [])] += self.rarity(term)
        return sums

    def select(self, texts: Sequence[str], room: int, size: Callable[[str], int]) -> list[int]:
        """The statements that best cover the texts and fit the room together, in their order."""
        wanted = [t for text in texts for t in _with_pairs(terms(text)) if t in self.holders]
        merit = self.overlaps(wanted)
        merit += _NEIGHBOUR_WORTH * (np.roll(merit, 1) + np.roll(merit, -1))
        shortlist = np.sort(np.argsort(-merit, kind="stable")[:_SHORTLIST])
        sizes = np.array([size(self.statements[number]) for number in shortlist])
        if sizes.sum() <= room:
            return [int(number) for number in shortlist]
        has = np.array([np.isin(shortlist, self.holders[term]) for term in wanted], bool)
        has = has.reshape(-1, len(shortlist))
        worth = np.array([self.rarity(term) * (0.5 if " " in term else 1) for term in wanted])
        bonus, is_open = np.full(len(shortlist), 1e-6), np.ones(len(shortlist), bool)
        chosen: list[int] = []
        while (is_open := is_open & (sizes <= room if chosen else True)).any():
            gains = worth @ has + bonus
            best = int(np.argmax(np.where(is_open, gains / np.sqrt(sizes + 10), -1)))
            chosen.append(int(shortlist[best]))
            is_open[best], room = False, room - int(sizes[best])
            worth[has[:, best]] *= _REPEAT_WORTH
            bonus[np.abs(shortlist - shortlist[best]) == 1] += _NEIGHBOUR_WORTH * gains[best]
        return sorted(chosen)

    def closest(self, text: str) -> str:
        matches = self.overlaps(_with_pairs(terms(text)))
        return self.statements[int(matches.argmax())] if self.statements else ""

    def excerpt(self, texts: Sequence[str], max_words: int) -> str:
        chosen = self.select(texts, max_words, lambda statement: len(TERM.findall(statement)))
        return " ".join(self.statements[number] for number in chosen)


@lru_cache(4)
def evidence_index(passages: tuple[str, ...]) -> EvidenceIndex:
    """Several steps of a check search the same evidence."""
    return EvidenceIndex(passages)


def _with_pairs(some: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*some, *map(" ".join, pairwise(some))]))
