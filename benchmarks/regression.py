"""Logistic regression in which an answer is as risky as its riskiest sentence."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

PENALTY = 0.001


@dataclass(frozen=True)
class Example:
    signals: list[dict]  # one for each sentence
    wrong: bool


def fit(sets, names):
    """Weights, none negative but the base. Each set of examples counts the same."""
    examples = [example for some in sets for example in some]
    importance = np.array([1 / len(some) / len(sets) for some in sets for _ in some])
    wrong = np.array([example.wrong for example in examples])
    rows = np.array([[1, *(one.get(n, 0) for n in names)] for e in examples for one in e.signals])
    owner = np.repeat(np.arange(len(examples)), [len(example.signals) for example in examples])
    last = np.cumsum(np.bincount(owner)) - 1

    def loss(weights):
        worst = rows[np.lexsort((rows @ weights, owner))[last]]
        log_odds, penalised = worst @ weights, np.append(0, weights[1:])
        value = importance @ (np.logaddexp(0, log_odds) - wrong * log_odds)
        slope = (importance * (expit(log_odds) - wrong)) @ worst
        return value + PENALTY * penalised @ penalised, slope + 2 * PENALTY * penalised

    bounds = [(None, None)] + [(0, None)] * len(names)
    weights = minimize(loss, np.full(rows.shape[1], 0.1), jac=True, bounds=bounds).x
    return {name: round(float(w), 2) for name, w in zip(["base", *names], weights, strict=True)}
