"""Logistic regression in which an answer is as risky as its riskiest claim."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit


@dataclass(frozen=True)
class Example:
    rows: np.ndarray  # one for each claim
    wrong: bool
    weight: float = 1.0


def fit(examples, bounds, penalty):
    """A weight for each column, within its bounds. One with no bounds, a base, isn't penalised."""
    importance = np.array([example.weight for example in examples])
    importance = importance / importance.sum()
    wrong = np.array([example.wrong for example in examples])
    rows = np.concatenate([example.rows for example in examples]).astype(float)
    owner = np.repeat(np.arange(len(examples)), [len(example.rows) for example in examples])
    last = np.cumsum(np.bincount(owner)) - 1
    is_penalised = np.array([bound != (None, None) for bound in bounds])

    def loss(weights):
        worst = rows[np.lexsort((rows @ weights, owner))[last]]
        log_odds, penalised = worst @ weights, weights * is_penalised
        value = importance @ (np.logaddexp(0, log_odds) - wrong * log_odds)
        slope = (importance * (expit(log_odds) - wrong)) @ worst
        return value + penalty * penalised @ penalised, slope + 2 * penalty * penalised

    return minimize(loss, np.full(len(bounds), 0.1), jac=True, bounds=bounds).x
