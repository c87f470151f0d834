"""The two curves that the capacity picture predicts, fitted by least squares."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import boxcox, fdtri

from semantic_entropy_guard.protocols.figures import CapacityFit, Constant, Returns
from semantic_entropy_guard.rag.estimate.estimates import Floats
from semantic_entropy_guard.rag.figures import Estimate

CONSTANTS = ("alpha", "beta", "gamma")
RESOLUTION_BITS = 0.1  # of the estimates that are fitted
_LEAST_NOISE_BITS = 0.01  # or a perfect fit would make any gain significant
_DELTAS = np.linspace(-5, 5, 1001)


def fit_capacity(
    terms: Floats, information_bits: Floats, entropy_bits: float, held_out: NDArray[np.bool_]
) -> CapacityFit:
    """Fits I = min(H(F), each constant times its term). `terms` has a row for each setting.

    A constant is identified if the fit is significantly worse without its term.
    """
    seen, measured = terms[~held_out], information_bits[~held_out]
    squares, constants = _best(seen, measured, entropy_bits)
    freedom = len(measured) - len(CONSTANTS)
    chance_gain = fdtri(1, freedom, 0.99) * max(squares / freedom, _LEAST_NOISE_BITS**2)
    predicted = _capacity(terms, constants, entropy_bits)

    def constant(index: int) -> Constant:
        others = np.delete(seen, index, axis=1)
        without = _capacity(others, np.delete(constants, index), entropy_bits)
        if _best(others, measured, entropy_bits)[0] - squares > chance_gain:
            reason = None
        elif np.max(without - predicted[~held_out]) < RESOLUTION_BITS:
            reason = "its term never binds"
        else:
            reason = "the fit is not significantly worse without its term"
        return Constant(
            value=None if reason else constants[index],
            unidentified=reason,
            inflation=_inflation(seen[:, index], others),
        )

    return CapacityFit(
        constants={name: constant(index) for index, name in enumerate(CONSTANTS)},
        predicted_bits=tuple(predicted),
        fit_miss_bits=_rms((predicted - information_bits)[~held_out]),
        held_out_miss_bits=_rms((predicted - information_bits)[held_out]),
        mean_miss_bits=_rms(measured.mean() - information_bits[held_out]),
    )


def fit_returns(capacities: Sequence[float], information_bits: Sequence[float]) -> Returns:
    """Fits I = a + k·C^(1-δ)/(1-δ). The interval holds each δ that an F test doesn't reject."""
    curve = tuple(zip(capacities, information_bits, strict=True))
    measured = np.array(information_bits)
    if np.ptp(measured) < RESOLUTION_BITS or np.corrcoef(capacities, measured)[0, 1] <= 0:
        return Returns(curve=curve, delta=None, supported=False)
    shapes = boxcox(np.divide(capacities, max(capacities)), 1 - _DELTAS[:, None])
    unexplained = 1 - np.corrcoef(measured, shapes)[0, 1:] ** 2
    freedom = len(measured) - 3
    likely = _DELTAS[unexplained <= unexplained.min() * (1 + fdtri(1, freedom, 0.95) / freedom)]
    best = _DELTAS[unexplained.argmin()]
    delta = Estimate(value=best, low=likely.min(initial=best), high=likely.max(initial=best))
    return Returns(curve=curve, delta=delta, supported=delta.low > 0)


def _capacity(terms: Floats, constants: Floats, entropy_bits: float) -> Floats:
    return np.asarray(np.minimum((terms * constants).min(1), entropy_bits))


def _best(terms: Floats, measured: Floats, entropy_bits: float) -> tuple[float, Floats]:
    """The least sum of squares, and its constants. A minimum has many local optima."""
    ratios = np.log(np.maximum(measured, _LEAST_NOISE_BITS)[:, None] / terms)
    # A term that binds has about its largest ratio for a constant. The last start never binds.
    idle = np.log(2 * entropy_bits / terms.min(0))
    starts = np.vstack([np.quantile(ratios, [0.5, 1], axis=0), idle])

    def misses(logs: Floats) -> Floats:
        return _capacity(terms, np.exp(np.minimum(logs, idle)), entropy_bits) - measured

    def slopes(logs: Floats) -> Floats:
        each = terms * np.exp(np.minimum(logs, idle))
        return np.where(each <= np.minimum(each.min(1, keepdims=True), entropy_bits), each, 0)

    solve: Any = least_squares  # some releases of SciPy's stubs take it for its module
    fits = (solve(misses, start, slopes, method="lm") for start in product(*starts.T))
    best = min(fits, key=lambda fit: fit.cost)
    return 2 * best.cost, np.exp(np.minimum(best.x, idle))


def _inflation(term: Floats, others: Floats) -> float | None:
    """1 / (1 - R²) of a term on the others."""
    term, others = term / term.mean() - 1, others / others.mean(0) - 1
    left = _rms(term - others @ np.linalg.lstsq(others, term)[0])
    return (_rms(term) / left) ** 2 if left > 1e-9 else None


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))
