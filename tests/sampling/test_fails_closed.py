"""Whatever goes wrong in a check, there is one verdict, and nothing unchecked passes."""

import copy
import json
import math
import pickle
from dataclasses import replace
from itertools import repeat

import pytest

from semantic_entropy_guard import Sampling, SetupError
from semantic_entropy_guard.decision.rule import Rule
from semantic_entropy_guard.nli.models import Models
from semantic_entropy_guard.sampling.policy import MAX_SAMPLES
from tests.langchain_chains.parts import QUESTION, guessing, rag, watched
from tests.sampling import harness
from tests.sampling.harness import GUESSES, Scripted, in_turn
from tests.support import scripted_guard


def fail(*_):
    raise MemoryError("no room")


def score(samples=("red",), metadata=None, **settings):
    guard = scripted_guard(**settings)
    return guard.score(question="?", answer="red", samples=samples, metadata=metadata)


def test_a_model_that_fails_to_load_leaves_a_recorded_verdict(check, monkeypatch):
    monkeypatch.setattr(Models, "load", fail)
    model, heard = Scripted(), []
    verdict = check(model, on_verdict=heard.append)
    assert (verdict.status, heard, model.calls) == ("unverified", [verdict], [])
    assert "MemoryError" in verdict.reason
    assert score().status == "unverified"


def test_a_when_rule_that_fails_has_the_answer_checked(check, caplog):
    verdict = check(Scripted(reply=in_turn(*GUESSES)), sampling=Sampling(when=fail))
    assert verdict.status == "flagged"
    assert "no room" in caplog.text


def test_an_on_flag_that_fails_reaches_the_caller_after_the_verdict_is_recorded():
    guard, verdicts = watched(on_flag=fail)
    with pytest.raises(MemoryError):
        (rag(guessing()) | guard).invoke(QUESTION)
    assert [verdict.status for verdict in verdicts] == ["flagged"]


def test_metadata_that_cannot_be_logged_does_not_cost_the_request(tmp_path, caplog):
    class Unprintable:
        __str__ = fail

    heard = []
    verdict = score(metadata={"it": Unprintable()}, log=tmp_path / "log", on_verdict=heard.append)
    assert (verdict.status, heard) == ("passed", [verdict])
    assert "is missing from" in caplog.text


def test_a_risk_that_is_no_number_does_not_pass():
    checker = replace(harness.checker(), rule=Rule(0.5, calibrate=lambda _: math.nan))
    assert checker.check(harness.case(), harness.resampler(Scripted())).status == "unverified"


@pytest.mark.parametrize(("limit", "status"), [(1.5, "unverified"), (1.3, "flagged")])
def test_missing_samples_do_not_put_max_entropy_out_of_reach(check, limit, status):
    model = Scripted(reply=in_turn("", "", *GUESSES))  # three samples reach 1.39 nats at most
    assert check(model, max_entropy=limit).status == status


def test_functions_that_nobody_would_await_are_refused():
    class Later:
        async def __call__(self, _): ...

    for function in (Later(), Later().__call__):
        with pytest.raises(SetupError, match="plain function"):
            scripted_guard(on_verdict=function)
        with pytest.raises(SetupError, match="plain function"):
            Sampling(when=function)


def test_the_limit_on_samples():
    assert score(["red"] * MAX_SAMPLES, temperatures=[1] * MAX_SAMPLES).status == "passed"
    verdict = score(["red"] * (MAX_SAMPLES + 1))
    assert verdict.status == "unverified"
    assert "1,000 samples" in verdict.reason
    for temperatures in ([1] * (MAX_SAMPLES + 1), repeat(1)):
        with pytest.raises(SetupError, match="1,000"):
            scripted_guard(temperatures=temperatures)


def test_a_verdicts_metadata_is_a_frozen_copy():
    given = {"user": {"id": 7}, "tags": ["a"]}
    verdict = score(metadata=given)
    given["user"]["id"], given["new"] = 8, given["tags"].append("b")
    for same in (verdict, pickle.loads(pickle.dumps(verdict)), copy.deepcopy(verdict)):
        assert json.loads(json.dumps(same.metadata)) == {"user": {"id": 7}, "tags": ["a"]}
        assert same in {verdict}
        with pytest.raises(TypeError):
            same.metadata["user"]["id"] = 9
        with pytest.raises(TypeError):
            same.metadata.update(user=None)


def test_metadata_that_holds_itself_is_still_written():
    loop = {"id": 7}
    loop["parent"] = loop
    assert score(metadata={"it": loop}).to_dict()["metadata"] == {"it": {"id": 7, "parent": "..."}}
