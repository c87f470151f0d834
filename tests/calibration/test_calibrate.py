import json
from pathlib import Path

import pytest
from langchain_core.language_models import FakeListChatModel

from semantic_entropy_guard import Calibration, NotEnoughData, Sampling, SetupError, calibrate
from semantic_entropy_guard.calibration.replay import replay
from semantic_entropy_guard.files.answers import answer_rows, recorded_answer
from semantic_entropy_guard.sampling import policy
from semantic_entropy_guard.scoring.scorer import Scoring
from tests.command.harness import write_rows
from tests.support import ScriptedJudge, scripted_guard

FIXTURES = Path(__file__).parent / "fixtures"
QUESTION = "Which city is the capital?"
CITIES = "Perth Darwin Hobart Cairns Adelaide Albany Broome Mackay Orange Geelong".split()  # noqa: SIM905
SURE = {"question": QUESTION, "answer": "Canberra", "samples": ["Canberra"] * 10}
GUESS = {"question": QUESTION, "answer": "Sydney", "samples": CITIES}


def rows(right=40, wrong=20):
    both = [SURE | {"correct": True}] * right + [GUESS | {"correct": False}] * wrong
    return [row | {"id": f"row-{number}"} for number, row in enumerate(both)]


def fit(answers, **settings):
    defaults = {"max_error": 0.1, "nli": ScriptedJudge(), "embedder": None}
    return calibrate(answers, **defaults | settings)


@pytest.fixture(scope="module")
def calibration():
    return fit(rows())


def test_a_saved_calibration_sets_the_guards_risk_and_threshold(calibration, tmp_path):
    calibration.save(tmp_path / "new" / "calibration.json")
    guard = scripted_guard(calibration=tmp_path / "new" / "calibration.json")
    sure, guess = guard.score(**SURE), guard.score(**GUESS)
    assert (sure.status, guess.status) == ("passed", "flagged")
    assert sure.risk == calibration.max_risk == calibration.to_probability(calibration.threshold)
    assert len(sure.samples) == calibration.report.mean_samples == 3
    assert (calibration.report.auroc, calibration.report.chosen.error) == (1, 0)
    assert [point.coverage for point in calibration.report.risk_coverage] == [40 / 60, 1]


def test_calibration_leaves_the_sampling_policy_alone(calibration):
    assert scripted_guard(calibration=calibration).checker.policy == scripted_guard().checker.policy


def test_samples_past_the_policys_stop_change_nothing(calibration):
    late_dissent = [row | {"samples": row["samples"][:3] + CITIES[3:]} for row in rows()]
    assert fit(late_dissent) == calibration


def test_answers_short_of_samples_count_at_their_worst():
    five = {"temperatures": [1] * 5}
    short = [row | {"samples": row["samples"][:4]} for row in rows()]
    assert fit(rows(), **five).report.short_of_samples == 0
    for answers in (rows()[:40] + short[40:], short[:40] + rows()[40:]):
        with pytest.raises(NotEnoughData, match=r"fewer samples.*max_calls=4"):
            fit(answers, **five)
    assert fit(rows()[:41] + short[41:42], max_error=0.2, **five).report.short_of_samples == 1


def test_rows_that_cannot_count_are_left_out_and_counted(caplog):
    extra = [SURE, SURE | {"correct": "maybe"}, SURE | {"answer": "I don't know.", "correct": 0}]
    report = fit(rows() + extra + rows()[:2]).report
    assert (report.answers, report.wrong) == (60, 20)
    assert report.left_out == {"unlabelled": 1, "unreadable": 1, "declined": 1, "repeated": 2}
    assert "line 62" in caplog.text


def test_verdicts_calibrate_like_their_log(calibration):
    guard = scripted_guard(calibration=calibration)
    verdicts = [guard.score(**row) for row in [SURE] * 40 + [GUESS] * 20]
    found = fit(verdicts, labels={one.id: not one.withheld for one in verdicts} | {"lost": True})
    assert found.threshold == calibration.threshold
    assert found.report.left_out == {"labels of no answer": 1}


def test_a_label_that_could_be_anothers_stops_the_run():
    labels = {row["id"]: row["correct"] for row in rows()}
    with pytest.raises(ValueError, match="line 61: 'row-0' is also another answer's id"):
        fit([*rows(), GUESS | {"id": "row-0"}], labels=labels)
    with pytest.raises(ValueError, match="line 61: 'row-0' is labelled both"):
        fit([*rows(), rows()[0] | {"correct": False}])


def test_too_little_data_is_refused_before_any_scoring():
    judge = ScriptedJudge()
    with pytest.raises(NotEnoughData, match="at least 22 labelled"):
        fit(rows(5, 5), nli=judge)
    assert not judge.pairs


