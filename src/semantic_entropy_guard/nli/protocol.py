"""The two interfaces that any model must offer to be used by the guard."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

Pair = tuple[str, str]
ENTAILMENT, NEUTRAL, CONTRADICTION = range(3)


@runtime_checkable
class Judge(Protocol):
    def judge(self, pairs: Sequence[Pair]) -> ArrayLike:
        """For each (premise, hypothesis): P(entailment), P(neutral), P(contradiction)."""


@runtime_checkable
class Embedder(Protocol):
    def embed(self, texts: Sequence[str]) -> ArrayLike:
        """One vector for each text."""


class ServerUnavailable(ConnectionError):
    """A model's server gave no answer in time. The same check may work later."""
