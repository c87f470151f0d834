"""The command's memory and time: `python -m benchmarks.command DATA_FOLDER`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

COMMAND = [sys.executable, "-m", "semantic_entropy_guard.cli"]
# The same command with a judge that costs nothing, so that any growth is the command's own.
SCRIPTED_COMMAND = [sys.executable, "-m", "benchmarks.stand_in_judge"]
_MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def measure(*command: str) -> Cost:
    """Runs the command once. The peak is that of its largest process."""
    with tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise SystemExit(f"The command failed:\n{errors.read()}")
    return Cost(seconds, usage.ru_maxrss * _MAXRSS_BYTES / 1e6)


def score(command: list[str], source: Path, rows: int) -> Cost:
    """Scores that many rows of the file. Repeats get their own question, so no cache hides them."""
    originals = [json.loads(line) for line in source.read_bytes().splitlines()]
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        for number, row in enumerate(islice(cycle(originals), rows)):
            repeat = f"({number}) " if number >= len(originals) else ""
            print(json.dumps(row | {"question": repeat + row["question"]}), file=file)
        file.flush()
        return measure(*command, "score", file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/")
    parser.add_argument("--rows", type=int, default=100, help="how many to score with real models")
    arguments = parser.parse_args()
    source = arguments.data / "answers" / "rag_xquad_flan-t5-base.jsonl"

    def report(name: str, cost: Cost) -> None:
        print(f"| {name} | {cost.seconds:.2f} | {cost.peak_mb:.0f} |", flush=True)

    print("| run | seconds | peak MB |\n| --- | --- | --- |")
    helps = [measure(*COMMAND, "--help") for _ in range(7)]
    report("--help, median of 7", Cost(*map(median, zip(*helps, strict=True))))
    report("score, 1 row (prepares the models if need be)", score(COMMAND, source, 1))
    report(f"score, {arguments.rows} rows", score(COMMAND, source, arguments.rows))
    for rows in (1_000, 10_000):
        report(f"score, {rows:,} rows, scripted judge", score(SCRIPTED_COMMAND, source, rows))
    report("demo", measure(*COMMAND, "demo"))


if __name__ == "__main__":
    main()
