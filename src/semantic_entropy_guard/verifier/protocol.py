"""The interface of a verifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

MAX_CLAIMS = 500  # in one answer


@dataclass(frozen=True)
class Reading:
    """What a verifier makes of one claim."""

    unsupported: float  # the probability that the evidence doesn't back it
    words: tuple[tuple[int, int], ...] = ()  # the most doubtful parts, as offsets in the claim
    passage: str | None = None  # the part of the evidence that bears on it
    contradiction: float = 0.0  # the probability that the passage says otherwise, where known


@runtime_checkable
class Verifier(Protocol):
    def verify(
        self, question: str, evidence: Sequence[str], claims: Sequence[str]
    ) -> Sequence[Reading | float]:
        """For each claim of one answer, in order: a `Reading`, or just its `unsupported`."""
