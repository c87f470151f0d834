"""Samples run side by side, within the user's limits, and may begin before the answer."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

import pytest
from langchain_core.rate_limiters import BaseRateLimiter

from semantic_entropy_guard import Sampling
from semantic_entropy_guard.sampling import threads
from tests.sampling import harness
from tests.sampling.harness import PATIENCE, AsyncScripted, Scripted, case, checker, resampler
from tests.support import ScriptedJudge


class Crowd:
    """Counts how many are inside at once."""

    def __init__(self):
        self.now, self.peak, self._lock = 0, 0, threading.Lock()

    @contextmanager
    def inside(self):
        with self._lock:
            self.now += 1
            self.peak = max(self.peak, self.now)
        yield
        with self._lock:
            self.now -= 1

    def reply(self, *_):
        with self.inside():
            time.sleep(0.05)
        return "30 days"


class SlowLimiter(BaseRateLimiter):
    def __init__(self):
        self.permits = []

    def acquire(self, *, blocking=True):
        self.permits.append(time.sleep(1))

    async def aacquire(self, *, blocking=True):
        self.permits.append(await asyncio.sleep(1))


def test_samples_are_drawn_side_by_side(check):
    together = threading.Barrier(5, timeout=PATIENCE)
    model = Scripted(reply=lambda *_: (together.wait(), "30 days")[1])
    assert len(check(model, temperatures=[1] * 5).samples) == 5


def test_samples_see_the_callers_context(check):
    tenant = ContextVar("tenant")
    tenant.set("30 days")
    assert check(Scripted(reply=lambda *_: tenant.get())).status == "passed"


async def test_a_sync_check_works_inside_a_running_loop():
    assert harness.check(Scripted()).status == "passed"


def test_a_batch_shares_max_concurrency_and_queues_off_the_clock(check):
    crowd = Crowd()
    model, limits = Scripted(reply=crowd.reply), Sampling(max_seconds=0.8)
    with ThreadPoolExecutor(16) as pool:  # 48 calls, two at a time, outlast the deadline
        config = {"max_concurrency": 2}
        verdicts = list(pool.map(lambda _: check(model, config=config, sampling=limits), range(16)))
    assert [len(verdict.samples) for verdict in verdicts] == [3] * 16
    assert crowd.peak == 2


def test_a_hung_call_gives_up_its_turn(check, release):
    hung = [True]
    model = Scripted(reply=lambda *_: release.wait() if hung else "30 days")
    settings = {"config": {"max_concurrency": 1}, "sampling": Sampling(max_seconds=0.5)}
    assert (check(model, **settings).status, len(model.calls)) == ("unverified", 1)
    hung.clear()
    assert check(model, **settings).status == "passed"


def test_each_call_waits_once_for_the_rate_limiter_off_the_clock(check):
    model = Scripted(rate_limiter=SlowLimiter())
    assert check(model, sampling=Sampling(max_seconds=0.8)).status == "passed"
    assert len(model.rate_limiter.permits) == len(model.calls) == 3


@pytest.mark.parametrize("native", [True, False], ids=["async model", "sync model"])
async def test_200_requests_at_once_each_get_their_own_verdict(native):
    loop, threads = asyncio.get_running_loop(), set()
    together, async_together = threading.Barrier(600, timeout=60), asyncio.Barrier(600)

    async def areply(model, prompt, arguments):
        assert asyncio.get_running_loop() is loop
        await async_together.wait()
        return prompt

    def reply(model, prompt, arguments):
        threads.add(threading.current_thread())
        together.wait()
        return prompt

    model = AsyncScripted(reply=areply) if native else Scripted(reply=reply)
    shared = checker(on_verdict=lambda _: threads.add(threading.current_thread()))
    answers = [f"{days} days" for days in range(200)]
    verdicts = await asyncio.gather(
        *(shared.acheck(case(answer), resampler(model, question=answer)) for answer in answers)
    )
    assert [(v.status, v.samples) for v in verdicts] == [("passed", (a,) * 3) for a in answers]
    assert threading.current_thread() not in threads


async def test_the_judge_runs_off_the_loop():
    threads = set()

    class Watched(ScriptedJudge):
        def judge(self, pairs):
            threads.add(threading.current_thread())
            return super().judge(pairs)

    model = Scripted(reply=lambda *_: "A month, I believe")
    await checker(nli=Watched()).acheck(case(), resampler(model))
    assert threads
    assert threading.current_thread() not in threads


async def test_cancelling_a_request_cancels_its_calls():
    started, cancelled = asyncio.Barrier(4), asyncio.Barrier(4)

    async def reply(*_):
        try:
            await started.wait()
            await asyncio.Event().wait()
        finally:
            await cancelled.wait()

    model = AsyncScripted(reply=reply)
    request = asyncio.create_task(checker().acheck(case(), resampler(model)))
    async with asyncio.timeout(PATIENCE):
        await started.wait()
        request.cancel()
        await cancelled.wait()
        await asyncio.wait([request])
    assert (request.cancelled(), len(model.calls)) == (True, 3)


async def test_a_call_that_is_only_just_starting_is_cancelled_too(monkeypatch):
    started, cancelled, go_on = asyncio.Event(), asyncio.Event(), threading.Event()
    on_loop = threads.on_loop

    def slow_to_return(*arguments):
        future = on_loop(*arguments)
        go_on.wait(PATIENCE)
        return future

    async def reply(*_):
        started.set()
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    monkeypatch.setattr(threads, "on_loop", slow_to_return)
    request = asyncio.create_task(checker().acheck(case(), resampler(AsyncScripted(reply=reply))))
    async with asyncio.timeout(PATIENCE):
        await started.wait()
        request.cancel()
        await asyncio.wait([request])
        go_on.set()
        await cancelled.wait()
    assert request.cancelled()


def test_a_head_start_is_the_first_round():
    with_answer = threading.Barrier(4, timeout=PATIENCE)
    model = Scripted(reply=lambda *_: (with_answer.wait(), "30 days")[1])
    early, again = checker(), resampler(model)
    head_start = early.head_start(again)
    with_answer.wait()
    verdict = early.check(case(), again, head_start=head_start)
    assert (verdict.status, verdict.usage.llm_calls, len(model.calls)) == ("passed", 3, 3)


async def test_an_async_head_start_is_the_first_round():
    with_answer = asyncio.Barrier(4)

    async def reply(*_):
        await with_answer.wait()
        return "30 days"

    model = AsyncScripted(reply=reply)
    early, again = checker(), resampler(model)
    head_start = early.head_start(again, asyncio.get_running_loop())
    await asyncio.wait_for(with_answer.wait(), PATIENCE)
    verdict = await early.acheck(case(), again, head_start=head_start)
    assert (verdict.status, len(model.calls)) == ("passed", 3)


def test_a_declined_answer_drops_its_queued_head_start(release):
    started = threading.Barrier(3, timeout=PATIENCE)
    model = Scripted(reply=lambda *_: (started.wait(), release.wait(), "30 days")[2])
    early, again = checker(), resampler(model, {"max_concurrency": 2})
    head_start = early.head_start(again)
    started.wait()
    verdict = early.check(case("I don't know."), again, head_start=head_start)
    release.set()
    head_start.replies.result(PATIENCE)
    assert (verdict.status, verdict.usage.llm_calls, len(model.calls)) == ("declined", 2, 2)


@pytest.mark.parametrize("rule", [{"rate": 0.5}, {"when": bool}, {"skip_above_logprob": 0}])
def test_no_head_start_for_an_answer_that_may_be_skipped(rule):
    assert checker(sampling=Sampling(**rule)).head_start(resampler(Scripted())) is None


def test_no_head_start_where_calls_go_one_at_a_time():
    assert checker().head_start(resampler(Scripted(), {"max_concurrency": 1})) is None
