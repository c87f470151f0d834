"""Runs checks from sample to record. Every interface goes through here."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from semantic_entropy_guard import log
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.decision import Rule
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.inquiry import Inquiry, unscored
from semantic_entropy_guard.sampling.draw import Drawer
from semantic_entropy_guard.sampling.policy import Policy, Sampling
from semantic_entropy_guard.sampling.resampler import Resampler
from semantic_entropy_guard.scoring.scorer import Scoring
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__package__)


class HeadStart:
    def cancel(self) -> None:
        """Give up the samples that were started early."""


@dataclass(frozen=True, kw_only=True)
class Checker:
    """Holds settings only, so any number of threads can share one."""

    scoring: Scoring
    policy: Policy
    sampling: Sampling
    rule: Rule
    on_verdict: Callable[[Verdict], object] | None = None
    log_path: Path | None = None
    follows_policy: bool = False  # whether `score` reads only the samples that `check` would draw

    def head_start(self, resampler: Resampler) -> HeadStart | None:
        return None

    def ahead_start(self, resampler: Resampler) -> HeadStart | None:
        return None

    def check(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """Draw samples until the decision is clear. Raises only `SetupError`."""
        if verdict := self._without_samples(case, live=True):
            return self.record(verdict)
        inquiry, drawer = self._open(case), Drawer(resampler, self.sampling)
        drawn: list[float] = []
        try:
            while not drawer.exhausted and (wanted := self._next_round(inquiry)):
                drawn += wanted
                inquiry.add(drawer.draw(wanted), len(wanted))
            verdict = _conclude(inquiry, drawer, drawer.doubt(inquiry.samples))
        except Exception as error:
            verdict = _failed(inquiry, error)
        return self.record(_with_costs(verdict, drawer, drawn))

    async def acheck(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """`check`, with the models and the log kept off the event loop."""
        if verdict := await asyncio.to_thread(self._without_samples, case, live=True):
            return await asyncio.to_thread(self.record, verdict)
        inquiry, drawer = await asyncio.to_thread(self._open, case), Drawer(resampler, self.sampling)
        drawn: list[float] = []
        try:
            while not drawer.exhausted and (wanted := self._next_round(inquiry)):
                drawn += wanted
                await asyncio.to_thread(inquiry.add, await drawer.adraw(wanted), len(wanted))
            verdict = _conclude(inquiry, drawer, await drawer.adoubt(inquiry.samples))
        except Exception as error:
            verdict = _failed(inquiry, error)
        return await asyncio.to_thread(self.record, _with_costs(verdict, drawer, drawn))

    def score(self, case: Case, samples: Sequence[Generation]) -> Verdict:
        """Judge an answer by samples that were recorded earlier."""
        if verdict := self._without_samples(case, live=False):
            return self.record(verdict)
        if not samples:
            raise ValueError("There are no samples: give at least one more answer to the question.")
        inquiry = self._open(case)
        try:
            if self.follows_policy:
                while batch := samples[inquiry.asked :][: len(self._next_round(inquiry))]:
                    inquiry.add(batch, len(batch))
            else:
                inquiry.add(samples, len(samples))
            verdict = inquiry.verdict()
        except Exception as error:
            verdict = _failed(inquiry, error)
        return self.record(verdict)

    def unverified(self, case: Case, cause: str) -> Verdict:
        """Record that an integration could not get this answer checked."""
        return self.record(unscored(case, Status.UNVERIFIED, f"Could not be checked: {cause}."))

    def record(self, verdict: Verdict) -> Verdict:
        """Log and report a verdict. A full disk or a faulty listener doesn't cost the request."""
        if self.log_path is not None:
            try:
                log.append(self.log_path, verdict)
            except OSError as error:
                logger.error("Verdict %s is missing from %s: %s", verdict.id, self.log_path, error)
        if self.on_verdict is not None:
            try:
                self.on_verdict(verdict)
            except Exception:
                logger.exception("on_verdict failed for verdict %s", verdict.id)
        return verdict

    def _without_samples(self, case: Case, *, live: bool) -> Verdict | None:
        if live and (reason := self.sampling.reason_to_skip(case)):
            return unscored(case, Status.SKIPPED, reason)
        text = without_reasoning(case.answer.text)
        if case.answer.text.strip() and not text:
            reason = "Could not be checked: the model wrote reasoning but no answer."
            return unscored(case, Status.UNVERIFIED, reason)
        if asserts_nothing(text, case.question):
            return unscored(case, Status.DECLINED, "The answer asserts nothing to check.")
        return None

    def _open(self, case: Case) -> Inquiry:
        return Inquiry(case, self.scoring.open(case), self.rule)

    def _next_round(self, inquiry: Inquiry) -> tuple[float, ...]:
        return self.policy.next_round(inquiry.asked, inquiry.risk)


def _conclude(inquiry: Inquiry, drawer: Drawer, doubt: str | None) -> Verdict:
    verdict = inquiry.verdict(drawer.problem)
    return inquiry.unverified(doubt) if doubt and not verdict.withheld else verdict


def _failed(inquiry: Inquiry, error: Exception) -> Verdict:
    if isinstance(error, SetupError):
        raise error
    logger.error("An answer could not be checked", exc_info=error)
    return inquiry.unverified(f"{type(error).__name__}: {error}")


def _with_costs(verdict: Verdict, drawer: Drawer, temperatures: list[float]) -> Verdict:
    spent = verdict.usage
    return replace(
        verdict,
        temperatures=tuple(temperatures),
        temperature_control=drawer.resampler.temperature_control,
        usage=replace(
            spent, llm_calls=spent.llm_calls + drawer.calls, tokens=spent.tokens + drawer.tokens
        ),
    )
