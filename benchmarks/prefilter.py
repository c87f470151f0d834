"""What the prefilter saves as the samples grow."""

import sys

import numpy as np

from benchmarks.harness import print_table, timed
from semantic_entropy_guard.checking.settings import build_checker
from training.sets import answer_files, case_of

ROWS_A_FILE = 5


def main(data):
    files = answer_files(data)
    rows = [row for name in files if name.startswith("short") for row in files[name][:ROWS_A_FILE]]
    checkers = build_checker(embedder=None), build_checker()
    checkers[1].score(*case_of(rows[0]))
    table = []
    for samples in (5, 10, 50):
        runs = [[timed(c.score, *case_of(row, samples)) for c in checkers] for row in rows]
        costs = [[(seconds, v.usage.nli_pairs) for seconds, v in both] for both in runs]
        (slow, all_pairs), (fast, pairs) = np.mean(costs, axis=0)
        saved = [f"{1 - pairs / all_pairs:.0%}", f"{1 - fast / slow:.0%}"]
        table.append([samples, f"{all_pairs:.1f}", f"{pairs:.1f}", slow, fast, *saved])
    header = ["samples", "pairs without", "with", "seconds without", "with", "pruned", "time saved"]
    print_table(f"The prefilter, on {len(rows)} questions with short answers", header, table)


if __name__ == "__main__":
    main(sys.argv[1])
