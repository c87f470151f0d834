"""Chooses the threshold by learn-then-test: a pure function of risks and labels.

Each candidate threshold is a hypothesis, "error among the answers it passes is above
`max_error`", with an exact binomial p-value. The candidates and their order depend on the risks
alone, never on the labels. They are tested from strict to lenient by the fallback procedure, which
holds the chance of rejecting any true hypothesis to 1 - confidence: a rejection hands its level on
to the next candidate, and a failure loses it. Three candidates each bring a third of the level, so
that a few confident mistakes among the lowest risks don't end the search.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binom

from semantic_entropy_guard.bounds.intervals import upper_limit
from semantic_entropy_guard.errors import require_number

_START_COVERAGES = np.array([0.0, 0.25, 0.5])
_STEP_COVERAGES = np.linspace(0.02, 1, 50)
_MOST_GROWTH = 100  # beyond this many times the data, more labels are no longer the advice


class NotEnoughData(ValueError):
    """No threshold can keep the promise. `needed` estimates how many answers would, if any."""

    def __init__(self, message: str, needed: int | None = None) -> None:
        super().__init__(message)
        self.needed = needed


def choose_threshold(
    risks: ArrayLike, correct: ArrayLike, *, max_error: float, confidence: float
) -> float:
    """The highest risk that may pass, so that error among passed answers is at most `max_error`.

    Raises `NotEnoughData` where no threshold can be shown to do that.
    """
    values, wrong = np.asarray(risks, dtype=float), ~np.asarray(correct, dtype=bool)
    if values.ndim != 1 or values.shape != wrong.shape or not np.isfinite(values).all():
        raise ValueError("There must be one finite risk for each label.")
    require_enough(len(values), max_error, confidence)
    order = np.argsort(values)
    values, errors_so_far = values[order], np.cumsum(wrong[order])

    share = (1 - confidence) / len(_START_COVERAGES)
    starts = _at_coverages(values, _START_COVERAGES, least=_fewest(max_error, share))
    candidates = np.union1d(starts, _at_coverages(values, _STEP_COVERAGES, least=1))
    passed = np.searchsorted(values, candidates, side="right")  # tied risks pass together
    errors = errors_so_far[passed - 1]
    p_values = np.asarray(binom.cdf(errors, passed, max_error))

    chosen, level = None, 0.0
    for candidate, p_value in zip(candidates, p_values, strict=True):
        level += share * np.count_nonzero(starts == candidate)
        if level and p_value <= level:
            chosen = float(candidate)
        else:
            level = 0.0
    if chosen is None:
        tested = np.isin(candidates, starts)
        raise _shortfall(passed[tested], errors[tested], len(values), max_error, confidence)
    return chosen


def best_threshold(risks: ArrayLike, correct: ArrayLike, *, max_error: float) -> float:
    """With no guarantee: the highest risk up to which these answers keep to `max_error`.

    Where no tenth of them does, it is the risk at which their error has the lowest upper limit.
    """
    values, wrong = np.asarray(risks, dtype=float), ~np.asarray(correct, dtype=bool)
    order = np.argsort(values)
    candidates = _at_coverages(values[order], _STEP_COVERAGES[_STEP_COVERAGES >= 0.1], least=1)
    passed = np.searchsorted(values[order], candidates, side="right")
    errors = np.cumsum(wrong[order])[passed - 1]
    if (kept := errors <= max_error * passed).any():
        return float(candidates[kept].max())
    return float(candidates[np.argmin(list(map(upper_limit, errors, passed, strict=True)))])


def most_withheld(right: int, max_withheld: float, confidence: float) -> int:
    """How many of these right answers may be withheld, if new ones are to keep to the limit.

    It is -1 where even none would leave too much doubt.
    """
    p_values = binom.cdf(np.arange(right + 1), right, max_withheld)
    return int(np.count_nonzero(p_values <= 1 - confidence)) - 1


def require_enough(answers: int, max_error: float, confidence: float) -> None:
    """Raise `NotEnoughData` where even this many right answers could not keep the promise."""
    require_number("max_error", max_error, 0.0001, 0.9999)
    require_number("confidence", confidence, 0.5, 0.9999)
    if answers < (needed := _fewest(max_error, 1 - confidence)):
        raise NotEnoughData(
            f"{promise(max_error, confidence)} needs at least {needed} labelled answers, and more "
            f"if any are wrong. There are {answers}.",
            needed,
        )


def promise(max_error: float, confidence: float) -> str:
    return f"Error of at most {max_error * 100:g}% at {confidence * 100:g}% confidence"


def _fewest(max_error: float, level: float) -> int:
    """How many right answers in a row have a p-value of at most `level`."""
    return math.ceil(math.log(level) / math.log1p(-max_error))


def _at_coverages(
    sorted_risks: NDArray[np.float64], coverages: NDArray[np.float64], least: int
) -> NDArray[np.float64]:
    ranks = np.ceil(coverages * len(sorted_risks)).astype(int)
    return np.asarray(sorted_risks[np.minimum(np.maximum(ranks, least), len(sorted_risks)) - 1])


def _shortfall(
    passed: NDArray[np.int64],
    errors: NDArray[np.int64],
    answers: int,
    max_error: float,
    confidence: float,
) -> NotEnoughData:
    """Scales the counts at the starting candidates up, until one of them would pass its test."""
    best = np.argmin(errors / passed)
    found = (
        f"{promise(max_error, confidence)} can't be shown with these {answers} answers: "
        f"{errors[best]} of the {passed[best]} with the lowest risk are wrong."
    )
    for growth in np.geomspace(1.1, _MOST_GROWTH, 100):
        p_values = binom.cdf(np.ceil(errors * growth), np.floor(passed * growth), max_error)
        if np.min(p_values) <= (1 - confidence) / len(_START_COVERAGES):
            needed = math.ceil(answers * growth)
            advice = (
                f"At that rate it needs about {needed} labelled answers, or a higher max_error."
            )
            return NotEnoughData(f"{found} {advice}", needed)
    return NotEnoughData(f"{found} At that rate more labels won't help: allow a higher max_error.")
