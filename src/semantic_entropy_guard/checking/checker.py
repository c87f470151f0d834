"""Runs checks from sample to record. Every interface goes through here."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from semantic_entropy_guard.ablation.live import LiveAblation
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.inquiry import Inquiry, unscored
from semantic_entropy_guard.decision.rule import Rule
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.record.telemetry import report_verdict, traced
from semantic_entropy_guard.sampling.draw import Drawer, Reply
from semantic_entropy_guard.sampling.failures import without_keys
from semantic_entropy_guard.sampling.policy import Policy, Sampling
from semantic_entropy_guard.sampling.resampler import Replayable, Resampler
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.scoring.scorer import Scoring
from semantic_entropy_guard.text.declined import asserts_nothing
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class HeadStart:
    """A first round of samples, begun before the answer was known."""

    drawer: Drawer
    replies: Future[list[Reply]]

    def cancel(self) -> None:
        """Give it up. Calls that are under way in a thread finish unheard."""
        self.drawer.caller.cancel()


@dataclass(frozen=True, kw_only=True)
class Checker:
    """Holds settings only, so any number of threads can share one."""

    scoring: Scoring
    policy: Policy
    sampling: Sampling
    rule: Rule
    on_verdict: Callable[[Verdict], object] | None = None
    log: Log | None = None
    ablation: LiveAblation | None = None
    follows_policy: bool = False  # whether `score` reads only the samples that `check` would draw
    stops_on: tuple[type[Exception], ...] = (SetupError,)  # other errors give `unverified`

    def head_start(self, resampler: Resampler) -> HeadStart | None:
        """Begin the first round without waiting. Pass the result to `check`, or cancel it."""
        return self._begin(resampler, None)

    def ahead_start(self, resampler: Resampler) -> HeadStart | None:
        """`head_start`, with the model's async client on the running loop."""
        return self._begin(resampler, asyncio.get_running_loop())

    @traced
    def check(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """Draw samples until the decision is clear. Raises only `SetupError`."""
        case = _without_echo(case, resampler)
        with self._drawing(resampler, head_start, None) as drawer:
            if verdict := self._without_samples(case, live=True):
                return self.record(_with_costs(verdict, drawer))
            inquiry = self._open(case)
            try:
                for replies, asked in self._rounds(inquiry, drawer, head_start):
                    inquiry.add(drawer.keep(replies.result(), case.answer), asked)
                verdict = inquiry.verdict(drawer.caller.problem)
                if not verdict.withheld:
                    doubt = drawer.doubt(inquiry.samples).result()
                    verdict = inquiry.unverified(doubt) if doubt else verdict
            except Exception as error:
                verdict = self._failed(inquiry, error)
        return self._conclude(verdict, case, drawer)

    @traced
    async def acheck(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """`check`, with the models and the log kept off the event loop."""
        case = _without_echo(case, resampler)
        with self._drawing(resampler, head_start, asyncio.get_running_loop()) as drawer:
            if verdict := await off_loop(partial(self._without_samples, case, live=True)):
                return await off_loop(self.record, _with_costs(verdict, drawer))
            inquiry = await off_loop(self._open, case)
            try:
                for replies, asked in self._rounds(inquiry, drawer, head_start):
                    samples = drawer.keep(await asyncio.wrap_future(replies), case.answer)
                    await off_loop(inquiry.add, samples, asked)
                verdict = await off_loop(inquiry.verdict, drawer.caller.problem)
                if not verdict.withheld:
                    doubt = await asyncio.wrap_future(drawer.doubt(inquiry.samples))
                    verdict = inquiry.unverified(doubt) if doubt else verdict
            except Exception as error:
                verdict = self._failed(inquiry, error)
        return await off_loop(self._conclude, verdict, case, drawer)

    @traced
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
            verdict = self._failed(inquiry, error)
        return self.record(verdict, case)

    def unverified(self, case: Case, cause: str) -> Verdict:
        """Record that an integration could not get this answer checked."""
        return self.record(unscored(case, Status.UNVERIFIED, f"Could not be checked: {cause}."))

    def declined(self, case: Case, reason: str) -> Verdict:
        """Record that an integration found no model's answer to check."""
        return self.record(unscored(case, Status.DECLINED, reason))

    def record(self, verdict: Verdict, case: Case | None = None) -> Verdict:
        """Log and report a verdict. A full disk or a faulty listener doesn't cost the request."""
        if self.log is not None:
            try:
                self.log.add_verdict(verdict, case.schema if case else None)
            except OSError as error:
                logger.error("Verdict %s is missing from %s: %s", verdict.id, self.log.path, error)
        if self.on_verdict is not None:
            try:
                self.on_verdict(verdict)
            except Exception:
                logger.exception("on_verdict failed for verdict %s", verdict.id)
        report_verdict(verdict)
        return verdict

    def _conclude(self, verdict: Verdict, case: Case, drawer: Drawer) -> Verdict:
        verdict = self.record(_with_costs(verdict, drawer), case)
        if self.ablation is not None and verdict.risk is not None:
            # A case with retrieved passages comes from a chain or an engine, with such a call.
            self.ablation.consider(verdict.id, case, cast(Replayable, drawer.resampler))
        return verdict

    def _begin(
        self, resampler: Resampler, loop: asyncio.AbstractEventLoop | None
    ) -> HeadStart | None:
        limits = self.sampling
        may_skip = limits.when or limits.rate < 1 or limits.skip_above_logprob is not None
        if may_skip or resampler.traits.max_concurrency == 1:  # the one turn is the user's call's
            return None
        drawer = self._drawer(resampler)
        drawer.caller.loop = loop
        return HeadStart(drawer, drawer.draw(self.policy.next_round(0, None)))

    def _drawer(self, resampler: Resampler) -> Drawer:
        return Drawer(resampler, self.sampling, exact=self.policy.temperatures is not None)

    @contextmanager
    def _drawing(
        self,
        resampler: Resampler,
        head_start: HeadStart | None,
        loop: asyncio.AbstractEventLoop | None,
    ) -> Iterator[Drawer]:
        """However the check ends, no further call is made for it."""
        drawer = head_start.drawer if head_start else self._drawer(resampler)
        drawer.resampler, drawer.caller.loop = resampler, loop
        try:
            yield drawer
        finally:
            drawer.caller.cancel()

    def _rounds(
        self, inquiry: Inquiry, drawer: Drawer, head_start: HeadStart | None
    ) -> Iterator[tuple[Future[list[Reply]], int]]:
        """Each round's replies, and how many samples it asked for."""
        if head_start:
            yield head_start.replies, len(self._next_round(inquiry))
        while not drawer.caller.exhausted and (wanted := self._next_round(inquiry)):
            yield drawer.draw(wanted), len(wanted)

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

    def _failed(self, inquiry: Inquiry, error: Exception) -> Verdict:
        if isinstance(error, self.stops_on):
            raise error
        logger.error("An answer could not be checked", exc_info=error)
        return inquiry.unverified(f"{type(error).__name__}: {without_keys(str(error))}")

    def _open(self, case: Case) -> Inquiry:
        return Inquiry(case, self.scoring.open(case), self.rule)

    def _next_round(self, inquiry: Inquiry) -> tuple[float, ...]:
        return self.policy.next_round(inquiry.asked, inquiry.risk)


def _without_echo(case: Case, resampler: Resampler) -> Case:
    text = resampler.traits.without_echo(case.answer.text)
    return replace(case, answer=replace(case.answer, text=text))


def _with_costs(verdict: Verdict, drawer: Drawer) -> Verdict:
    spent, caller = verdict.usage, drawer.caller
    return replace(
        verdict,
        temperatures=drawer.temperatures,
        temperature_control=drawer.temperature_control if verdict.samples else None,
        usage=replace(
            spent, llm_calls=spent.llm_calls + caller.calls, tokens=spent.tokens + caller.tokens
        ),
    )
