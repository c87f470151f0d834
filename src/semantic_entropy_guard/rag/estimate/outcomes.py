"""The labelled questions of an audit, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semantic_entropy_guard.rag.estimate.estimates import Flags, Floats, Groups, groups_of
from semantic_entropy_guard.rag.observations import Observation, Run


@dataclass(frozen=True)
class Outcomes:
    groups: Groups
    retrieved: Flags
    in_prompt: Flags
    real: Floats  # accuracy with each kind of evidence
    closed_book: Floats
    gold: Floats  # NaN without gold passages

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> Outcomes:
        return cls(
            groups=groups_of([one.gold_ids for one in observations]),
            retrieved=np.array([bool(one.retrieved) for one in observations]),
            in_prompt=np.array([bool(one.in_prompt) for one in observations]),
            real=np.array([accuracy(one.real) for one in observations]),
            closed_book=np.array([accuracy(one.closed_book) for one in observations]),
            gold=np.array([accuracy(one.gold) for one in observations]),
        )

    @property
    def known(self) -> Flags:
        """One right sample is enough: a floor needs an upper estimate of what the model knows."""
        return self.closed_book > 0


def accuracy(run: Run | None) -> float:
    return sum(run.correct) / len(run.correct) if run and run.correct else np.nan


def is_judged(observation: Observation) -> bool:
    return bool(observation.real.correct and observation.closed_book.correct)
