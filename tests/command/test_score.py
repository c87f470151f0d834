import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.command.harness import write_rows
from tests.support import ScriptedJudge

QUESTION = "What is the capital of Australia?"
CITIES = ["Perth", "Darwin", "Hobart", "Cairns", "Adelaide"]
SURE = {"id": "sure", "question": QUESTION, "answer": "Canberra", "samples": ["Canberra"] * 5}
GUESS = {"id": 7, "question": QUESTION, "answer": "Sydney", "samples": CITIES}


@pytest.fixture
def answers(tmp_path):
    return write_rows(tmp_path / "answers.jsonl", [SURE, GUESS])


def test_real_models_give_one_verdict_a_row_in_order(seguard, answers):
    run = seguard("score", answers, real_models=True)
    assert [(v["id"], v["status"]) for v in run.verdicts] == [("sure", "passed"), (7, "flagged")]
    assert run.status == 0
    assert "1 passed, 1 flagged" in run.err


def test_a_bad_row_is_named_and_the_others_are_scored(seguard, tmp_path):
    no_id = {name: value for name, value in GUESS.items() if name != "id"}
    run = seguard("score", write_rows(tmp_path / "a.jsonl", [SURE, SURE | {"samples": []}, no_id]))
    assert [verdict["id"] for verdict in run.verdicts] == ["sure", 3]
    assert run.status == 1
    assert "line 2: There are no samples" in run.err


def test_one_fault_in_every_row_is_told_only_a_few_times(seguard, tmp_path):
    run = seguard("score", write_rows(tmp_path / "a.jsonl", [1] * 30 + [SURE, 1]))
    assert run.err.count("must be an object") == 11
    assert "line 32" in run.err and "31 unreadable, 1 passed. 1 had no `evidence`" in run.err


def test_a_log_gives_a_verdict_for_every_entry_and_no_pass_for_what_was_unverified(
    seguard, tmp_path
):
    step = {"agent_step": 1, "tools": ["refund"]}
    entries = [
        {"status": "passed", "format_version": 1.0},
        {"status": "declined", "samples": []},
        {"status": "skipped", "samples": []},
        {"status": "unverified", "reason": "A cache gave the samples."},
        {"status": "passed", "metadata": step},
        {"status": "flagged", "metadata": step | {"tools": []}, "samples": []},
        {"status": "passed", "metadata": step | {"tools": []}},
    ]
    log = write_rows(tmp_path / "a.jsonl", [SURE | {"format_version": 1} | one for one in entries])
    run = seguard("score", log)
    expected = ["passed", "declined", "skipped", *["unverified"] * 3, "passed"]
    assert (run.status, [verdict["status"] for verdict in run.verdicts]) == (0, expected)
    assert run.verdicts[3]["reason"] == "A cache gave the samples."


def test_the_version_is_the_installed_one(seguard):
    assert seguard("--version").out.strip() == version("semantic-entropy-guard")


def test_options_reach_the_guard(seguard, answers):
    assert seguard("score", answers, "--max-risk", 1).verdicts[1]["status"] == "passed"
    assert "limit is 0.3" in seguard("score", answers, "--max-entropy", 0.3).verdicts[1]["reason"]
    assert seguard("score", answers, "--max-samples", 3).verdicts[1]["samples"] == CITIES[:3]
    assert seguard("score", answers, "--temperatures", "1,1").verdicts[1]["samples"] == CITIES[:2]


def test_no_embedder_prunes_no_pairs(seguard, answers):
    run = seguard("score", answers, "--embedder", "none", real_models=True)
    assert run.verdicts[1]["usage"]["pruned_pairs"] == 0 < run.verdicts[1]["usage"]["nli_pairs"]


def test_log_probabilities_without_counts_are_used_only_when_declared(seguard, tmp_path):
    path = write_rows(tmp_path / "a.jsonl", [SURE | {"answer_logprob": -3}])
    unsaid, said = seguard("score", path), seguard("score", path, "--mean-logprobs")
    assert (unsaid.verdicts[0]["answer_logprob"], said.verdicts[0]["answer_logprob"]) == (None, -3)
    assert "--mean-logprobs" in unsaid.err and "--mean-logprobs" not in said.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["score", "missing.jsonl"], "missing.jsonl: No such file"),
        (["score", "empty.jsonl"], "has no rows"),
        (["score", "."], "directory"),
        (["score", "answers.jsonl", "--max-risk", "5"], "max_risk must be a number from 0 to 1"),
        (["score", "answers.jsonl", "--max-samples", "-1"], "--max-samples"),
        (["score", "answers.jsonl", "--temperatures", "hot"], "--temperatures"),
        (["score", "answers.jsonl", "--calibration", "answers.jsonl"], "read the calibration"),
        (["score", "answers.jsonl", "--nli", "./no-model"], "no-model"),
        (["score", "answers.jsonl", "--nli", "sentence-transformers/all-MiniLM-L6-v2"], "NLI"),
        (["ask", "Why?", "--model", "./no-model"], "no-model"),
        (["ask", " ", "--model", "any"], "question is empty"),
        (["ask", "Why?"], "--model"),
        (["scroe"], "No such command"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(seguard, answers, monkeypatch, arguments, cause):
    monkeypatch.chdir(answers.parent)
    answers.with_name("empty.jsonl").touch()
    run = seguard(*arguments, real_models=True)
    # Here transformers was imported before the command could turn its bar off.
    (line,) = [text for text in run.err.splitlines() if text and "Loading weights" not in text]
    assert (run.status, run.out) == (2, "")
    assert cause in line


def test_a_failing_judge_leaves_the_row_unverified_with_no_traceback(seguard, answers, monkeypatch):
    monkeypatch.setattr(ScriptedJudge, "judge", lambda *_: 1 / 0)
    run = seguard("score", answers)
    assert run.verdicts[1]["status"] == "unverified"
    assert "ZeroDivisionError" in run.err and "Traceback" not in run.err


def test_terminal_markup_stays_text(seguard, tmp_path):
    text = "\x1b[2J\x9b[/bold]\u202e"
    run = seguard("score", write_rows(tmp_path / f"{text[:4]}.jsonl", [SURE | {"answer": text}, 1]))
    assert run.verdicts[0]["answer"] == text
    assert (run.out + run.err).replace("\n", "").isprintable()


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from semantic_entropy_guard.cli import main; main(['--help']); "
        "heavy = {'numpy', 'torch', 'scipy', 'pydantic', 'langchain_core', 'transformers'}; "
        "sys.exit(sorted(heavy & set(sys.modules)) or 0)"
    )
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert all(command in run.stdout for command in ("demo", "ask", "score", "calibrate"))


def test_score_imports_no_framework(answers):
    script = (
        "import sys; from semantic_entropy_guard import cli; "
        "from semantic_entropy_guard.checking import settings; "
        "from tests.support import ScriptedJudge; models = settings.Models; "
        "settings.Models = lambda *_: models(ScriptedJudge(), None); "
        "sys.exit(cli.main() or 'langchain_core' in sys.modules)"
    )
    run = subprocess.run([sys.executable, "-c", script, "score", answers], capture_output=True)
    assert (run.returncode, len(run.stdout.splitlines())) == (0, 2)
