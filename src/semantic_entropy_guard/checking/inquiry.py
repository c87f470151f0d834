"""One answer's way to a verdict: takes samples as they come, and decides. Draws none itself."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from semantic_entropy_guard.capture.passages import retrieval_of
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.decision.rule import Rule
from semantic_entropy_guard.nli.batching import Overloaded
from semantic_entropy_guard.sampling.failures import without_keys
from semantic_entropy_guard.sampling.policy import MAX_SAMPLES, Sampling, enough_samples
from semantic_entropy_guard.scoring.assessment import Assessment
from semantic_entropy_guard.scoring.entropy import (
    entropy_nats,
    naive_entropy_nats,
    shares,
    weighted_shares,
)
from semantic_entropy_guard.scoring.scorer import Scorer, Scoring
from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Cluster, Status, Usage, Verdict

logger = logging.getLogger(__name__)


def unscored(case: Case, status: Status, reason: str) -> Verdict:
    """A verdict with no figures."""
    return Verdict(status=status, reason=reason, **_about(case))


class Inquiry:
    """Its answer stands as `unverified` until a step finds otherwise."""

    def __init__(self, case: Case, rule: Rule) -> None:
        self.case, self._rule = case, rule
        self.asked = 0
        self.samples: list[Generation] = []
        self.risk: float | None = None  # so far, before any calibration
        self.rests_on_evidence = False
        self._scorer: Scorer | None = None
        self._finding: dict[str, Any] = {}  # the verdict's status, reason and figures
        self._started = time.perf_counter()

    @property
    def passes(self) -> bool:
        return self._finding.get("status") == Status.PASSED

    @contextmanager
    def within(self, deadline: Deadline, stops_on: tuple[type[Exception], ...]) -> Iterator[None]:
        """Past the deadline, or on any error but these, the answer is `unverified`."""
        deadline.length = len(self.case.answer.text)
        try:
            with deadline.applied():
                yield
        except stops_on:
            raise
        except Exception as error:
            if isinstance(error, TimeoutError | Overloaded):  # under load, too many for tracebacks
                logger.error("An answer could not be checked: %s", without_keys(str(error)))
            else:
                logger.error("An answer could not be checked", exc_info=error)
            self.give_up(f"{type(error).__name__}: {without_keys(str(error))}")

    def open(self, scoring: Scoring, sampling: Sampling | None = None) -> bool:
        """Whether the answer is to be checked. If so, a long one is read against its evidence."""
        answer = self.case.answer.text
        text = without_reasoning(answer)
        if sampling and (reason := sampling.reason_to_skip(self.case)):
            self._finding = {"status": Status.SKIPPED, "reason": reason}
        elif answer.strip() and not text:
            self.give_up("the model wrote reasoning but no answer")
        elif asserts_nothing(text, self.case.question) and not self._is_refuted(scoring, text):
            reason = "The answer asserts nothing to check."
            self._finding = {"status": Status.DECLINED, "reason": reason}
        else:
            self._scorer = self._scorer or scoring.open(self.case)
            self._started = time.perf_counter()
            self.rests_on_evidence = self._scorer.rests_on_evidence
            if self.rests_on_evidence:
                self.risk = self._scorer.assess([]).risk
        return not self._finding

    def _is_refuted(self, scoring: Scoring, refusal: str) -> bool:
        """The evidence can show a refusal false: "The documents don't mention it"."""
        if not (refusal and self.case.evidence):
            return False
        self._scorer = scoring.open(self.case)
        return self._rule.decide(self._scorer.assess([]), 0, 0)[0] == Status.FLAGGED

    def add(self, samples: Sequence[Generation], asked: int) -> None:
        """Take one round's samples, of `asked` that were wanted, and decide on all so far."""
        self.asked += asked
        if self.asked > MAX_SAMPLES:
            raise ValueError(f"an answer may have {MAX_SAMPLES:,} samples, not {self.asked:,}")
        for sample in samples:
            text = without_reasoning(sample.text)
            if text and not sample.cut_off:
                self.samples.append(sample if text == sample.text else replace(sample, text=text))
        self.risk, self._finding = None, {}
        if self._scorer and enough_samples(len(self.samples), self.asked):
            self._decide(self._scorer)

    def close(self) -> None:
        """No more samples will come. If none was asked for, the evidence decides alone."""
        if self.asked or self._scorer is None:
            return
        if self._rule.max_entropy is not None:
            self.give_up("max_entropy needs samples, and there are none")
            return
        case = self.case
        has_evidence = case.evidence or case.prompt_text or case.retrieved == ()
        found = self._scorer.assess([]) if has_evidence else None
        if found is None or found.grounding is None:
            self.give_up("there are neither samples nor evidence")
            return
        self._find(found, {})
        worst = max(found.claims, key=lambda claim: claim.risk)
        unread = [claim for claim in found.claims if claim.grounding is None]
        if unread and (self.passes or worst in unread):
            self.give_up("there are no samples, and the evidence bears on only a part of it")

    def give_up(self, cause: str) -> None:
        self._finding = {"status": Status.UNVERIFIED, "reason": f"Could not be checked: {cause}."}

    def verdict(
        self, problem: str | None = None, calls: int = 0, tokens: int = 0, **sent: Any
    ) -> Verdict:
        """`problem` says why samples are missing. The rest is what drawing them took."""
        if not self._finding:
            cause = problem or "the others were blank or cut off"
            self.give_up(f"{len(self.samples)} of {self.asked} samples came back usable ({cause})")
        spent = self._scorer.usage() if self._scorer else Usage()
        usage = replace(
            spent,
            llm_calls=spent.llm_calls + calls,
            tokens=spent.tokens + tokens,
            seconds=time.perf_counter() - self._started,
        )
        samples = tuple(sample.text for sample in self.samples)
        return Verdict(samples=samples, usage=usage, **self._finding, **sent, **_about(self.case))

    def _decide(self, scorer: Scorer) -> None:
        found, count = scorer.assess([sample.text for sample in self.samples]), len(self.samples)
        self._find(found, self._entropies(found.groups))
        if self.passes and not self._rule.can_decide(count, self.asked):
            self.risk, self._finding = None, {}

    def _find(self, found: Assessment, measures: dict[str, Any]) -> None:
        entropy, count = measures.get("entropy", 0), len(self.samples)
        status, risk, reason = self._rule.decide(found, entropy, count)
        self.risk = found.risk
        self._finding = measures | {"status": status, "reason": reason, "risk": risk}
        claims = tuple(replace(c, flagged=self._rule.flags(c.risk)) for c in found.claims)
        self._finding |= {"support": found.support, "grounding": found.grounding, "claims": claims}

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


def _about(case: Case) -> dict[str, Any]:
    return {
        "run_id": case.run_id,
        "metadata": case.metadata,
        "question": case.question,
        "answer": case.answer.text,
        "answer_logprob": case.answer.logprob,
        "evidence": case.evidence,
        "prompt_text": case.prompt_text,
        "retrieval": retrieval_of(case),
    }
