"""Entropies and divergences."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, rel_entr, xlog1py

from semantic_entropy_guard.errors import SetupError, require_number

_NATS_A_BIT = math.log(2)


def binary_entropy_bits(probability: float) -> float:
    require_number("probability", probability, 0, 1)
    return float(entr(probability) + entr(1 - probability)) / _NATS_A_BIT


def binary_divergence_bits(probability: float, baseline: float) -> float:
    """The Kullback-Leibler divergence d(probability ‖ baseline) between two coins."""
    require_number("probability", probability, 0, 1)
    require_number("baseline", baseline, 0, 1)
    nats = rel_entr(probability, baseline) + rel_entr(1 - probability, 1 - baseline)
    return max(float(nats), 0.0) / _NATS_A_BIT


def effective_cardinality(weights: Sequence[float]) -> float:
    """2^H: how many equally likely facts have the entropy of these probabilities or counts."""
    positive = _positive("weights", weights)
    positive /= positive.max()  # or the sum could overflow
    return math.exp(entr(positive / positive.sum()).sum())


def sampled_entropy_bits(counts: Sequence[int]) -> float:
    """The entropy behind some counts, corrected for outcomes not yet seen (Chao and Shen)."""
    seen = _positive("counts", counts)
    if (seen % 1).any():
        raise SetupError("counts must be whole numbers.")
    size = seen.sum()
    # The outcomes seen once tell how much probability belongs to those never seen.
    covered = 1 - min((seen == 1).sum(), size - 1) / size
    shares = covered * seen / size
    chance_seen = -np.expm1(xlog1py(size, -shares))
    return float((entr(shares) / chance_seen).sum()) / _NATS_A_BIT


def _positive(name: str, values: Sequence[float]) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=np.float64)
    if not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise SetupError(f"{name} must be numbers of at least 0, and not all of them 0.")
    return array[array > 0]
