"""Errors, time-outs and budgets."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from semantic_entropy_guard import Sampling, SetupError
from tests.sampling import harness
from tests.sampling.harness import AsyncScripted, Scripted, in_turn


class HttpError(Exception):
    def __init__(self, status_code, message=""):
        super().__init__(message)
        self.status_code = status_code


def always(error):
    return Scripted(reply=in_turn(*[error] * 50))


@pytest.mark.parametrize("error", [HttpError(429), HttpError(503), TimeoutError(), OSError()])
def test_a_passing_error_is_retried(check, quick_retries, error):
    verdict = check(Scripted(reply=in_turn(error, *["30 days"] * 3)))
    assert (verdict.status, len(verdict.samples), verdict.usage.llm_calls) == ("passed", 3, 4)


@pytest.mark.parametrize(
    "error", [HttpError(400), HttpError(401), HttpError(429, "insufficient_quota"), TypeError()]
)
def test_a_lasting_error_is_not_retried(check, error):
    model = always(error)
    verdict = check(model)
    assert (verdict.status, verdict.risk) == ("unverified", None)
    assert 1 <= len(model.calls) <= 3  # the first failure may stop the round's other calls
    assert type(error).__name__ in verdict.reason


def test_an_outage_costs_one_round_of_retries(check, quick_retries):
    model = always(HttpError(429))
    verdict = check(model)
    assert (verdict.status, len(model.calls)) == ("unverified", 9)
    assert "HTTP 429" in verdict.reason


def test_max_calls_counts_retries(check, quick_retries):
    model = always(HttpError(429))
    verdict = check(model, sampling=Sampling(max_calls=4))
    assert (verdict.status, len(model.calls), verdict.usage.llm_calls) == ("unverified", 4, 4)


def test_no_retry_is_begun_that_the_deadline_would_cut(check):
    model = always(HttpError(429))
    assert check(model, sampling=Sampling(max_seconds=0.2)).status == "unverified"
    assert len(model.calls) <= 3


def test_a_client_that_retries_is_not_retried_again(check):
    class Retrying(Scripted):
        max_retries: int = 2

    model = Retrying(reply=in_turn(*[HttpError(429)] * 9))
    assert check(model).status == "unverified"
    assert len(model.calls) == 3


def test_a_hung_call_ends_at_the_deadline(check, release):
    verdict = check(Scripted(reply=lambda *_: release.wait()), sampling=Sampling(max_seconds=0.1))
    assert verdict.status == "unverified"
    assert "max_seconds=0.1" in verdict.reason


def test_samples_that_came_in_time_are_enough(check, release):
    turns = iter([True, False, False])
    model = Scripted(reply=lambda *_: release.wait() if next(turns) else "30 days")
    verdict = check(model, sampling=Sampling(max_seconds=1))
    assert (verdict.status, len(verdict.samples)) == ("passed", 2)


async def test_a_call_that_ignores_cancellation_does_not_hold_the_request():
    over = asyncio.Event()

    async def stubborn(*_):
        try:
            await over.wait()
        finally:
            await over.wait()

    checker = harness.checker(sampling=Sampling(max_seconds=0.1))
    verdict = await checker.acheck(harness.case(), harness.resampler(AsyncScripted(reply=stubborn)))
    over.set()
    assert verdict.status == "unverified"


def test_a_hung_call_does_not_hold_the_process():
    program = """
from threading import Event
from semantic_entropy_guard import Sampling
from tests.sampling.harness import Scripted, acheck, check
for run in (check, acheck):
    print(run(Scripted(reply=lambda *_: Event().wait()), sampling=Sampling(max_seconds=0.1)).status)
"""
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=root, capture_output=True, timeout=180
    )
    assert (done.returncode, done.stdout.split()) == (0, [b"unverified"] * 2)


def test_an_interrupted_call_does_not_end_sampling_for_the_process():
    with pytest.raises(KeyboardInterrupt):
        harness.check(always(KeyboardInterrupt()))
    assert harness.check(Scripted()).status == "passed"


def test_a_model_that_runs_out_of_answers_is_an_error_not_a_hang(check):
    assert "LookupError" in check(GenericFakeChatModel(messages=iter([]))).reason


def test_a_setup_error_reaches_the_caller(check):
    with pytest.raises(SetupError, match="never work"):
        check(always(SetupError("This can never work.")))


def test_a_models_error_message_stays_out_of_the_verdict(check):
    verdict = check(always(HttpError(401, "Incorrect API key provided: hunter2")))
    assert "HTTP 401" in verdict.reason
    assert "hunter2" not in str(verdict.to_dict())


@pytest.mark.parametrize(
    "secret", ["sk-hunter2", "api_key=hunter2", "Bearer hunter2", "http://me:hunter2@judge"]
)
def test_a_judges_error_is_told_without_its_key(secret):
    class Down:
        def judge(self, pairs):
            raise OSError(f"refused {secret}")

    verdict = harness.check(Scripted(reply=lambda *_: "A month, I believe"), nli=Down())
    assert "refused" in verdict.reason
    assert "hunter2" not in verdict.reason


@pytest.mark.parametrize(
    "sample", [" ", AIMessage("30 days", response_metadata={"finish_reason": "length"})]
)
def test_blank_and_cut_off_samples_are_not_agreement(check, sample):
    verdict = check(Scripted(reply=lambda *_: sample))
    assert (verdict.status, verdict.samples) == ("unverified", ())


def test_a_sample_that_cannot_be_rendered_is_not_an_outage():
    def render(message):
        return f"{int(message.text)} days"

    model = Scripted(reply=in_turn("oops", "30", "30"))
    verdict = harness.checker().check(harness.case(), harness.resampler(model, render=render))
    assert (verdict.status, len(verdict.samples), len(model.calls)) == ("passed", 2, 3)
