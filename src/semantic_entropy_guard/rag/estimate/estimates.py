"""From one value for each question to a figure with its interval."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.figures import Estimate

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Groups = NDArray[np.int_]


@dataclass(frozen=True)
class Share:
    value: float
    size: float  # the effective number of questions

    @classmethod
    def of(cls, flags: Flags, groups: Groups) -> Share:
        return cls(float(flags.mean()), bounds.effective_size(flags, groups))

    def at_least(self, confidence: float = 0.95) -> float:
        return bounds.lower_limit(self.value * self.size, self.size, confidence)

    def estimate(self) -> Estimate:
        high = bounds.upper_limit(self.value * self.size, self.size, 0.975)
        return Estimate(value=self.value, low=self.at_least(0.975), high=high)


def groups_of(documents: Sequence[Collection[str]]) -> Groups:
    """A group for each question, given its gold documents: that of the most shared one.

    Joining all questions that overlap would chain a whole collection into one group.
    """
    uses = Counter(name for names in documents for name in names)
    keys = [
        max(names, key=lambda name: (uses[name], name)) if names else position
        for position, names in enumerate(documents)
    ]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys], dtype=np.int_)


def mean_of(
    readings: Sequence[ArrayLike],
    groups: Groups,
    *,
    within: tuple[float, float] = (0, 1),
    confidence: float = 0.95,
) -> Estimate:
    """The mean of the first reading of the questions, with an interval that covers them all."""
    intervals = [
        bounds.mean_interval(reading, groups, within=within, confidence=confidence)
        for reading in readings
    ]
    value = np.clip(np.asarray(readings[0]).mean(), *within)
    return Estimate(value=value, low=np.min(intervals), high=np.max(intervals))
