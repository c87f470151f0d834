"""`seguard score`: batching, streaming, resuming and Parquet."""

import json
import os
import queue
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import count
from pathlib import Path

import pyarrow as pa
import pytest
from filelock import FileLock
from pyarrow import parquet

from semantic_entropy_guard.files.answers import recorded_answer
from semantic_entropy_guard.files.row import Row
from semantic_entropy_guard.nli import connection
from semantic_entropy_guard.nli.batching import Batcher
from semantic_entropy_guard.offline.job import Job
from tests.command.harness import write_rows
from tests.serving.parts import (
    GUESS,
    LONG,
    Gate,
    Judge,
    command,
    hosting,
    numbered_rows,
    until,
)
from tests.serving.stand_in_tei import Tei

ROWS = numbered_rows(6)


@pytest.fixture
def answers(tmp_path):
    return write_rows(tmp_path / "answers.jsonl", ROWS)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "new" / "verdicts.jsonl"


def ids(path):
    return [json.loads(line)["id"] for line in path.read_bytes().splitlines() if line]


def recorded(number, **fields):
    return recorded_answer(Row(number, GUESS | fields))


def test_rows_share_batches_and_come_out_in_order(tmp_path):
    scripted, gate = Judge(), Gate(tmp_path)

    class Batching:
        judge = Batcher(scripted.judge, size=128)

    job = Job(Path(), {"nli": Batching(), "embedder": None})
    rows = [recorded(number, question=f"{gate.text} {number}?") for number in range(8)]
    with ThreadPoolExecutor() as pool:
        scored = pool.submit(list, job.scored(rows))
        gate.reached()
        until(lambda: len(Batching.judge._waiting) + scripted.batches[0] // 5 >= 8)
        gate.open()
    assert [json.loads(one.line)["id"] for one in scored.result()] == list(range(8))
    assert max(scripted.batches) >= 4 * 5  # eight rows of five pairs went in two batches


def test_input_is_read_only_a_little_ahead_and_never_waited_for():
    job, numbers = Job(Path(), {"nli": Judge(), "embedder": None}), count()
    endless = job.scored(map(recorded, numbers))
    assert [next(endless).status for _ in range(3)] == ["flagged"] * 3
    endless.close()
    assert next(numbers) < 100

    numbers, long = count(), {"evidence": ["word " * 700_000], "answer": "I don't know."}
    endless = job.scored(recorded(number, **long) for number in numbers)
    assert [next(endless).status for _ in range(3)] == ["declined"] * 3
    endless.close()
    assert next(numbers) < 6

    pipe = queue.Queue()
    slow = job.scored(iter(lambda: pipe.get(timeout=LONG), None))
    pipe.put(recorded(1))
    assert next(slow).status == "flagged"
    pipe.put(None)
    assert not list(slow)


def test_a_killed_run_is_continued_with_no_row_lost_or_doubled(tmp_path, out):
    gate, rows, log = Gate(tmp_path), numbered_rows(120), tmp_path / "log"
    rows[70]["question"] = gate.text + rows[70]["question"]
    answers = write_rows(tmp_path / "answers.jsonl", [*rows[:5], "unreadable", *rows[5:]])
    with command("score", answers, "--out", out, log=log):
        gate.reached()
        until(lambda: out.read_bytes().count(b"\n") > 20)
    before = out.read_bytes()
    gate.open()
    with command("score", answers, "--out", out, log=log) as again:
        assert again.wait(LONG) == 1
    assert ids(out) == list(range(120))
    assert out.read_bytes().startswith(before[: before.rindex(b"\n")])
    assert "from an earlier run: 40 passed, 80 flagged, 1 unreadable" in log.read_text()


@pytest.mark.parametrize("torn", [0, 1, 5, 20, 200, -1])
def test_a_line_torn_anywhere_is_written_again(seguard, answers, out, torn):
    assert seguard("score", answers, "--out", out).out == ""
    lines = out.read_bytes().splitlines(keepends=True)
    out.write_bytes(b"".join(lines[:3]) + b"\n" + lines[3][:torn])
    assert "3 of them from an earlier run" in seguard("score", answers, "--out", out).err
    assert ids(out) == list(range(6))


def test_rows_with_one_id_are_all_kept_and_new_ones_are_added(seguard, answers, out):
    for rows in (2, 2, 5):
        assert seguard("score", write_rows(answers, [ROWS[1]] * rows), "--out", out).status == 0
        assert ids(out) == [1] * rows


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (ROWS, ["--max-risk", 0.9], "other models or settings"),
        (ROWS, ["--max-samples", 3], "other models or settings"),
        ([ROWS[0], ROWS[1] | {"samples": ["Oslo"]}, *ROWS[2:]], [], "from line 2"),
        (ROWS[:4], [], "more verdicts"),
    ],
)
def test_another_jobs_verdicts_are_left_alone(seguard, answers, out, rows, options, cause):
    seguard("score", answers, "--out", out)
    out.write_bytes(before := out.read_bytes() + b'{"res')
    run = seguard("score", write_rows(answers, rows), "--out", out, *options)
    assert (run.status, out.read_bytes()) == (2, before)
    assert cause in run.err


