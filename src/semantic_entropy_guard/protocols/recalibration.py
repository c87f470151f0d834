"""Recalibrates a model's probabilities. Each half of the questions is mapped by the other's fit."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.isotonic import IsotonicRegression

from semantic_entropy_guard.calibration.quality import binned_gap
from semantic_entropy_guard.protocols.figures import Recalibrated
from semantic_entropy_guard.rag.estimate.estimates import Floats

Facts = NDArray[np.int_]
_FIT_ROWS = 4096  # plenty for one temperature


def recalibrations(scores: Floats, truth: Facts) -> dict[str, Recalibrated]:
    """`scores` are logits, with a row for each question and a column for each fact."""
    right = scores.argmax(1) == truth
    raw = _top_and_true(scores, truth)
    methods = {
        "raw": raw,
        "temperature": _top_and_true(_tempered(scores, truth), truth),
        "isotonic": _isotonic(scores, truth, confidence=raw[0]),
    }
    return {
        name: Recalibrated(
            calibration_error=binned_gap(confidence, right),
            bound_bits=_bound_bits(true_logprobs, scores.shape[1]),
        )
        for name, (confidence, true_logprobs) in methods.items()
    }


def cross_entropy_bits(scores: Floats, truth: Facts) -> float:
    """H(F) - CE after temperature scaling: a lower bound on the information in the scores."""
    return _bound_bits(_top_and_true(_tempered(scores, truth), truth)[1], scores.shape[1])


def _bound_bits(true_logprobs: Floats, facts: int) -> float:
    return max(0.0, math.log2(facts) + float(true_logprobs.mean()) / math.log(2))


def _top_and_true(scores: Floats, truth: Facts) -> tuple[Floats, Floats]:
    """The probability of each answer, and the log-probability of each true fact."""
    logprobs = log_softmax(scores, axis=1)
    return np.exp(logprobs.max(1)), logprobs[np.arange(len(truth)), truth]


def _crossed(count: int, predict: Callable[[slice, slice], Floats]) -> Floats:
    first, second = slice(count // 2), slice(count // 2, None)
    return np.concatenate([predict(second, first), predict(first, second)])


def _tempered(scores: Floats, truth: Facts) -> Floats:
    def predict(fit: slice, use: slice) -> Floats:
        rows, facts = scores[fit][:_FIT_ROWS].astype(float), truth[fit][:_FIT_ROWS]
        # As in Platt scaling, one miss is assumed, so that a faultless half isn't made certain.
        doubt = 1 / (len(facts) + 2)

        def loss(log_scale: float) -> float:
            logprobs = log_softmax(rows * math.exp(log_scale), axis=1)
            true = logprobs[np.arange(len(facts)), facts]
            return -float((1 - doubt) * true.mean() + doubt * logprobs.mean())

        best = minimize_scalar(loss, bounds=(-20, 5), args=(), method="bounded")
        return scores[use] * math.exp(best.x)

    return _crossed(len(truth), predict)


def _isotonic(scores: Floats, truth: Facts, confidence: Floats) -> tuple[Floats, Floats]:
    """Maps the answer's probability. The other facts share the rest as they did before."""
    answers, margin = scores.argmax(1), 1 / len(truth)
    right = answers == truth

    def predict(fit: slice, use: slice) -> Floats:
        steps = IsotonicRegression(y_min=margin, y_max=1 - margin, out_of_bounds="clip")
        return np.asarray(steps.fit(confidence[fit], right[fit]).predict(confidence[use]), float)

    mapped = _crossed(len(truth), predict)
    others = np.where(np.arange(scores.shape[1]) == answers[:, None], -np.inf, scores)
    if_wrong = np.log1p(-mapped) + _top_and_true(others, truth)[1]
    return mapped, np.where(right, np.log(mapped), if_wrong)
