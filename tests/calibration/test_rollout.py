"""From an export to a gate: `evaluate`, labels, and `calibrate` on answers without samples."""

import json
import random

import numpy as np
import pytest

from semantic_entropy_guard import Calibration, NotEnoughData, Sampling, SetupError, calibrate
from semantic_entropy_guard.calibration.quality import auroc
from semantic_entropy_guard.calibration.threshold import most_withheld
from semantic_entropy_guard.verifier.choice import VerifierChoice
from tests.command.harness import write_rows
from tests.support import ScriptedJudge, ScriptedVerifier, scripted_guard

FILLER = "The parcel leaves our northern warehouse on a weekday and reaches most towns by van"
SENTENCES = [f"{FILLER} in {colour} boxes." for colour in ("red", "blue", "grey", "pink", "green")]


def doubt_in(claim):
    """An answer says how much the verifier is to doubt it."""
    return int(claim.split()[-2]) / 1000 if claim.endswith("hours.") else 0.06


VERIFIER = ScriptedVerifier(doubt_in)
MODELS = {"nli": ScriptedJudge(), "embedder": None, "verifier": VERIFIER}


def row(number, doubt, correct, more=0):
    answer = " ".join([*SENTENCES[:more], f"{FILLER} in {round(1000 * doubt)} hours."])
    asked = {"id": f"r{number}", "user_input": f"When does parcel {number} come?"}
    return asked | {"response": answer, "retrieved_contexts": [FILLER], "correct": correct}


def planted():
    """2 of 20 right answers are above a risk of 0.5, and 6 of 10 wrong ones."""
    right = [0.1 + n / 100 for n in range(18)] + [0.6, 0.9]
    wrong = [0.07, 0.3, 0.35, 0.4] + [0.7 + n / 100 for n in range(6)]
    return [row(n, doubt, n < 20) for n, doubt in enumerate(right + wrong)]


@pytest.fixture(autouse=True)
def scripted_verifier(monkeypatch):
    monkeypatch.setattr(VerifierChoice, "load", lambda *_: VERIFIER)


@pytest.fixture
def export(tmp_path):
    return write_rows(tmp_path / "export.jsonl", planted())


def test_evaluate_gives_the_rates_their_intervals_and_the_worst_misses(seguard, export):
    found = json.loads(seguard("evaluate", export, "--json").out)
    withheld, caught = found["right_withheld"], found["wrong_caught"]
    assert (withheld["count"], withheld["total"], caught["value"]) == (2, 20, 0.6)
    assert (withheld["low"], withheld["high"]) == pytest.approx((0.01235, 0.31698), abs=1e-5)
    assert [one["id"] for one in found["worst_delivered"]] == ["r20", "r21", "r22", "r23"]
    assert [one["id"] for one in found["worst_withheld"]] == ["r19", "r18"]
    points = [(one["right_withheld"], one["wrong_caught"]) for one in found["trade_off"]]
    assert points[:3] == [(0, 0), (0.05, 0.6), (0.1, 0.9)]


@pytest.mark.parametrize(
    ("options", "status", "said"),
    [
        ([], 0, "2 of 20: 10.0% (95% interval 1.2% to 31.7%)"),
        (["--max-withheld", 0.1, "--min-caught", 0.6], 0, "Gate passed."),
        (["--max-withheld", 0.09], 1, "10.0% of right answers are withheld, over 9%"),
        (["--min-caught", 0.61], 1, "60.0% of wrong answers are caught, under 61%"),
        (["--min-caught", 0.9, "--max-risk", 0.28], 0, "Gate passed."),
        (["--min-caught", 60], 2, "from 0 to 1"),
    ],
)
def test_the_gate(seguard, export, options, status, said):
    run = seguard("evaluate", export, *options)
    assert run.status == status and said in run.out + run.err


@pytest.mark.parametrize(
    ("rows", "status", "said"),
    [
        (planted()[:20], 2, "No answer is labelled wrong"),
        ([one | {"correct": None} for one in planted()], 2, "30 unlabelled"),
        ([one | {"retrieved_contexts": []} for one in planted()], 2, "No answer could be checked"),
        ([*planted(), row(99, 0.1, "maybe")], 1, "1 of the rows could not be read"),
    ],
)
def test_a_gate_never_passes_for_lack_of_data(seguard, tmp_path, rows, status, said):
    run = seguard("evaluate", write_rows(tmp_path / "a.jsonl", rows), "--min-caught", 0.1)
    assert run.status == status and said in run.out + run.err


def test_answers_without_a_risk_count_as_the_user_gets_them(seguard, tmp_path):
    unchecked = row(40, 0.1, True) | {"retrieved_contexts": []}
    refusal = row(41, 0.1, False) | {"response": "I don't know."}
    path = write_rows(tmp_path / "a.jsonl", [*planted(), unchecked, refusal])
    found = json.loads(seguard("evaluate", path, "--json").out)
    assert (found["right_withheld"]["count"], found["wrong_caught"]["total"]) == (3, 11)
    assert found["wrong_caught"]["count"] == 6


