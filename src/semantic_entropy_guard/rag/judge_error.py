"""How far the answer judge may be off, and what that does to a measured accuracy."""

from collections.abc import Sequence
from itertools import product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, model_validator

from semantic_entropy_guard.text.words import word_count


class JudgeError(BaseModel, frozen=True):
    """The most that a judge is taken to err."""

    false_accept: float = Field(default=0, ge=0)  # the share of wrong answers that it accepts
    false_reject: float = Field(default=0, ge=0)  # the share of right answers that it rejects

    @model_validator(mode="after")
    def _beats_chance(self) -> Self:
        if self.false_accept + self.false_reject >= 1:
            raise ValueError("a judge whose two errors add up to 1 tells nothing")
        return self

    @property
    def accepted_for_each_rejected(self) -> float:
        """Among wrong answers."""
        return self.false_accept / (1 - self.false_accept)

    def readings(self, accuracy: NDArray[np.float64]) -> list[NDArray[np.float64]]:
        """The judged accuracy, then what it would truly be if the judge erred either way or both.

        Single values may leave the range from 0 to 1: only so are their means unbiased.
        """
        errors = dict.fromkeys(product((0, self.false_accept), (0, self.false_reject)))
        return [(accuracy - accept) / (1 - accept - reject) for accept, reject in errors]


# The upper ends of the intervals that benchmarks/judge.py gives on its held-out half.
MEASURED_ERROR = JudgeError(false_accept=0.07, false_reject=0.09)
# On its paragraphs: the upper ends for EVOUNA's, widened to the rejections seen on FinanceBench.
PARAGRAPH_ERROR = JudgeError(false_accept=0.2, false_reject=0.3)
_PARAGRAPH_WORDS = 30


def measured_error(texts: Sequence[Sequence[str]]) -> JudgeError:
    """That of paragraphs, where most answers, or the references beside them, are that long."""
    long = sum(max(map(word_count, pair)) >= _PARAGRAPH_WORDS for pair in texts)
    return PARAGRAPH_ERROR if 2 * long > len(texts) else MEASURED_ERROR
