"""How good the guard's verdicts are, by their labels."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semantic_entropy_guard.calibration import quality
from semantic_entropy_guard.calibration.rates import Rate
from semantic_entropy_guard.verdict import WITHHELD, Status

_SHARES = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5)  # of right answers withheld
_MISSES = 5  # of each kind
_CHARACTERS = 400  # of each text of a miss


@dataclass(frozen=True)
class Judged:
    """A verdict, as far as a reader needs it to see what went wrong."""

    id: str
    status: Status
    risk: float | None
    question: str = ""
    answer: str = ""
    reason: str = ""

    def clipped(self) -> Judged:
        texts = (self.question, self.answer, self.reason)
        short = (text[:_CHARACTERS] + "…" * (len(text) > _CHARACTERS) for text in texts)
        return Judged(self.id, self.status, self.risk, *short)


class TradeOff(NamedTuple):
    max_risk: float
    right_withheld: float
    wrong_caught: float


class Evaluation:
    """Counts what a user would get: an unverified answer is withheld, and a declined one is not."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._counts: Counter[tuple[bool, bool]] = Counter()  # by (correct, withheld)
        # By label. An answer without a risk is beyond every threshold, on one side or the other.
        self._risks: dict[bool, list[float]] = {True: [], False: []}
        self._misses: dict[bool, list[tuple[float, int, Judged]]] = {True: [], False: []}

    def add(self, judged: Judged, correct: bool) -> None:
        withheld = judged.status in WITHHELD
        beyond = math.inf if withheld else -math.inf
        risk = beyond if judged.risk is None else judged.risk
        self.statuses[judged.status] += 1
        self._counts[correct, withheld] += 1
        self._risks[correct].append(risk)
        if withheld == correct:
            # The worst are the surest. Without a risk, the guard was sure of nothing.
            sureness = 0 if judged.risk is None else risk if withheld else 1 - risk
            misses = self._misses[correct]
            heapq.heappush(misses, (sureness, -self.statuses.total(), judged.clipped()))
            if len(misses) > _MISSES:
                heapq.heappop(misses)

    @property
    def right_withheld(self) -> Rate | None:
        return Rate.of(self._counts[True, True], len(self._risks[True]))

    @property
    def wrong_caught(self) -> Rate | None:
        return Rate.of(self._counts[False, True], len(self._risks[False]))

    @property
    def wrong_delivered(self) -> Rate | None:
        wrong = self._counts[False, False]
        return Rate.of(wrong, wrong + self._counts[True, False])

    @property
    def auroc(self) -> float | None:
        right, wrong = self._risks[True], self._risks[False]
        risks = np.clip([*right, *wrong], -1, 2)
        return quality.auroc(risks, np.arange(len(risks)) >= len(right))

    def worst(self, *, correct: bool) -> list[Judged]:
        """Right answers that were withheld, or wrong ones that were delivered."""
        return [judged for *_, judged in sorted(self._misses[correct], reverse=True)]

    def curve(self) -> list[TradeOff]:
        return self.trade_off([step / 50 for step in range(51)])

    def trade_off(self, shares: Sequence[float] = _SHARES) -> list[TradeOff]:
        """For each share of right answers that may be withheld, the strictest such threshold."""
        right, wrong = np.sort(self._risks[True])[::-1], np.array(self._risks[False])
        if not (right.size and wrong.size):
            return []
        places = [min(int(share * len(right) + 1e-9), len(right) - 1) for share in shares]
        limits = np.ceil(np.clip(right[places], 0, 1) * 1000) / 1000  # as they are printed
        return [
            TradeOff(float(limit), float(np.mean(right > limit)), float(np.mean(wrong > limit)))
            for limit in dict.fromkeys(limits)
        ]
