"""What a set of verdicts says about the guard, whether they come from a log or an audit."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.calibration import quality
from semantic_entropy_guard.calibration.stored import CoveragePoint
from semantic_entropy_guard.report.entries import Entry
from semantic_entropy_guard.verdict import Status


@dataclass(frozen=True)
class Threshold:
    """What one `max_risk` would have withheld. `wrong` and `right` count labelled answers."""

    max_risk: float
    withheld: int
    wrong: int
    right: int


@dataclass(frozen=True)
class Labelled:
    """The answers that have both a risk and a label."""

    answers: int
    wrong: int
    passed: int
    wrong_passed: int
    auroc: float | None
    curve: tuple[CoveragePoint, ...]


class Answers:
    """Keeps a few numbers for each answer, and none of its text."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.always_withheld = 0  # they have no risk to hold against a threshold
        self._risks: list[float] = []
        self._labelled: list[tuple[float, bool, bool]] = []

    def add(self, entry: Entry, correct: bool | None) -> None:
        self.statuses[entry.status] += 1
        if entry.risk is None:
            self.always_withheld += entry.withheld
            return
        self._risks.append(entry.risk)
        if correct is not None:
            self._labelled.append((entry.risk, not correct, entry.status is Status.PASSED))

    @property
    def total(self) -> int:
        return self.statuses.total()

    def thresholds(self) -> list[Threshold]:
        """At every hundredth from 0 to 1; none where no answer has a risk."""
        every, (risks, wrong, _) = np.array(self._risks), self._columns()
        return [
            Threshold(
                max_risk=limit,
                withheld=self.always_withheld + int((every > limit).sum()),
                wrong=int((risks[wrong] > limit).sum()),
                right=int((risks[~wrong] > limit).sum()),
            )
            for limit in (step / 100 for step in range(101) if self._risks)
        ]

    def labelled(self) -> Labelled | None:
        if not self._labelled:
            return None
        risks, wrong, passed = self._columns()
        return Labelled(
            answers=len(risks),
            wrong=int(wrong.sum()),
            passed=int(passed.sum()),
            wrong_passed=int((wrong & passed).sum()),
            auroc=quality.auroc(risks, wrong),
            curve=quality.risk_coverage(risks, wrong),
        )

    def _columns(self) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
        risks, wrong, passed = np.array(self._labelled, dtype=float).reshape(-1, 3).T
        return risks, wrong.astype(bool), passed.astype(bool)
