"""Refits the risk to a team's labels, with signals whose worth differs from one task to the next.

The shipped risk is that of an answer's worst claim. How far the other claims matter, and whether
new words mean invention or only paraphrase, depends on the task and on what its labels call wrong.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from semantic_entropy_guard.calibration.platt import SLOPES, logit
from semantic_entropy_guard.text.words import content_words
from semantic_entropy_guard.verdict import Claim

Signals = Mapping[str, float]
Floats = NDArray[np.float64]
_FOLDS = 10
_FEWEST_OF_EACH = 10  # right answers, and wrong ones
_PRIOR_SPREAD = 0.5  # in log-odds, of the weight of a signal's standard deviation


def signals_of(claims: Sequence[Claim]) -> dict[str, float]:
    """None unless the answer is prose that was read against evidence."""
    read = [claim for claim in claims if claim.grounding is not None and claim.path is None]
    if not read:
        return {}
    said = content_words(" ".join(claim.text for claim in read))
    new = said - content_words(" ".join(claim.evidence or "" for claim in read))
    return {
        "claims": math.log(len(read)),
        "mean_risk": fmean(logit(claim.risk) for claim in read),
        "new_words": math.log1p(len(new)),
        "share_of_new_words": len(new) / max(1, len(said)),
    }


class Adaptation(BaseModel, frozen=True, allow_inf_nan=False):
    """sigmoid(slope * logit(risk) + intercept + the sum of weight * (signal - its mean))."""

    slope: float = Field(gt=0)
    intercept: float
    weights: dict[str, float]
    means: dict[str, float]

    def __call__(self, risk: float, claims: Sequence[Claim]) -> float:
        return self.risk(risk, signals_of(claims))

    def risk(self, shipped: float, signals: Signals) -> float:
        added = (self.weights.get(n, 0) * (x - self.means.get(n, 0)) for n, x in signals.items())
        return (1 + math.tanh((self.slope * logit(shipped) + self.intercept + sum(added)) / 2)) / 2

    @classmethod
    def fit(cls, risks: Floats, signals: Sequence[Signals], wrong: NDArray[np.bool_]) -> Adaptation:
        """Logistic regression, drawn towards the shipped risk. A signal can only add doubt."""
        from scipy.optimize import minimize
        from scipy.special import expit

        names = sorted({name for one in signals for name in one})
        means = {name: fmean(one[name] for one in signals if name in one) for name in names}
        centred = np.array([[one.get(n, means[n]) - means[n] for n in names] for one in signals])
        scales = np.maximum(centred.std(axis=0), 1e-6)
        inputs = np.column_stack([np.ones(len(risks)), logit(risks), centred / scales])
        shipped = np.array([0.0, 1.0, *[0.0] * len(names)])
        precision = np.array([0.0, 1.0, *[_PRIOR_SPREAD**-2] * len(names)])

        def loss(weights: Floats) -> tuple[float, Floats]:
            scores, moved = inputs @ weights, weights - shipped
            value = np.sum(np.logaddexp(0, scores) - wrong * scores) + precision @ moved**2 / 2
            return float(value), inputs.T @ (expit(scores) - wrong) + precision * moved

        bounds = [(-10.0, 10.0), SLOPES, *[(0.0, 10.0)] * len(names)]
        intercept, slope, *weights = minimize(loss, shipped, jac=True, bounds=bounds).x
        by_name = dict(zip(names, np.array(weights) / scales, strict=True))
        return cls(slope=slope, intercept=intercept, weights=by_name, means=means)


def adapted(
    risks: Floats, signals: Sequence[Signals], wrong: NDArray[np.bool_]
) -> tuple[Adaptation | None, Floats]:
    """The adaptation, and each answer's risk under a fit that left it out.

    The shipped risks stay, unless the signals lower the cross-validated log loss by more than its
    standard error.
    """
    if min(wrong.sum(), (~wrong).sum()) < _FEWEST_OF_EACH or not any(signals):
        return None, risks
    with_signals = _out_of_fold(risks, signals, wrong)
    without = _out_of_fold(risks, [{}] * len(risks), wrong)
    gains = _log_loss(without, wrong) - _log_loss(with_signals, wrong)
    if gains.mean() <= gains.std(ddof=1) / math.sqrt(len(gains)):
        return None, risks
    return Adaptation.fit(risks, signals, wrong), with_signals


def _out_of_fold(risks: Floats, signals: Sequence[Signals], wrong: NDArray[np.bool_]) -> Floats:
    folds, found = np.empty(len(risks), dtype=int), np.empty(len(risks))
    shuffled = np.random.default_rng(0).permutation(len(risks))
    # Each fold gets its share of the wrong answers.
    folds[shuffled[np.argsort(wrong[shuffled], kind="stable")]] = np.arange(len(risks)) % _FOLDS
    for fold in range(_FOLDS):
        rest = np.flatnonzero(folds != fold).tolist()
        held_out = np.flatnonzero(folds == fold).tolist()
        model = Adaptation.fit(risks[rest], [signals[n] for n in rest], wrong[rest])
        found[held_out] = [model.risk(risks[n], signals[n]) for n in held_out]
    return found


def _log_loss(risks: Floats, wrong: NDArray[np.bool_]) -> Floats:
    return np.asarray(-np.log(np.maximum(np.where(wrong, risks, 1 - risks), 1e-6)))
