"""Lets a checker score with one of the agents' own methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.nli.protocol import Pair
from semantic_entropy_guard.scoring.comparer import Comparer, Floats
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.scorer import Method, Scorer, Scoring

Choose = Callable[[Job], Method]


def scoring_with(checker: Checker, choose: Choose) -> Checker:
    scoring = checker.scoring
    return replace(checker, scoring=_Scoring(scoring.models, choose=choose))


class OnDemand(Comparer):
    """Loads the models for the first pair, which a call without free text never has."""

    def __init__(self, models: Models) -> None:
        super().__init__(cast(Any, None), None)
        self._models = models

    def judge(self, pairs: Sequence[Pair]) -> Floats:
        if pairs:
            self._judge, self._embedder = self._models.load()
        return super().judge(pairs)


@dataclass(frozen=True, kw_only=True)
class _Scoring(Scoring):
    choose: Choose

    def open(self, case: Case) -> Scorer:
        return _Scorer(self, Job(case, OnDemand(self.models), self.risk_model))


class _Scorer(Scorer):
    def _choose(self) -> Method:
        return cast(_Scoring, self._scoring).choose(self._job)
