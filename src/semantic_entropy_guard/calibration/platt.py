"""Platt scaling: a map from risk to the probability of a wrong answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

# A positive slope keeps the order of risks, so the map can't change which answers pass. The other
# bounds keep probabilities far enough from 1 that floating point can tell them apart.
SLOPES = (0.05, 3.0)
_INTERCEPTS = (-10.0, 10.0)
_MARGIN = 1e-3


class PlattMap(BaseModel, frozen=True):
    """sigmoid(slope * logit(risk) + intercept): strictly increasing."""

    slope: float = Field(gt=0, allow_inf_nan=False)
    intercept: float = Field(allow_inf_nan=False)

    def __call__(self, risk: float) -> float:
        return float(1 / (1 + np.exp(-(self.slope * logit(risk) + self.intercept))))

    @classmethod
    def fit(cls, risks: NDArray[np.float64], wrong: NDArray[np.bool_]) -> PlattMap:
        from scipy.optimize import minimize

        # Platt's softened labels keep the fit finite where the risks separate the classes.
        targets = np.where(wrong, 1 - 1 / (wrong.sum() + 2), 1 / ((~wrong).sum() + 2))
        logits = logit(risks)

        def log_loss(parameters: NDArray[np.float64]) -> float:
            scores = parameters[0] * logits + parameters[1]
            return float(np.mean(np.logaddexp(0, scores) - targets * scores))

        slope, intercept = minimize(log_loss, [1.0, 0.0], bounds=[SLOPES, _INTERCEPTS]).x
        return cls(slope=slope, intercept=intercept)


def logit(risk: Any) -> Any:
    inside = _MARGIN + (1 - 2 * _MARGIN) * risk  # squeezed, since clipping would make ties
    return np.log(inside / (1 - inside))