def test_the_guards_own_log_gives_the_same_threshold(calibration, tmp_path, caplog):
    log = tmp_path / "verdicts.jsonl"
    guard = scripted_guard(log=log, calibration=calibration)
    labels = {guard.score(**SURE).id: True for _ in range(40)}
    with log.open("a") as file:
        file.write('{"format_version": 1, "id": "to')
    labels |= {guard.score(**GUESS).id: False for _ in range(20)}
    from_log = fit(log, labels=labels)
    assert (from_log.threshold, from_log.max_risk) == (calibration.threshold, calibration.max_risk)
    assert "line 41: Torn" in caplog.text


class Drawn(FakeListChatModel):
    """Answers Canberra, and takes its samples from one pile that its copies share."""

    temperature: float = 0

    def _call(self, *args, **kwargs):
        return self.responses.pop(0) if self.temperature else "Canberra"


@pytest.mark.parametrize("pile", [["Canberra"] * 10, ["Canberra", "Perth"] * 5, CITIES])
def test_replaying_a_live_check_from_the_log_gives_its_risk(tmp_path, pile):
    guard = scripted_guard(log=tmp_path / "verdicts.jsonl")
    live = guard.wrap(Drawn(responses=list(pile)), include_verdict=True).invoke(QUESTION).verdict
    (row,) = answer_rows(tmp_path / "verdicts.jsonl")
    again, short = replay(scripted_guard().checker, recorded_answer(row))
    assert live.risk is not None
    assert (again.risk, again.samples, short) == (live.risk, live.samples, False)


class OtherJudge(ScriptedJudge):
    pass


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nli": OtherJudge()}, "nli='ScriptedJudge', not 'OtherJudge'"),
        ({"embedder": "another"}, "embedder=None, not 'another'"),
        ({"sampling": Sampling(max_calls=4)}, "max_calls=4"),
        ({"temperatures": [1, 1]}, "sampling policy"),
        ({"max_risk": 0.5}, "leave out max_risk"),
        ({"max_entropy": 0}, "leave out max_risk"),
        ({"calibration": {}}, "a path or a Calibration"),
    ],
)
def test_another_guard_refuses_it(calibration, settings, cause):
    with pytest.raises(SetupError, match=cause):
        scripted_guard(**{"calibration": calibration} | settings)


@pytest.mark.parametrize(
    ("owner", "name", "value", "cause"),
    [(Scoring, "fingerprint", "refitted", "risk model"), (policy, "ROUNDS", (2, 9), "policy")],
)
def test_a_release_that_scores_otherwise_refuses_it(
    calibration, monkeypatch, owner, name, value, cause
):
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(SetupError, match=cause):
        scripted_guard(calibration=calibration)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "format 2"),
        ({"notes": " " * 1_000_000}, "over 1,000,000 bytes"),
        ({"format_version": "1", "threshold": 7}, "threshold"),
        ({"to_probability": {"slope": -1, "intercept": 0}}, "slope"),
    ],
)
def test_a_file_of_another_format_or_with_bad_values_is_refused(tmp_path, change, cause):
    content = json.loads((FIXTURES / "calibration-format-1.json").read_text()) | change
    with pytest.raises(SetupError, match=cause):
        Calibration.load(write_rows(tmp_path / "calibration.json", [content]))


def test_format_1_files_keep_opening():
    stored = Calibration.load(FIXTURES / "calibration-format-1.json")
    assert (stored.max_error, stored.report.answers) == (0.5, 6)
    assert stored.max_risk == pytest.approx(stored.report.chosen.max_risk)
    labels = FIXTURES / "labels.csv"
    report = fit(
        FIXTURES / "log-format-1.jsonl", labels=labels, max_error=0.5, confidence=0.5
    ).report
    assert (report.answers, report.wrong, report.left_out) == (6, 2, {"declined": 1})


def test_the_command_calibrates_real_models_for_score(seguard, tmp_path):
    answers, out = write_rows(tmp_path / "a.jsonl", rows(14, 6)), tmp_path / "calibration.json"
    run = seguard("calibrate", answers, "--max-error", 0.3, "--out", out, real_models=True)
    assert run.status == 0
    assert all(word in run.out for word in ("AUROC", "Calibration error", "Coverage"))
    scored = seguard("score", answers, "--calibration", out, real_models=True)
    assert [v["status"] for v in scored.verdicts] == ["passed"] * 14 + ["flagged"] * 6


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--max-error", "0.001", "--strict"], "needs at least 2302"),
        (["--max-withheld", "0.1"], "either --max-error or"),
        (["--max-error", "10"], "max_error must be"),
        (["--out", "a.jsonl"], "would overwrite"),
        (["--labels", "both.csv"], "line 3: 'row-0' is labelled both"),
        (["--labels", "others.csv"], "60 unlabelled"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(seguard, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_rows(tmp_path / "a.jsonl", rows())
    Path("both.csv").write_text("ID;Correct\nrow-0;TRUE\nrow-0;no\n")
    Path("others.csv").write_text("id,correct\nelsewhere,1\n")
    run = seguard("calibrate", "a.jsonl", "--max-error", 0.1, "--out", "c.json", *arguments)
    (line,) = run.err.splitlines()
    assert cause in line
    assert run.status == 2 and not Path("c.json").exists()
