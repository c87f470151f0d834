"""Samples are drawn only where the evidence leaves the verdict open."""

import asyncio
import json

import pytest

from semantic_entropy_guard import Sampling, SetupError
from semantic_entropy_guard.calibration.replay import replay
from semantic_entropy_guard.files.answers import answer_rows, recorded_answer
from tests.langchain_chains.parts import POLICY, QUESTION, SURE, rag, saying
from tests.support import ScriptedVerifier, scripted_guard

LONG = "The refund window is 30 days, and it starts on the day when your parcel is delivered."


def guard_with(doubt, **sampling):
    return scripted_guard(verifier=ScriptedVerifier(doubt), sampling=Sampling(**sampling))


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("answer", "doubt", "sampling", "status", "samples"),
    [
        (LONG, 0.02, {}, "passed", 0),
        (LONG, 0.98, {}, "flagged", 0),
        (LONG, 0.4, {}, "passed", 3),
        (SURE, 0.02, {}, "passed", 3),
        (LONG, 0.02, {"min_calls": 3}, "passed", 3),
        (LONG, 0.98, {"min_calls": 5}, "flagged", 5),
        (LONG, 0.4, {"max_calls": 0}, "passed", 0),
        (SURE, 0.02, {"max_calls": 0}, "passed", 0),
        (SURE, 0.98, {"max_calls": 0}, "flagged", 0),
    ],
)
def test_what_an_answer_with_evidence_costs(answer, doubt, sampling, status, samples, is_async):
    llm = saying(answer)
    safe = guard_with(doubt, **sampling).wrap(rag(llm), llm=llm, include_verdict=True)
    verdict = (asyncio.run(safe.ainvoke(QUESTION)) if is_async else safe.invoke(QUESTION)).verdict
    assert (verdict.status, len(verdict.samples), len(llm.calls)) == (status, samples, samples + 1)
    assert (verdict.entropy is None) == (not samples)


def test_a_pasted_document_starts_no_samples_early():
    llm, document = saying(LONG), f"{LONG} Refunds are paid to the same card within five days."
    safe = guard_with(0.02).wrap(llm, include_verdict=True)
    assert safe.invoke(f"{document}\n\n{QUESTION}").verdict.status == "passed"
    assert len(llm.calls) == 1


@pytest.mark.parametrize(
    ("sampling", "status", "calls"), [({}, "passed", 4), ({"max_calls": 0}, "unverified", 1)]
)
def test_a_long_answer_without_evidence_needs_samples(sampling, status, calls):
    llm = saying(LONG)
    verdict = guard_with(0.02, **sampling).wrap(llm, include_verdict=True).invoke(QUESTION).verdict
    assert (verdict.status, len(llm.calls)) == (status, calls)


def test_score_needs_samples_or_evidence():
    row = {"question": QUESTION, "answer": SURE}
    assert guard_with(0.02).score(**row, evidence=POLICY).status == "passed"
    assert guard_with(0.98).score(**row, evidence=POLICY).status == "flagged"
    assert guard_with(0.02).score(**row).status == "unverified"
    assert guard_with(0.02).score(**row, evidence=POLICY, samples=[""]).status == "unverified"
    assert scripted_guard(max_entropy=0.3).score(**row, evidence=POLICY).status == "unverified"


@pytest.mark.parametrize(("days", "withheld"), [(30, False), (90, True)])
def test_fields_are_scored_without_samples(days, withheld):
    verdict = scripted_guard().score(question=QUESTION, answer={"days": days}, evidence=POLICY)
    assert verdict.withheld == withheld


@pytest.mark.parametrize(
    ("doubt", "recorded", "read", "is_short"),
    [(0.02, 0, 0, False), (0.02, 6, 0, False), (0.4, 6, 3, False), (0.4, 0, 0, True)],
)
def test_a_replay_reads_what_the_guard_would_draw(tmp_path, doubt, recorded, read, is_short):
    row = {"question": QUESTION, "answer": LONG, "evidence": [POLICY]}
    path = tmp_path / "answers.jsonl"
    path.write_text(json.dumps(row | ({"samples": [LONG] * recorded} if recorded else {})))
    verdict, short = replay(guard_with(doubt).checker, recorded_answer(next(answer_rows(path))))
    assert (verdict.status, len(verdict.samples), short) == ("passed", read, is_short)


@pytest.mark.parametrize(
    ("sampling", "settings"),
    [
        ({"min_calls": 4, "max_calls": 3}, {}),
        ({"min_calls": -1}, {}),
        ({"min_calls": 3}, {"temperatures": [1, 1]}),
        ({"max_calls": 0}, {"max_entropy": 0.3}),
    ],
)
def test_limits_that_conflict_are_refused(sampling, settings):
    with pytest.raises(SetupError, match="_calls"):
        scripted_guard(sampling=Sampling(**sampling), **settings)