@pytest.mark.parametrize("content", ["notes", "notes\n", '{"id": 1}\n', '{"id": 1}'])
def test_a_file_of_something_else_is_left_alone(seguard, answers, tmp_path, content):
    (other := tmp_path / "other.jsonl").write_text(content)
    run = seguard("score", answers, "--out", other)
    assert (run.status, other.read_text()) == (2, content)
    assert "line 1 that --out did not write" in run.err


def test_an_output_that_cannot_work_is_refused(seguard, answers, tmp_path):
    assert "overwrite the input" in seguard("score", answers, "--out", answers).err
    assert "writes JSON Lines" in seguard("score", answers, "--out", tmp_path / "a.parquet").err
    assert "ordinary file" in seguard("score", answers, "--out", os.devnull).err
    with FileLock(tmp_path / "busy.jsonl.lock"):
        assert "Another run" in seguard("score", answers, "--out", tmp_path / "busy.jsonl").err


def test_an_outage_stops_the_run_and_leaves_no_row_unverified(seguard, answers, out, monkeypatch):
    tei = Tei()
    with hosting(tei.app) as url:
        arguments = ("score", answers, "--out", out, "--nli", url, "--embedder", "none")
        tei.failures = [503] * 10_000
        with monkeypatch.context() as patch:
            patch.setattr(connection, "_PATIENCE", 0.3)
            run = seguard(*arguments, real_models=True)
        assert run.status == 2 and f"the model server at {url}" in run.err
        tei.failures = []
        assert seguard(*arguments, real_models=True).status == 0
    assert ids(out) == list(range(6)) and b"unverified" not in out.read_bytes()


def test_parquet_gives_the_verdicts_of_json_lines(seguard, answers, tmp_path):
    def outcome(path):
        return [(v["id"], v["risk"], v["samples"]) for v in seguard("score", path).verdicts]

    table = pa.Table.from_pylist([row | {"answer_logprob": float("nan")} for row in ROWS])
    parquet.write_table(table, tmp_path / "one.parquet", row_group_size=4)
    (folder := tmp_path / "parts.parquet").mkdir()
    for name, part in {"part-1": table[4:], "part-0": table[:4], "_draft": table}.items():
        parquet.write_table(part, folder / f"{name}.parquet")
    assert outcome(tmp_path / "one.parquet") == outcome(folder) == outcome(answers) != []


def test_faults_in_parquet_are_named(seguard, tmp_path):
    path = tmp_path / "a.parquet"
    rows = [GUESS | {"id": date(2026, 1, 2)}, GUESS | {"samples": None}]
    parquet.write_table(table := pa.Table.from_pylist(rows), path)
    run = seguard("score", path)
    assert run.verdicts[0]["id"] == "2026-01-02" and "line 2: There are no samples" in run.err
    path.write_bytes(path.read_bytes()[:-10])
    assert "can't be read as Parquet" in seguard("score", path).err
    parquet.write_table(table.drop_columns("answer"), path)
    assert "No column is named answer" in seguard("score", path).err
