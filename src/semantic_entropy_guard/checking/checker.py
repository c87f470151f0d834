"""Runs checks from sample to record. Every interface goes through here."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import cast

from semantic_entropy_guard.ablation.live import LiveAblation
from semantic_entropy_guard.capture.follow_ups import EarlierTurns
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.checking.inquiry import Inquiry, unscored
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.decision.rule import Rule
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.record.log import Log
from semantic_entropy_guard.record.telemetry import report_verdict, traced
from semantic_entropy_guard.sampling.draw import Drawer, Reply
from semantic_entropy_guard.sampling.policy import Policy, Sampling
from semantic_entropy_guard.sampling.resampler import Replayable, Resampler
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.scoring.scorer import Scoring
from semantic_entropy_guard.verdict import Status, Verdict

logger = logging.getLogger(__name__)

_JUDGING_SHARE = 0.2  # of max_seconds, so that one slow sample doesn't waste those that came


@dataclass(frozen=True)
class HeadStart:
    """A first round of samples, begun before the answer was known."""

    drawer: Drawer
    replies: Future[list[Reply]]

    def cancel(self) -> None:
        """Give it up. Calls that are under way in a thread finish unheard."""
        self.drawer.close()


@dataclass(frozen=True, kw_only=True)
class Checker:
    """Holds nothing of an answer that is being checked, so any number of threads can share one."""

    scoring: Scoring
    policy: Policy
    sampling: Sampling
    rule: Rule
    on_verdict: Callable[[Verdict], object] | None = None
    log: Log | None = None
    ablation: LiveAblation | None = None
    follows_policy: bool = False  # whether `score` reads only the samples that `check` would draw
    stops_on: tuple[type[Exception], ...] = (SetupError,)  # other errors give `unverified`
    turns: EarlierTurns = field(default_factory=EarlierTurns, compare=False, repr=False)

    def head_start(
        self,
        resampler: Resampler,
        loop: asyncio.AbstractEventLoop | None = None,
        *,
        may_be_settled: bool = False,
    ) -> HeadStart | None:
        """Begin the first round without waiting. Pass the result to `check`, or cancel it.

        Args:
            loop: Where the model's async client lives, for `acheck`.
            may_be_settled: Whether the call has evidence, which may leave no need for samples.
        """
        limits, wanted = self.sampling, self.policy.next_round(0, None)
        may_skip = limits.when or limits.rate < 1 or limits.skip_above_logprob is not None
        if may_skip or not wanted or (may_be_settled and not self.policy.always_samples):
            return None
        if resampler.traits.max_concurrency == 1:  # the one turn is the user's call's
            return None
        drawer = self._drawer(resampler, None, loop)
        return HeadStart(drawer, drawer.draw(wanted))

    @traced
    def check(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """Draw samples until the decision is clear. Raises only `stops_on`."""
        inquiry = Inquiry(_without_echo(case, resampler), self.rule)
        drawer = self._drawer(resampler, head_start, None)
        with closing(drawer), inquiry.within(drawer.caller.deadline, self.stops_on):
            if inquiry.open(self.scoring, self.sampling):
                for replies, asked in self._rounds(inquiry, drawer, head_start):
                    inquiry.add(drawer.keep(replies.result(), case.answer), asked)
                inquiry.close()
            if inquiry.passes and (doubt := drawer.doubt(inquiry.samples).result()):
                inquiry.give_up(doubt)
        return self._conclude(inquiry, drawer)

    @traced
    async def acheck(
        self, case: Case, resampler: Resampler, head_start: HeadStart | None = None
    ) -> Verdict:
        """`check`, with the models and the log kept off the event loop."""
        inquiry = Inquiry(_without_echo(case, resampler), self.rule)
        drawer = self._drawer(resampler, head_start, asyncio.get_running_loop())
        with closing(drawer), inquiry.within(drawer.caller.deadline, self.stops_on):
            if await off_loop(inquiry.open, self.scoring, self.sampling):
                for replies, asked in self._rounds(inquiry, drawer, head_start):
                    samples = drawer.keep(await asyncio.wrap_future(replies), case.answer)
                    await off_loop(inquiry.add, samples, asked)
                if not inquiry.asked:
                    await off_loop(inquiry.close)
            if inquiry.passes and (
                doubt := await asyncio.wrap_future(drawer.doubt(inquiry.samples))
            ):
                inquiry.give_up(doubt)
        return await off_loop(self._conclude, inquiry, drawer)

    @traced
    def score(self, case: Case, samples: Sequence[Generation]) -> Verdict:
        """Judge an answer by samples that were recorded earlier, or by its evidence alone."""
        inquiry = Inquiry(case, self.rule)
        with inquiry.within(Deadline(self.sampling.max_seconds), self.stops_on):
            if inquiry.open(self.scoring):
                while batch := samples[inquiry.asked :][: self._to_read(inquiry)]:
                    inquiry.add(batch, len(batch))
                inquiry.close()
        return self.record(inquiry.verdict(), case)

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
            except Exception as error:
                logger.error("Verdict %s is missing from %s: %s", verdict.id, self.log.path, error)
        if self.on_verdict is not None:
            try:
                self.on_verdict(verdict)
            except Exception:
                logger.exception("on_verdict failed for verdict %s", verdict.id)
        report_verdict(verdict, case.answer.response_id if case else None)
        return verdict

    def _conclude(self, inquiry: Inquiry, drawer: Drawer) -> Verdict:
        caller, case = drawer.caller, inquiry.case
        verdict = inquiry.verdict(
            caller.problem,
            caller.calls,
            caller.tokens,
            temperatures=drawer.temperatures,
            temperature_control=drawer.temperature_control if inquiry.samples else None,
        )
        self.record(verdict, case)
        if verdict.status == Status.PASSED:
            self.turns.remember(case)
        if self.ablation is not None and verdict.risk is not None:
            # A case with retrieved passages comes from a chain or an engine, with such a call.
            self.ablation.consider(verdict.id, case, cast(Replayable, drawer.resampler))
        return verdict

    def _drawer(
        self,
        resampler: Resampler,
        head_start: HeadStart | None,
        loop: asyncio.AbstractEventLoop | None,
    ) -> Drawer:
        exact = self.policy.temperatures is not None
        new = partial(Drawer, resampler, self.sampling, exact=exact, reserve=_JUDGING_SHARE)
        drawer = head_start.drawer if head_start else new()
        drawer.resampler, drawer.caller.loop = resampler, loop
        return drawer

    def _rounds(
        self, inquiry: Inquiry, drawer: Drawer, head_start: HeadStart | None
    ) -> Iterator[tuple[Future[list[Reply]], int]]:
        """Each round's replies, and how many samples it asked for."""
        if head_start:
            yield head_start.replies, len(self.policy.next_round(0, None))
        while not drawer.caller.exhausted and (wanted := self._next_round(inquiry)):
            yield drawer.draw(wanted), len(wanted)

    def _next_round(self, inquiry: Inquiry) -> tuple[float, ...]:
        rests = inquiry.rests_on_evidence
        return self.policy.next_round(inquiry.asked, inquiry.risk, rests_on_evidence=rests)

    def _to_read(self, inquiry: Inquiry) -> int | None:
        """How many more of the recorded samples. `None` is all of them."""
        return len(self._next_round(inquiry)) if self.follows_policy else None


def _without_echo(case: Case, resampler: Resampler) -> Case:
    text = resampler.traits.without_echo(case.answer.text)
    return replace(case, answer=replace(case.answer, text=text))
