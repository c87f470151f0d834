"""Chooses the answers that the page lists, in one pass and in bounded memory."""

import heapq
import json
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from semantic_entropy_guard.files.labels import Key
from semantic_entropy_guard.report.cards import card
from semantic_entropy_guard.report.entries import Entry

MAX_ANSWERS = 5_000
MAX_BYTES = 24_000_000


@dataclass(order=True)
class _Candidate:
    priority: tuple[float, ...]
    number: int
    chance: float = field(compare=False)
    card: Callable[[], object] | str = field(compare=False)

    @property
    def json(self) -> str:
        """Made only once the answer has a place, which most in a long log never get."""
        if not isinstance(self.card, str):
            self.card = json.dumps(self.card())  # which also lets go of the uncut texts
        return self.card


class _Shelf:
    """Holds the candidates of highest priority that fit in half of the page's room."""

    def __init__(self) -> None:
        self.held: list[_Candidate] = []
        self._bytes = 0
        self.bar: tuple[float, ...] = (-math.inf,)  # the highest priority that lost its place

    def offer(self, candidate: _Candidate) -> list[_Candidate]:
        """Returns those that have no place."""
        if candidate.priority <= self.bar:
            return [candidate]
        heapq.heappush(self.held, candidate)
        self._bytes += len(candidate.json)
        ousted = []
        while len(self.held) > MAX_ANSWERS // 2 or self._bytes > MAX_BYTES // 2:
            ousted.append(lowest := heapq.heappop(self.held))
            self._bytes, self.bar = self._bytes - len(lowest.json), lowest.priority
        return ousted


class Listing:
    """Every answer where all fit; else the riskiest, and a random sample of the others."""

    def __init__(self, find: str | None = None) -> None:
        self.find, self.offered = find, 0
        self._riskiest, self._sample = _Shelf(), _Shelf()
        self._chance = random.Random(0)

    def add(
        self,
        entry: Entry,
        correct: bool | None,
        facts: Mapping[str, str] = {},
        key: Key | None = None,
    ) -> None:
        if self.find and self.find.casefold() not in _searched(entry).casefold():
            return
        self.offered += 1
        chance, make_card = self._chance.random(), partial(card, entry, correct, facts, key)
        priority = (-1 if entry.risk is None else entry.risk, self._chance.random())
        candidate = _Candidate(priority, self.offered, chance, make_card)
        for other in self._riskiest.offer(candidate):
            other.priority = (other.chance,)
            self._sample.offer(other)

    @property
    def riskiest(self) -> int:
        return len(self._riskiest.held)

    @property
    def sampled(self) -> int:
        return len(self._sample.held)

    def cards(self) -> list[Any]:
        """In the file's order."""
        return [json.loads(one.json) for one in self._chosen()]

    def fair_sample(self) -> list[int]:
        """The places in `cards` of those that chance alone would have listed, whatever the risk."""
        return [n for n, one in enumerate(self._chosen()) if (one.chance,) > self._sample.bar]

    def _chosen(self) -> list[_Candidate]:
        return sorted([*self._riskiest.held, *self._sample.held], key=lambda one: one.number)


def _searched(entry: Entry) -> str:
    metadata = json.dumps(entry.metadata, ensure_ascii=False)
    return f"{entry.id}\n{entry.status}\n{entry.question}\n{entry.answer}\n{metadata}"
