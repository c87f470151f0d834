"""Whether int8 and the prefilter change the results, against float32 with no prefilter."""

import random
import sys
from functools import cache

import numpy as np

from benchmarks.harness import auroc, print_table, spread
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.nli.local import LocalJudge
from semantic_entropy_guard.nli.models import DEFAULT_NLI
from training.remembering import Remembering, remembering_models
from training.sets import answer_files, asserting, case_of

ROWS_A_FILE = 30


class Recording:
    def __init__(self, judge):
        self._judge, self.pairs = judge, []

    def judge(self, pairs):
        self.pairs += pairs
        return self._judge.judge(pairs)


def main(data):
    fast = remembering_models()
    load_exact = cache(lambda: LocalJudge(DEFAULT_NLI, exact=True))
    exact = Remembering(f"{DEFAULT_NLI} float32", lambda pairs: load_exact().judge(pairs), ())
    recording = Recording(fast["nli"])
    checkers = (
        build_checker(nli=exact, embedder=None),
        build_checker(nli=recording, embedder=None),
        build_checker(**fast),
    )
    table = []
    for name, rows in answer_files(data).items():
        rows = spread(asserting(rows[:100]), ROWS_A_FILE)
        reference, unfiltered, default = ([c.score(*case_of(r)) for r in rows] for c in checkers)
        areas = [
            auroc(rows, [getattr(verdict, figure) for verdict in verdicts])
            for figure in ("entropy", "risk")
            for verdicts in (reference, default)
        ]
        table.append([name, *areas, _same(unfiltered, default), _same(reference, default)])
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    header = ["file", "entropy AUROC, float32", "default", "risk AUROC, float32", "default"]
    header += ["same clusters, prefilter alone", "same clusters, both"]
    print_table(f"Fidelity, on up to {ROWS_A_FILE} rows a file", header, table)

    pairs = list(dict.fromkeys(recording.pairs))
    same = exact.judge(pairs).argmax(axis=1) == fast["nli"].judge(pairs).argmax(axis=1)
    print(f"\nThe fast path gives the same label on {same.mean():.1%} of {len(pairs)} pairs.")
    _neighbours(random.Random(0).sample(pairs, 200))


def _same(verdicts, others):
    def texts(verdict):
        return [cluster.texts for cluster in verdict.clusters]

    return float(np.mean([texts(a) == texts(b) for a, b in zip(verdicts, others, strict=True)]))


def _neighbours(pairs):
    judge = LocalJudge(DEFAULT_NLI)
    alone = np.concatenate([judge.judge([pair]) for pair in pairs])
    odd = [("!!! 9999 ### " * length, "ZZZZ 0") for length in range(1, 30)]
    together = judge.judge(pairs + odd)[: len(pairs)]
    changed = (alone.argmax(axis=1) != together.argmax(axis=1)).sum()
    print(
        f"Sharing batches with other requests changed {changed} of {len(pairs)} labels, and no "
        f"probability by more than {np.abs(alone - together).max():.4f}."
    )


if __name__ == "__main__":
    main(sys.argv[1])
