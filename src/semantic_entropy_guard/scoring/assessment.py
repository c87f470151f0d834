"""What the ways of scoring return."""

from collections.abc import Sequence
from dataclasses import dataclass

from semantic_entropy_guard.scoring.risk import Signals
from semantic_entropy_guard.verdict import Claim


@dataclass(frozen=True)
class Support:
    """What the samples say of one claim."""

    signals: Signals
    entailment: float | None = None
    alternatives: tuple[str, ...] = ()  # what they say instead


@dataclass(frozen=True)
class Agreement:
    """`groups` are the meanings, as indexes into [answer, *samples]; the answer's is first."""

    supports: Sequence[Support]
    groups: list[list[int]]
    backers: int | None = None  # samples that say as much or more, where that isn't its group


@dataclass(frozen=True)
class Assessment:
    risk: float
    support: float | None
    grounding: float | None
    groups: list[list[int]]
    concern: str  # the reason to give if the answer is flagged
    claims: tuple[Claim, ...] = ()
    backers: int | None = None
    signals: Sequence[Signals] = ()  # each claim's, for refitting
