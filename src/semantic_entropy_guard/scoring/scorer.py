"""Chooses how each answer is scored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.long import LongAnswer, claim_spans
from semantic_entropy_guard.scoring.risk import RiskModel
from semantic_entropy_guard.scoring.subject import Subject
from semantic_entropy_guard.scoring.whole import WholeAnswer
from semantic_entropy_guard.verdict import Usage

# In characters. Past these an answer is `unverified` at once, not after minutes.
MAX_ANSWER_LENGTH = 50_000
MAX_EVIDENCE_LENGTH = 5_000_000


class Method(Protocol):
    def assess(self, samples: Sequence[str]) -> Assessment:
        """Called after each round, with all the samples so far."""


@dataclass(frozen=True)
class Scoring:
    """The settings for scoring, shared by all of a guard's requests."""

    models: Models
    whole_texts: bool = False  # as the textbook rule has it, however long the answer
    factoids: Any = None
    risk_model: RiskModel = field(default_factory=RiskModel)

    @property
    def fingerprint(self) -> str:
        """Differs between settings whose risks can't be compared."""
        return self.risk_model.fingerprint + ("-factoids" if self.factoids else "")

    def open(self, case: Case) -> "Scorer":
        return Scorer(self, Subject(case, Comparer(*self.models.load()), self.risk_model))


class Scorer:
    """Scores one answer, and remembers its work from round to round."""

    def __init__(self, scoring: Scoring, subject: Subject) -> None:
        self._scoring, self._subject = scoring, subject
        self._method: Method | None = None

    def assess(self, samples: Sequence[str]) -> Assessment:
        case = self._subject.case
        _require_within("an answer", max(map(len, [self._subject.answer, *samples])), MAX_ANSWER_LENGTH)
        evidence_length = sum(map(len, [case.question, *case.evidence, *case.prompt_text]))
        _require_within("the question and its evidence", evidence_length, MAX_EVIDENCE_LENGTH)
        self._method = self._method or self._choose()
        return self._method.assess(samples)

    def usage(self) -> Usage:
        subject = self._subject
        judged, pruned = subject.comparer.judged, subject.comparer.pruned
        return Usage(subject.llm_calls, subject.tokens, len(judged), len(pruned - judged.keys()))

    def _choose(self) -> Method:
        subject = self._subject
        if not self._scoring.whole_texts and (spans := claim_spans(subject.answer)):
            return LongAnswer(subject, spans)
        return WholeAnswer(subject)


def _require_within(what: str, length: int, limit: int) -> None:
    if length > limit:
        raise ValueError(f"{what} may have {limit:,} characters, not {length:,}")
