"""Makes one answer's model calls: each in its turn, with retries, in time and in budget."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Hashable, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import tenacity

from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.sampling import failures, threads
from semantic_entropy_guard.sampling.policy import Sampling
from semantic_entropy_guard.sampling.resampler import Request, Resampler, Traits

_ATTEMPTS = 3
_BACKOFF = tenacity.wait_exponential(multiplier=0.25) + tenacity.wait_random(0, 0.25)


class Stopped(Exception):
    """No more calls are made for this answer. `Caller.problem` says why."""


@dataclass
class Allowance:
    """The time that one sample has left. Calls and back-off use it up; queueing doesn't."""

    seconds: float


class Caller:
    """Its coroutines run on the private loop.

    Args:
        reserve: The share of `max_seconds` that the calls leave for judging their answers.
    """

    def __init__(self, limits: Sampling, reserve: float = 0.0) -> None:
        self.calls = 0
        self.tokens = 0
        self.deadline = Deadline(limits.max_seconds)
        self._reserved = reserve * limits.max_seconds
        self.problem: str | None = None  # why samples are missing, as a clause
        self.loop: asyncio.AbstractEventLoop | None = None  # the caller's, in an async check
        self._limits = limits
        self._stopped = self._cancelled = False
        self._running: set[Future[Any]] = set()

    @property
    def seconds_left(self) -> float:
        return self.deadline.left - self._reserved

    @property
    def exhausted(self) -> bool:
        return self._stopped or self.calls == self._limits.max_calls

    def stop(self, problem: str | None = None) -> None:
        """Start no more calls."""
        self._stopped = True
        self.problem = problem or self.problem

    def cancel(self) -> None:
        """From any thread. A call in a thread can't be ended, so it keeps its turn to the end."""
        self._stopped = self._cancelled = True
        for future in self._running.copy():
            future.cancel()

    async def call(
        self, resampler: Resampler, temperature: float | None, choices: int, allowance: Allowance
    ) -> Sequence[Generation]:
        """Raises `Stopped`, or the last error of the model."""

        async def back_off(seconds: float) -> None:
            self._spend(allowance, seconds)
            await asyncio.sleep(seconds)

        attempts = 1 if resampler.traits.retries_itself else _ATTEMPTS
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(partial(self._may_retry, choices=choices)),
            wait=_pause,
            sleep=back_off,
            stop=lambda at: at.attempt_number >= attempts or at.upcoming_sleep >= allowance.seconds,
            reraise=True,
        )
        return await retrying(self._attempt, resampler, temperature, choices, allowance)

    def _may_retry(self, error: BaseException, choices: int) -> bool:
        if not isinstance(error, Exception) or isinstance(error, Stopped) or self.exhausted:
            return False
        return failures.may_pass(error) and not (choices > 1 and failures.may_reject_choices(error))

    async def _attempt(
        self, resampler: Resampler, temperature: float | None, choices: int, allowance: Allowance
    ) -> Sequence[Generation]:
        traits = resampler.traits
        async with _turn(traits):
            if allowance.seconds <= 0 and not self._stopped:
                self.stop(f"max_seconds={self._limits.max_seconds:g} left no time for them")
            self._require_budget(traits.calls_each)
            self.calls += traits.calls_each  # before the limiter, so that no permit is wasted
            if limiter := traits.rate_limiter:
                try:
                    await self._run(limiter.acquire, limiter.aacquire)
                    if self._stopped:
                        raise Stopped
                except BaseException:
                    self.calls -= traits.calls_each
                    raise
            request = Request(temperature, choices, allowance.seconds)
            asample = partial(resampler.asample, request) if traits.native_async else None
            started = time.monotonic()
            try:
                async with asyncio.timeout(allowance.seconds) as deadline:
                    reply = await self._run(partial(resampler.sample, request), asample)
            except TimeoutError:
                if not deadline.expired():
                    raise
                self.stop(f"the model took longer than max_seconds={self._limits.max_seconds:g}")
                raise Stopped from None
            finally:
                self._spend(allowance, time.monotonic() - started)
        self.tokens += sum(choice.tokens for choice in reply)
        return reply

    async def _run[Result](
        self,
        work: Callable[[], Result],
        awork: Callable[[], Coroutine[Any, Any, Result]] | None,
    ) -> Result:
        if self.loop and awork:
            future = threads.on_loop(self.loop, awork)
        else:
            future = threads.in_thread(work)
        self._running.add(future)
        if self._cancelled:  # from another thread, just before it could be seen there
            future.cancel()
        try:
            return await asyncio.wrap_future(future)
        finally:
            self._running.discard(future)

    def _require_budget(self, calls: int) -> None:
        limit = self._limits.max_calls
        if self._stopped or (limit is not None and self.calls + calls > limit):
            self.problem = self.problem or f"max_calls={limit} was reached"
            raise Stopped

    def _spend(self, allowance: Allowance, seconds: float) -> None:
        allowance.seconds -= seconds
        self.deadline.cut_to(allowance.seconds + self._reserved)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return _BACKOFF(state) + (failures.retry_after(error) if error else 0)


def _turn(traits: Traits) -> AbstractAsyncContextManager[object]:
    if not (limit := traits.max_concurrency):
        return nullcontext()
    return _queues().setdefault((traits.queue_key, limit), asyncio.Semaphore(limit))


@per_process
def _queues() -> WeakValueDictionary[Hashable, asyncio.Semaphore]:
    """Requests with the same limit on the same model share a queue, as those of one batch must."""
    return WeakValueDictionary()
