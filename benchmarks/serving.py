"""The model server against the same models in process: `python -m benchmarks.serving DATA_FOLDER`.

It needs Linux, to read a worker's peak memory, and the `ray` extra.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import mean, median

from benchmarks.command import COMMAND
from benchmarks.fidelity import Recording
from benchmarks.harness import print_table, spread, timed
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models
from semantic_entropy_guard.offline.job import Job
from training.sets import answer_files, asserting, case_of

CLIENTS = 32
# An application's worker: the whole guard with LangChain, on 16 threads.
WORKER = """
import json, re, sys
from concurrent.futures import ThreadPoolExecutor
from semantic_entropy_guard import SemanticEntropyGuard

guard = SemanticEntropyGuard(nli=sys.argv[1])
with ThreadPoolExecutor(16) as threads:
    verdicts = list(threads.map(lambda line: guard.score(**json.loads(line)), open(sys.argv[2])))
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(json.dumps([[v.status for v in verdicts], peak, "torch" in sys.modules]))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds answers/")
    parser.add_argument("--rows", type=int, default=100, help="answers, from all the files")
    parser.add_argument("--pairs", type=int, default=128, help="for each round of throughput")
    arguments = parser.parse_args()
    everything = [row for rows in answer_files(arguments.data).values() for row in asserting(rows)]
    rows = spread(everything, arguments.rows)

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "answers.jsonl")
        with _server() as url:
            local = Models(DEFAULT_NLI, DEFAULT_EMBEDDER).load()[0]
            remote = Models(url, None, max_seconds=600).load()[0]
            pairs = _as_deployed(local, rows, file)
            rate, speed = _throughput(local, remote, spread(pairs, arguments.pairs))
            overhead = _overhead(local, remote, sorted(pairs, key=lambda p: len("".join(p))))
            statuses, peak, has_torch = json.loads(_output(sys.executable, "-c", WORKER, url, file))
        job = Job(file, {})
        seconds, scored = timed(list, job.scored(job.rows()))
        on_ray = _output(*COMMAND, "score", file, "--ray", "--replicas", 2).splitlines()

    def same(others):
        count = sum(one.status == other for one, other in zip(scored, others, strict=True))
        return f"{count} of {len(rows)}"

    an_answer, per_second = len(pairs) / len(rows), len(rows) / seconds
    figures = [
        *speed,
        ("One client's extra time for a request, median", f"{overhead * 1000:.1f} ms"),
        ("A remote worker's peak memory", f"{peak:.0f} MB, {'with' if has_torch else 'no'} torch"),
        ("Same status as in process: remote", same(statuses)),
        ("Same status as in process: Ray", same(json.loads(line)["status"] for line in on_ray)),
        ("NLI pairs an answer, as the live guard samples", f"{an_answer:.1f}"),
        ("Answers a second, `seguard score`, embeddings included", f"{per_second:.1f}"),
        (
            "**Estimate:** such servers for a million answers a day",
            f"{1e6 / 86_400 * 4 / min(rate / an_answer, per_second):.1f}",
        ),
    ]
    print_table(f"Serving: {local.backend.description}", ["figure", "value"], figures)


def _as_deployed(judge, rows, file):
    """Writes each row with the samples that the live guard would draw. Returns the pairs judged."""
    recording = Recording(judge)
    checker = replace(build_checker(nli=recording), follows_policy=True)
    with file.open("w") as lines:
        for row in rows:
            used = len(checker.score(*case_of(row)).samples) or 3
            fields = {name: row.get(name) for name in ("question", "answer", "evidence")}
            print(json.dumps(fields | {"samples": row["samples"][:used]}), file=lines)
    return recording.pairs


def _throughput(local, remote, pairs):
    """They take turns, twice, so that a slow spell hits them all. Each keeps its better round."""

    def run(judge, size, threads):
        batches = [pairs[start : start + size] for start in range(0, len(pairs), size)]
        with ThreadPoolExecutor(threads) as pool:
            return len(pairs) / timed(list, pool.map(judge.judge, batches))[0]

    ways = [(local, 8, 1), (local, len(pairs), 1), (remote, 2, CLIENTS)]
    rounds = [[run(*way) for way in ways] for _ in range(2)]
    *in_process, served = map(max, zip(*rounds, strict=True))
    words = mean(len(" ".join(pair).split()) for pair in pairs)
    return served, [
        (
            f"Pairs a second in process, best batch ({words:.0f} words a pair)",
            f"{max(in_process):.1f}",
        ),
        (
            f"Pairs a second from the server, {CLIENTS} clients",
            f"{served:.1f} ({served / max(in_process):.0%})",
        ),
    ]


def _overhead(local, remote, pairs):
    """The shortest pairs, one a request, so that the model's own jitter hides the least."""
    return median(
        timed(remote.judge, [pair])[0] - timed(local.judge, [pair])[0] for pair in pairs[:20] * 4
    )


@contextmanager
def _server():
    command = [*COMMAND, "serve", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr:
                if announced := re.match(r"Serving \S+ at (\S+)", line):
                    yield announced[1]
                    return
                print(line, end="", file=sys.stderr)
            raise SystemExit("The server did not start.")
        finally:
            process.terminate()


def _output(*command):
    own_cluster = os.environ | {"RAY_ADDRESS": "local"}
    return subprocess.check_output(list(map(str, command)), text=True, env=own_cluster)


if __name__ == "__main__":
    main()