def test_evaluate_writes_a_page_and_keeps_text_from_the_terminal(seguard, tmp_path):
    markup = "[red]<img src=x>\x1b[2J?"
    path = write_rows(tmp_path / "a.jsonl", [one | {"user_input": markup} for one in planted()])
    run = seguard("evaluate", path, "--out", tmp_path / "page.html")
    assert "[red]<img" in run.out and "\x1b" not in run.out
    page = (tmp_path / "page.html").read_text()
    assert "2 of 20; 95% interval 1% to 32%" in page and "<img" not in page


@pytest.mark.parametrize("header", ["Request ID", "id"])
def test_labels_join_on_the_teams_request_id_and_its_last_answer(seguard, tmp_path, header):
    guard = scripted_guard(log=tmp_path / "log.jsonl")
    for request, doubt in (("a", 0.9), ("a", 0.1), ("b", 0.8), ("c", 0.8)):
        answer = row(0, doubt, None)["response"]
        guard.score(question="?", answer=answer, evidence=FILLER, metadata={"request_id": request})
    (labels := tmp_path / "labels.csv").write_text(f"{header},correct\na,yes\nb,no\nz,no\n")
    found = json.loads(
        seguard("evaluate", tmp_path / "log.jsonl", "--labels", labels, "--json").out
    )
    assert (found["right_withheld"]["value"], found["wrong_caught"]["value"]) == (0, 1)
    causes = ["earlier steps of a request", "unlabelled", "labels of no answer"]
    assert found["left_out"] == dict.fromkeys(causes, 1)


def test_rows_without_ids_join_by_the_line_that_score_gave_them(seguard, tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [one | {"id": None} for one in planted()])
    labels = [{"id": v["id"], "correct": v["risk"] < 0.5} for v in seguard("score", path).verdicts]
    limits = ("--max-withheld", 0, "--min-caught", 1)
    run = seguard("evaluate", path, "--labels", write_rows(tmp_path / "l.jsonl", labels), *limits)
    assert run.status == 0


def test_too_few_rows_give_the_best_threshold_and_no_promise(seguard, export, tmp_path):
    out = tmp_path / "calibration.json"
    run = seguard("calibrate", export, "--max-error", 0.06, "--out", out)
    assert run.status == 0 and "No guarantee" in run.out and "Promise" not in run.out
    stored = Calibration.load(out)
    assert "needs at least 38" in stored.caveat and stored.threshold == pytest.approx(0.27)
    run = seguard("evaluate", export, "--calibration", out, "--min-caught", 0.9)
    assert run.status == 0 and "fitted on 30 of these answers" in run.out
    with pytest.raises(NotEnoughData, match="at least 38"):
        calibrate(planted(), max_error=0.06, **MODELS)
    with pytest.raises(NotEnoughData, match="at least 10"):
        calibrate(planted()[:9], max_withheld=0.1, **MODELS)


def test_a_calibration_without_samples_is_for_a_guard_that_draws_none():
    calibration = calibrate(planted(), max_withheld=0.2, **MODELS)
    assert calibration.report.right_withheld.count == most_withheld(20, 0.2, 0.9) == 1
    checker = scripted_guard(calibration=calibration, verifier=VERIFIER).checker
    assert checker.policy.next_round(0, None) == ()
    with pytest.raises(SetupError, match="max_calls=0"):
        scripted_guard(calibration=calibration, verifier=VERIFIER, sampling=Sampling(min_calls=3))
    assert "too few" in calibrate(planted(), max_withheld=0.05, **MODELS).caveat


def test_max_withheld_holds_on_new_answers_as_often_as_stated():
    risks = np.sort(np.random.default_rng(0).random((2000, 100)))
    withheld = 1 - risks[:, -1 - most_withheld(100, 0.1, 0.9)]
    assert 0.9 <= np.mean(withheld <= 0.1) < 0.97


def traffic(seed, count, *, long_is_wrong):
    chance, rows = random.Random(seed), []
    for number in range(count):
        correct = chance.random() < 0.6
        is_long = correct != (chance.random() < 0.9) if long_is_wrong else False
        doubt = chance.uniform(0.1, 0.7) + 0.15 * (not correct)
        rows.append(row(number, doubt, correct, more=chance.randint(0, 1) + 3 * is_long))
    return rows


def test_a_signal_that_matters_here_is_learnt_and_ranks_new_answers_better(tmp_path):
    calibration = calibrate(traffic(0, 100, long_is_wrong=True), max_withheld=0.2, **MODELS)
    calibration.save(tmp_path / "calibration.json")
    new, scores = traffic(1, 100, long_is_wrong=True), []
    for settings in ({}, {"calibration": tmp_path / "calibration.json"}):
        guard = scripted_guard(verifier=VERIFIER, **settings)
        risks = [guard.score(question="?", answer=r["response"], evidence=FILLER).risk for r in new]
        scores.append(auroc(np.array(risks), np.array([not one["correct"] for one in new])))
    assert scores[0] < 0.8 < 0.88 < scores[1]
    assert calibration.report.shipped_auroc < 0.8


def test_signals_that_tell_nothing_leave_the_shipped_order():
    rows = traffic(0, 100, long_is_wrong=False)
    assert calibrate(rows, max_withheld=0.2, **MODELS).adaptation is None
