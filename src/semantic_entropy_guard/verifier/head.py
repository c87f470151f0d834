"""The trained part: from the frozen model's states to the log-odds that a claim is unsupported."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.verifier.tokens import AnswerTokens

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Head:
    """An ensemble of small networks: the first axis of each weight is its members."""

    weights: Mapping[str, Floats]

    def log_odds(self, tokens: AnswerTokens) -> tuple[Floats, Floats]:
        """For each token, and for each claim."""
        w = self.weights
        states = tokens.states.reshape(len(tokens.states), -1).astype(np.float32)
        projected = states @ w["project"] + w["project_bias"]
        inputs = np.dstack([projected, np.tile(tokens.features, (len(projected), 1, 1))])
        hidden = _gelu(inputs @ w["hidden"] + w["hidden_bias"])
        by_token = (np.dstack([hidden, inputs]) @ w["output"] + w["output_bias"])[..., 0]
        _, starts, sizes = np.unique(tokens.claim, return_index=True, return_counts=True)
        pooled = np.broadcast_arrays(
            np.logaddexp.reduceat(by_token, starts, axis=1),
            np.add.reduceat(by_token, starts, axis=1) / sizes,
            np.log(sizes),
            1,
        )
        by_claim = np.einsum("kmc,mk->mc", pooled, w["pooling"]).mean(axis=0)
        base, slope = w["calibration"]
        return by_token.mean(axis=0), base + slope * by_claim


def _gelu(values: Floats) -> Floats:
    return values * (1 + np.tanh(0.7978846 * (values + 0.044715 * values**3))) / 2
