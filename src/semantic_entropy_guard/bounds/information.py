"""Estimates of the information between a fact and an answer, from a confusion matrix."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from semantic_entropy_guard.errors import SetupError

_RESAMPLES, _PERMUTATIONS = 200, 20


def questions_needed(cardinality: int) -> int:
    """The plug-in estimate is about M² / (2n·ln 2) too high, which this keeps near 0.1 bit."""
    return 8 * cardinality**2


def questions_advised(cardinality: int) -> int:
    """Enough for the bias and the sampling error together to stay within 0.1 bit."""
    return max(2 * questions_needed(cardinality), 8192)


def require_enough(questions: int, cardinality: int) -> None:
    if questions < (needed := questions_needed(cardinality)):
        most = math.isqrt(questions // 8)
        fewer = f", or use at most {most} facts" if most > 1 else ""
        raise SetupError(
            f"{questions:,} questions are too few for {cardinality} facts: chance alone would "
            f"look like information. Ask at least {needed:,}{fewer}."
        )


def confusion(facts: NDArray[np.int_], answers: NDArray[np.int_]) -> NDArray[np.int_]:
    """A row for each fact, and a column for each answer. Both are numbered from 0."""
    rows, columns = facts.max() + 1, answers.max() + 1
    return np.bincount(facts * columns + answers, minlength=rows * columns).reshape(rows, columns)


def plug_in_bits(counts: NDArray[np.int_]) -> float:
    joint = counts / counts.sum()
    nats = entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()
    return max(0.0, float(nats) / math.log(2))


def permuted_bits(
    facts: NDArray[np.int_], answers: NDArray[np.int_], rng: np.random.Generator
) -> float:
    """What the plug-in estimate reads where there is no information."""
    shuffled = (rng.permutation(answers) for _ in range(_PERMUTATIONS))
    return float(np.mean([plug_in_bits(confusion(facts, one)) for one in shuffled]))


def resampled_reach_bits(counts: NDArray[np.int_], rng: np.random.Generator) -> float:
    """Half the width of a 95% bootstrap interval, with each fact asked as often as it was."""
    asked = counts.sum(1)
    tables = (rng.multinomial(asked, counts / asked[:, None]) for _ in range(_RESAMPLES))
    return 1.96 * float(np.std([plug_in_bits(table) for table in tables]))
