"""Lets a checker score tool calls, and lets the verifier read them."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import cast

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.scorer import Method, Scorer, Scoring
from semantic_entropy_guard.verifier.protocol import Verifier
from semantic_entropy_guard.verifier.remote import RemoteVerifier
from semantic_entropy_guard.verifier.trained import TrainedVerifier

Choose = Callable[[Job], Method]


def scoring_with(checker: Checker, choose: Choose) -> Checker:
    settings = {field.name: getattr(checker.scoring, field.name) for field in fields(Scoring)}
    return replace(checker, scoring=_Scoring(**settings, choose=choose))


def call_verifier(scoring: Scoring) -> Verifier | None:
    """Its verifier, if that has learnt to read calls. Any other would find none of them backed."""
    verifier = scoring.verifier.load(scoring.models.load()[0])
    is_trained = isinstance(verifier, TrainedVerifier | RemoteVerifier)
    return verifier if is_trained or getattr(verifier, "reads_calls", False) else None


@dataclass(frozen=True, kw_only=True)
class _Scoring(Scoring):
    choose: Choose

    def open(self, case: Case) -> Scorer:
        comparer = Comparer(*self.models.load())
        return _Scorer(self, Job(case, comparer, self.risk_model, call_verifier(self)))


class _Scorer(Scorer):
    def _choose(self) -> Method:
        return cast(_Scoring, self._scoring).choose(self._job)
