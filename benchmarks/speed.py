"""Seconds for a complete verdict, beside uqlm's clustering and the baseline's, on the CPU."""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.baseline import Baseline
from benchmarks.harness import print_table, spread, timed
from benchmarks.peer import Peer
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_NLI
from training.sets import answer_files, asserting, biographies, case_of, read_rows

ROWS_A_FILE = 4


def main(data):
    checker = build_checker(nli=LocalJudge(DEFAULT_NLI, device="cpu"))
    baseline = Baseline(DEFAULT_NLI)
    seconds = defaultdict(list)
    with Peer() as peer:

        def race(row):
            """The three take turns on each question, so that a slow spell hits them all."""
            return (
                timed(checker.score, *case_of(row))[0],
                peer.ask(row, ["entropy"])["seconds"],
                timed(baseline.cluster, row["question"], [row["answer"], *row["samples"][:10]])[0],
            )

        race({"question": "Warm?", "answer": "Yes", "samples": ["No", "Quite"]})
        for name, rows in answer_files(data).items():
            kind = name.partition("_")[0]
            seconds[kind] += map(race, spread(asserting(rows), ROWS_A_FILE))

    table = []
    for kind, times in seconds.items():
        ours, uqlm, plain = np.mean(times, axis=0)
        table.append(
            [kind, len(times), ours, uqlm, plain, f"{uqlm / ours:.1f}", f"{plain / ours:.1f}"]
        )
    header = ["answers", "questions", "guard", "uqlm", "baseline", "times uqlm", "times baseline"]
    print_table("Seconds a question, with 10 samples", header, table)
    _long_answers(checker, data)


def _long_answers(checker, data):
    """Biographies cut to 200 words, with passages that are no part of them as well as their own."""
    rows = [row for row in biographies(data)[1] if len(row["answer"].split()) >= 150]
    passages = [row["text"] for row in read_rows(Path(data, "squad", "corpus.jsonl"))]
    table = []
    for count in (1, 4, 40):
        times = []
        for row in rows[:3]:
            words = f"{row['answer']} {row['samples'][-1]}".split()[:200]
            evidence = [row["reference_text"], *passages[: count - 1]]
            case = case_of(row | {"answer": " ".join(words), "evidence": evidence}, samples=5)
            times.append(timed(checker.score, *case)[0])
        table.append([count, np.mean(times), max(times)])
    print_table("A 200-word answer with 5 samples", ["passages", "seconds", "slowest"], table)


if __name__ == "__main__":
    main(sys.argv[1])
