"""Settings from a file and the environment, and preparing the models."""

import pytest

from semantic_entropy_guard import Log, Sampling, SetupError, load_settings
from tests.command.harness import write_rows
from tests.support import ScriptedJudge, ScriptedVerifier, scripted_guard


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("SEGUARD_SETTINGS", str(tmp_path / "seguard.toml"))
    return tmp_path / "seguard.toml"


def test_variables_override_the_file_and_paths_are_beside_it(file, monkeypatch):
    file.write_text('calibration = "c.json"\nlog = "log.jsonl"\nmax_calls = 3\nembedder = "none"')
    assert load_settings()["calibration"] == file.with_name("c.json")
    variables = {"MAX_RISK": "0.3", "LOG_TEXT": "false", "TEMPERATURES": "0.5, 1", "TOKEN": "t"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SEGUARD_{name}", value)
    assert load_settings() == {
        "max_risk": 0.3,
        "log": Log(file.with_name("log.jsonl"), text=False),
        "sampling": Sampling(max_calls=3),
        "temperatures": [0.5, 1],
        "embedder": None,
    }


@pytest.mark.parametrize(
    ("text", "variables", "cause"),
    [
        (None, {}, "seguard.toml: No such file"),
        ("max_risk = ", {}, "seguard.toml: Invalid value"),
        ("maxrisk = 0.3", {}, "no setting 'maxrisk'; use max_risk"),
        ("", {"SEGUARD_MAX_RISKS": "0.3"}, "SEGUARD_MAX_RISKS.*use max_risk"),
        ("", {"SEGUARD_MAX_CALLS": "few"}, "SEGUARD_MAX_CALLS.*integer"),
    ],
)
def test_a_bad_setting_is_named(file, monkeypatch, text, variables, cause):
    if text is not None:
        file.write_text(text)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=cause):
        load_settings()


def test_a_command_takes_the_settings_under_its_options(seguard, file, tmp_path):
    file.write_text('max_risk = 0\nlog = "log.jsonl"\non_flag = "raise"')
    row = {"question": "Where?", "answer": "Oslo", "samples": ["Oslo"] * 3}
    answers = write_rows(tmp_path / "a.jsonl", [row])
    assert seguard("score", answers).verdicts[0]["status"] == "flagged"
    assert seguard("score", answers, "--max-entropy", 1).verdicts[0]["status"] == "passed"
    assert not file.with_name("log.jsonl").exists()


def test_warming_up_runs_every_model_and_records_nothing(tmp_path):
    judge, claims, embedded = ScriptedJudge(), [], []

    class Embedder:
        def embed(self, texts):
            embedded.extend(texts)
            return [[1.0, 0.0]] * len(texts)

    verifier = ScriptedVerifier(lambda claim: claims.append(claim) or 0.1)
    scripted_guard(
        nli=judge, embedder=Embedder(), verifier=verifier, log=tmp_path / "log"
    ).warm_up()
    assert judge.pairs and claims and embedded and not list(tmp_path.iterdir())


def test_a_model_that_fails_stops_the_preparation(seguard, monkeypatch):
    assert seguard("prepare").status == 0
    monkeypatch.setattr(ScriptedJudge, "judge", lambda *_: 1 / 0)
    run = seguard("prepare")
    assert run.status == 2 and "ZeroDivisionError" in run.err
