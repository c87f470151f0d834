"""One answer's way to a verdict: takes samples as they come, and decides. Draws none itself."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from semantic_entropy_guard.capture.passages import retrieval_of
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.decision.rule import Rule
from semantic_entropy_guard.sampling.policy import enough_samples
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.entropy import (
    entropy_nats,
    naive_entropy_nats,
    shares,
    weighted_shares,
)
from semantic_entropy_guard.scoring.scorer import Scorer
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Cluster, Status, Usage, Verdict


def unscored(case: Case, status: Status, reason: str) -> Verdict:
    """A verdict with no figures."""
    return Verdict(
        status=status,
        reason=reason,
        run_id=case.run_id,
        metadata=dict(case.metadata),
        question=case.question,
        answer=case.answer.text,
        answer_logprob=case.answer.logprob,
        evidence=case.evidence,
        prompt_text=case.prompt_text,
        retrieval=retrieval_of(case),
    )


@dataclass
class Inquiry:
    case: Case
    scorer: Scorer
    rule: Rule

    def __post_init__(self) -> None:
        self.asked = 0
        self.samples: list[Generation] = []
        self._assessment: Assessment | None = None
        self._started = time.perf_counter()

    @property
    def risk(self) -> float | None:
        """The risk so far, before any calibration."""
        return self._assessment.risk if self._assessment else None

    def add(self, samples: Sequence[Generation], asked: int) -> None:
        """Take one round's samples, of `asked` that were wanted, and score all so far."""
        self.asked += asked
        for sample in samples:
            text = without_reasoning(sample.text)
            if text and not sample.cut_off:
                self.samples.append(replace(sample, text=text))
        self._assessment = None
        if enough_samples(len(self.samples), self.asked):
            self._assessment = self.scorer.assess([sample.text for sample in self.samples])

    def verdict(self, problem: str | None = None) -> Verdict:
        """The decision. `problem` says why samples are missing, if some are."""
        found = self._assessment
        if found is None:
            cause = problem or "the others were blank or cut off"
            return self.unverified(
                f"{len(self.samples)} of {self.asked} samples came back usable ({cause})"
            )
        measures = self._entropies(found.groups)
        status, risk, reason = self.rule.decide(found, measures["entropy"], len(self.samples))
        return replace(
            self._base(status, reason),
            risk=risk,
            support=found.support,
            grounding=found.grounding,
            claims=found.claims,
            **measures,
        )

    def unverified(self, cause: str) -> Verdict:
        return self._base(Status.UNVERIFIED, f"Could not be checked: {cause}.")

    def _base(self, status: Status, reason: str) -> Verdict:
        spent: Usage = self.scorer.usage()
        return replace(
            unscored(self.case, status, reason),
            samples=tuple(sample.text for sample in self.samples),
            usage=replace(spent, seconds=time.perf_counter() - self._started),
        )

    def _entropies(self, groups: list[list[int]]) -> dict[str, Any]:
        answers = [self.case.answer, *self.samples]
        texts = [without_reasoning(answer.text) for answer in answers]
        logprobs = [answer.logprob for answer in answers if answer.logprob is not None]
        discrete = shares(groups)
        weighted = weighted_shares(groups, logprobs) if len(logprobs) == len(answers) else None
        return {
            "entropy": entropy_nats(discrete),
            "weighted_entropy": entropy_nats(weighted) if weighted else None,
            "naive_entropy": naive_entropy_nats(texts),
            "clusters": tuple(
                Cluster(
                    tuple(texts[i] for i in group), discrete[n], weighted[n] if weighted else None
                )
                for n, group in enumerate(groups)
            ),
        }
