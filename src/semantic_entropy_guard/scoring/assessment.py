"""What every way of scoring returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.scoring.risk import Signals
from semantic_entropy_guard.verdict import Claim


@dataclass(frozen=True)
class Assessment:
    """`groups` are the meanings, as indexes into [answer, *samples]; the answer's is first."""

    risk: float
    support: float
    grounding: float | None
    groups: list[list[int]]
    concern: str  # the sentence to give if the answer is flagged; it never quotes the answer
    claims: tuple[Claim, ...] = ()
    backers: int | None = None  # samples that say as much or more, where that isn't its group
    signals: Sequence[tuple[str, Signals]] = ()  # each risk's kind and inputs, for refitting
