"""Entropy over groups of answers, in nats."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np


def entropy_nats(probabilities: Iterable[float]) -> float:
    return sum((p * math.log(1 / p) for p in probabilities if p > 1e-300), 0.0)


def shares(groups: Sequence[Sequence[int]]) -> list[float]:
    """Each group's share of the answers."""
    total = sum(map(len, groups))
    return [len(group) / total for group in groups]


def weighted_shares(groups: Sequence[Sequence[int]], logprobs: Sequence[float]) -> list[float]:
    """Each group's share of the answers' probability, from mean token log-probabilities."""
    weights = np.exp(np.array(logprobs) - max(logprobs))  # shifted, or -1000 would underflow
    return [min(1.0, float(weights[list(group)].sum() / weights.sum())) for group in groups]


def naive_entropy_nats(texts: Sequence[str]) -> float:
    """The baseline in which each distinct text stands alone."""
    return entropy_nats(count / len(texts) for count in Counter(texts).values())
