import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import pytest
from filelock import FileLock
from pydantic import BaseModel

from semantic_entropy_guard.files.answers import answer_rows, recorded_answer
from semantic_entropy_guard.files.row import BadRow
from semantic_entropy_guard.record import appending
from tests.support import scripted_guard

ANSWER = {"question": "How long?", "answer": "30 days", "samples": ["30 days"] * 3}
WRITER = """
import sys
from semantic_entropy_guard.record import log
from semantic_entropy_guard.verdict import Verdict

print("ready", flush=True)
sys.stdin.read()
for number in range(40):
    verdict = Verdict(status="passed", reason="", question=sys.argv[2], answer="x" * 50_000)
    log.Log(sys.argv[1]).add_verdict(verdict)
"""


def test_an_entry_holds_what_is_needed_to_score_it_again(tmp_path):
    path = tmp_path / "logs" / "verdicts.jsonl"
    verdict = scripted_guard(log=path).score(**ANSWER, evidence="30 days.", answer_logprob=-0.25)
    (row,) = answer_rows(path)
    again = recorded_answer(row)
    assert (row.fields["format_version"], again.id) == (1, verdict.id)
    assert again.case.answer.logprob == -0.25
    assert scripted_guard().checker.score(again.case, again.samples).risk == verdict.risk


def test_an_entry_keeps_its_prompt_text_and_its_unusable_samples(tmp_path):
    path = tmp_path / "verdicts.jsonl"
    entry = {"format_version": 1, "prompt_text": ["Be brief."], "temperatures": [1, 1, 1, 1]}
    path.write_text(json.dumps(ANSWER | entry))
    again = recorded_answer(next(answer_rows(path)))
    assert again.case.prompt_text == ("Be brief.",)
    assert [sample.text for sample in again.samples] == [*ANSWER["samples"], ""]


def test_a_structured_answer_is_scored_again_with_its_schema(tmp_path):
    class Ticket(BaseModel):
        state: Literal["open", "open again"]

    path, same, other = tmp_path / "log.jsonl", Ticket(state="open"), Ticket(state="open again")
    live = scripted_guard(log=path).score(question="State?", answer=same, samples=[other] * 3)
    again = recorded_answer(next(answer_rows(path)))
    assert again.case.schema == Ticket.model_json_schema()
    assert scripted_guard().checker.score(again.case, again.samples).claims == live.claims


def test_several_processes_append_whole_lines(tmp_path):
    path, pipes = tmp_path / "verdicts.jsonl", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, path, n], **pipes) for n in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:  # all start together
        writer.stdin.close()
    for writer in writers:
        writer.stdout.close()
        assert writer.wait() == 0
    assert sorted(row.fields["question"] for row in answer_rows(path)) == sorted("abc" * 40)


def test_a_torn_line_is_named_and_costs_no_other(tmp_path):
    path = tmp_path / "verdicts.jsonl"
    guard = scripted_guard(log=path)
    before, _ = guard.score(**ANSWER), guard.score(**ANSWER)
    os.truncate(path, path.stat().st_size - 40)
    after = guard.score(**ANSWER)
    first, torn, last = answer_rows(path)
    assert (first.fields["id"], last.fields["id"]) == (before.id, after.id)
    assert isinstance(torn, BadRow) and str(torn).startswith("line 2: Torn")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_does_not_cost_the_verdict(tmp_path, caplog):
    path = tmp_path / "verdicts.jsonl"
    path.symlink_to("/dev/full")
    verdict = scripted_guard(log=path).score(**ANSWER)
    assert verdict.status == "passed"
    assert verdict.id in caplog.text and "No space left" in caplog.text


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs a name for a pipe")
def test_a_log_may_be_a_pipe():
    reading, writing = os.pipe()
    verdict = scripted_guard(log=f"/dev/fd/{writing}").score(**ANSWER)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        assert json.load(pipe)["id"] == verdict.id


def test_a_lock_that_is_never_released_does_not_cost_the_verdict(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(appending, "_LOCK_SECONDS", 0.05)
    guard = scripted_guard(log=tmp_path / "log.jsonl")
    with FileLock(tmp_path / "log.jsonl.lock"), ThreadPoolExecutor(4) as threads:
        verdicts = list(threads.map(lambda _: guard.score(**ANSWER), range(4)))
    assert all(one.status == "passed" and one.id in caplog.text for one in verdicts)
    assert guard.score(**ANSWER).id in (tmp_path / "log.jsonl").read_text()


def test_an_unknown_format_is_refused(tmp_path):
    path = tmp_path / "verdicts.jsonl"
    path.write_text(json.dumps(ANSWER | {"format_version": 2}))
    with pytest.raises(ValueError, match="line 1 is in log format 2"):
        list(answer_rows(path))
