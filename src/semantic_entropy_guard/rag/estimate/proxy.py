"""Measures the curve from recall to I(F;R), on planted facts whose retrieval is corrupted."""

import math
import random
import re
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from semantic_entropy_guard.bounds.checks import require_cardinality
from semantic_entropy_guard.errors import SetupError, require_number
from semantic_entropy_guard.rag.estimate.estimates import mean_of
from semantic_entropy_guard.rag.figures import Estimate, ProxyReading

Ints = NDArray[np.int_]
Reader = Callable[[str, list[str]], str]
_RECALLS = tuple(step / 20 for step in range(21))
# The passages that a retrieval returns when it finds the fact, and when it misses.
_CORRUPTIONS = {"dropped": (1, 0), "swapped": (1, 1), "conflicting": (4, 4)}
_CODE = re.compile(r"\bK(\d{1,16})\b", re.IGNORECASE)


class ProxyCurves(BaseModel, frozen=True):
    """For each kind of corruption, the bits measured at each of `recalls`."""

    cardinality: int
    recalls: tuple[float, ...]
    bits: dict[str, tuple[Estimate, ...]]

    def read(self, recall: float | Estimate) -> ProxyReading:
        """Each band takes in the recall's own interval, if it has one."""
        if not isinstance(recall, Estimate):
            require_number("recall", recall, 0, 1)
            recall = Estimate(value=recall, low=recall, high=recall)
        if not self.recalls[0] <= recall.low <= recall.high <= self.recalls[-1]:
            raise SetupError(
                f"The curves were measured for recall from {self.recalls[0]:g} to "
                f"{self.recalls[-1]:g} only."
            )
        span = [recall.low, recall.high, *(r for r in self.recalls if recall.low < r < recall.high)]
        readings = {
            name: Estimate(
                value=np.interp(recall.value, self.recalls, [point.value for point in curve]),
                low=np.interp(span, self.recalls, [point.low for point in curve]).min(),
                high=np.interp(span, self.recalls, [point.high for point in curve]).max(),
            )
            for name, curve in self.bits.items()
        }
        return ProxyReading(
            dropped_bits=readings["dropped"],
            swapped_bits=readings["swapped"],
            conflicting_bits=readings.get("conflicting"),
        )


def calibrate_proxy(
    cardinality: int,
    *,
    recalls: Sequence[float] = _RECALLS,
    questions: int = 4000,
    reader: Reader | None = None,
    seed: int = 0,
) -> ProxyCurves:
    """Plants one of `cardinality` facts for each question, and measures how much gets through.

    Args:
        reader: Takes a question and its passages, and returns the text that comes out of your
            reranker, compressor or model. Without it, the passages themselves are measured.
    """
    require_cardinality(cardinality)
    require_number("questions", questions, 20, 1_000_000)
    require_number("The number of recalls", len(recalls), 1)
    for recall in recalls:
        require_number("Each recall", recall, 0, 1)
    rng, levels = random.Random(seed), sorted(set(recalls))
    # Each question's fact, and then the wrong ones that may stand in for it.
    codes = np.array(
        [rng.sample(range(cardinality), min(cardinality, 5)) for _ in range(questions)]
    )
    place = (np.arange(questions) + 0.5) / questions  # those below the recall find their fact
    curves = {}
    for name, (when_found, when_missed) in _CORRUPTIONS.items():
        if when_missed >= cardinality:
            continue
        found, missed = (
            _seen(shown, codes[:, 0], reader, rng)
            for shown in (codes[:, :when_found], codes[:, 1 : 1 + when_missed])
        )
        curves[name] = tuple(
            _information(np.where(place < recall, found, missed), cardinality) for recall in levels
        )
    return ProxyCurves(cardinality=cardinality, recalls=tuple(levels), bits=curves)


@cache
def default_curves(cardinality: int) -> ProxyCurves:
    return calibrate_proxy(cardinality)


def _seen(shown: Ints, facts: Ints, reader: Reader | None, rng: random.Random) -> Ints:
    """Two rows: how many facts each question's text names, and whether the true one is there."""
    named = shown.tolist()
    if reader:
        named = [_passed_on(reader, number, codes, rng) for number, codes in enumerate(named)]
    held = [fact in codes for fact, codes in zip(facts.tolist(), named, strict=True)]
    return np.array([[len(codes) for codes in named], held])


def _passed_on(reader: Reader, number: int, codes: list[int], rng: random.Random) -> set[int]:
    shuffled = rng.sample(codes, len(codes))  # or the first would always be the true one
    passages = [f"The code of vault {number} is K{code}." for code in shuffled]
    text = reader(f"What is the code of vault {number}?", passages)
    if not isinstance(text, str):
        raise SetupError(f"reader must return text, not {type(text).__name__}.")
    return {int(code) for code in _CODE.findall(text)}.intersection(codes)


def _information(seen: Ints, cardinality: int) -> Estimate:
    """H(F) less the cross-entropy of a decoder that learned from all the other questions.

    It learns only how often so many named facts include the true one. A confusion matrix over
    all facts would need far more questions, and would overstate the information.
    """
    sizes, held = seen
    alike, right = np.bincount(sizes)[sizes] - 1, np.bincount(sizes, held)[sizes] - held
    by_chance = sizes / cardinality
    trust = (right + by_chance) / (alike + 1)
    odds = np.where(held, trust, 1 - trust) / np.where(held, by_chance, 1 - by_chance)
    return mean_of([np.log2(odds)], np.arange(len(sizes)), within=(0, math.log2(cardinality)))
