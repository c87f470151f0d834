"""One deadline covers a verdict's samples and all its waits for models."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from semantic_entropy_guard import Sampling
from semantic_entropy_guard.deadline import Deadline
from tests.sampling import harness
from tests.sampling.harness import GUESSES, PATIENCE, QUESTION, Scripted, in_turn
from tests.support import ScriptedJudge, ScriptedVerifier, scripted_guard


@pytest.mark.parametrize("role", ["nli", "verifier", "embedder"])
def test_a_model_that_hangs_ends_the_verdict(role, release):
    def hang(*_):
        release.wait(PATIENCE)

    model = SimpleNamespace(judge=hang, verify=hang, embed=hang)
    guard = scripted_guard(**{role: model}, sampling=Sampling(max_seconds=0.1))
    verdict = guard.score(question=QUESTION, answer="Soon", samples=["Never"], evidence="Later")
    assert verdict.status == "unverified" and "max_seconds=0.1" in verdict.reason


def test_the_verifier_the_samples_and_the_judge_share_one_deadline(check):
    left = []

    def slowly(result):
        left.append(Deadline.current().left)
        threading.Event().wait(0.05)
        return result

    judge, samples = ScriptedJudge(), in_turn(*GUESSES)
    judge.entails = lambda *_: slowly(False)
    check(Scripted(reply=lambda *_: slowly(samples())), "Soon", nli=judge)
    assert left[3] <= 60 - 0.05 and left[-1] < left[3]
    left.clear()
    guard = scripted_guard(verifier=ScriptedVerifier(lambda _: slowly(0.1)), nli=judge)
    guard.score(question=QUESTION, answer="Soon", samples=["Never"], evidence="Later")
    assert left[1] <= left[0] - 0.05


async def test_a_cancelled_check_asks_its_judge_no_more(release):
    asked, deadlines, judge = threading.Event(), [], ScriptedJudge()

    def entails(*_):
        deadlines.append(Deadline.current())
        asked.set()
        return release.wait(PATIENCE)

    judge.entails = entails
    again = harness.resampler(Scripted(reply=lambda *_: "Never"))
    check = asyncio.create_task(harness.checker(nli=judge).acheck(harness.case("Soon"), again))
    await asyncio.to_thread(asked.wait, PATIENCE)
    check.cancel()
    await asyncio.wait([check])
    assert deadlines[0].left == 0
