"""How well risks rank and predict wrong answers."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu

from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.stored import CoveragePoint

_FOLDS = 5
_BINS = 10


def auroc(risks: NDArray[np.float64], wrong: NDArray[np.bool_]) -> float | None:
    """The chance that a wrong answer has a higher risk than a right one; a tie counts half."""
    if wrong.all() or not wrong.any():
        return None
    wins = mannwhitneyu(risks[wrong], risks[~wrong], method="asymptotic").statistic
    return float(wins / (wrong.sum() * (~wrong).sum()))


def calibration_error(risks: NDArray[np.float64], wrong: NDArray[np.bool_]) -> float:
    """Expected calibration error, with each answer mapped by a fit that left it out."""
    folds = np.random.default_rng(0).permutation(len(risks)) % _FOLDS
    probabilities = np.empty(len(risks))
    for fold in np.unique(folds):
        held_out = folds == fold
        to_probability = PlattMap.fit(risks[~held_out], wrong[~held_out])
        probabilities[held_out] = [to_probability(risk) for risk in risks[held_out]]
    return binned_gap(probabilities, wrong)


def binned_gap(probabilities: NDArray[np.float64], happened: NDArray[np.bool_]) -> float:
    """Expected calibration error of probabilities, taken as they are."""
    gaps = np.bincount((probabilities * _BINS).astype(int), weights=probabilities - happened)
    return float(np.abs(gaps).sum() / len(probabilities))


def coverage_at(
    max_risk: float, risks: NDArray[np.float64], wrong: NDArray[np.bool_]
) -> CoveragePoint:
    passed = risks <= max_risk
    return CoveragePoint(max_risk=max_risk, coverage=passed.mean(), error=wrong[passed].mean())


def risk_coverage(
    risks: NDArray[np.float64], wrong: NDArray[np.bool_]
) -> tuple[CoveragePoint, ...]:
    """The error among passed answers at each tenth of coverage; ties make fewer points."""
    limits = np.unique(np.quantile(risks, np.arange(1, 11) / 10, method="inverted_cdf"))
    return tuple(coverage_at(limit, risks, wrong) for limit in limits)
