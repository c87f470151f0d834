"""Chooses how each answer is scored."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.nli.writer import Writer
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.claims import split_claims
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.factoids import Factoids
from semantic_entropy_guard.scoring.fields.parsing import read_answer
from semantic_entropy_guard.scoring.fields.structured import StructuredAnswer
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.scoring.prose import ProseAnswer
from semantic_entropy_guard.scoring.risk import RiskModel
from semantic_entropy_guard.verdict import Usage
from semantic_entropy_guard.verifier.choice import VerifierChoice

# In characters. Past these an answer is `unverified` at once, not after minutes.
MAX_ANSWER_LENGTH = 50_000
MAX_EVIDENCE_LENGTH = 5_000_000


class Method(Protocol):
    def assess(self, samples: Sequence[str]) -> Assessment:
        """Called after each round, with all the samples so far. There may be none."""


@dataclass(frozen=True)
class Scoring:
    """The settings for scoring, shared by all of a guard's requests."""

    models: Models
    verifier: VerifierChoice = field(default_factory=VerifierChoice)
    whole_texts: bool = False  # as the textbook rule has it, however long the answer
    factoids: Writer | None = None
    risk_model: RiskModel = field(default_factory=RiskModel)
    max_seconds: float = 60.0  # from the start of a check to the last reply that `factoids` gives

    @property
    def fingerprint(self) -> str:
        """Differs between settings whose risks can't be compared."""
        factoids = f"-factoids:{self.factoids.name}" if self.factoids else ""
        verifier = f"-verifier:{self.verifier.name}" if self.verifier.name else ""
        return self.risk_model.fingerprint + factoids + verifier

    def open(self, case: Case) -> Scorer:
        judge, embedder = self.models.load()
        verifier = self.verifier.load(judge)
        return Scorer(self, Job(case, Comparer(judge, embedder), self.risk_model, verifier))


class Scorer:
    """Scores one answer, and remembers its work from round to round."""

    def __init__(self, scoring: Scoring, job: Job) -> None:
        self._scoring, self._job = scoring, job
        self._deadline = time.monotonic() + scoring.max_seconds

    @property
    def rests_on_evidence(self) -> bool:
        """Whether it is a long answer with evidence, to which samples add little."""
        method = self._chosen
        return isinstance(method, ProseAnswer) and not method.is_whole and bool(self._job.evidence)

    def assess(self, samples: Sequence[str]) -> Assessment:
        _require_within("an answer", max(map(len, samples), default=0), MAX_ANSWER_LENGTH)
        return self._chosen.assess(samples)

    @cached_property
    def _chosen(self) -> Method:
        case = self._job.case
        _require_within("an answer", len(self._job.answer), MAX_ANSWER_LENGTH)
        evidence_length = sum(map(len, [case.question, *case.evidence, *case.prompt_text]))
        _require_within("the question and its evidence", evidence_length, MAX_EVIDENCE_LENGTH)
        return self._choose()

    def usage(self) -> Usage:
        job = self._job
        judged, pruned = job.comparer.judged, job.comparer.pruned
        return Usage(job.llm_calls, job.tokens, len(judged), len(pruned - judged.keys()))

    def _choose(self) -> Method:
        job = self._job
        if self._scoring.whole_texts:
            return ProseAnswer(job, split_claims(job.answer), whole=True)
        data = read_answer(job.answer, expected=job.case.schema is not None)
        if data is not None:
            return StructuredAnswer(job, data)
        claims = split_claims(job.answer)
        prose = ProseAnswer(job, claims)
        if self._scoring.factoids and not prose.is_whole:
            spans = [claims[number].span for number in prose.asserting]
            return Factoids(job, prose, spans, self._scoring.factoids, self._deadline)
        return prose


def _require_within(what: str, length: int, limit: int) -> None:
    if length > limit:
        raise ValueError(f"{what} may have {limit:,} characters, not {length:,}")
