"""Retrieval metrics beside the output that trec_eval expects of itself."""

import sys
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from semantic_entropy_guard.rag.estimate.ranking import Ranked
from semantic_entropy_guard.rag.inputs.trec import read_qrels, read_run
from semantic_entropy_guard.rag.retrieval_audit import audit_retrieval

DEPTHS = (5, 10, 15, 20, 30, 100, 200, 500, 1000)


def main(data):
    folder = Path(data, "trec_eval")
    files = folder / "results.test", folder / "qrels.test"
    lines = map(str.split, (folder / "out.test.aq").read_text().splitlines())
    expected = {(name, query): value for name, query, value in lines}
    run, qrels = read_run(files[0]), read_qrels(files[1])
    table, differences = [], 0
    for k in DEPTHS:
        overall = audit_retrieval(*files, k).findings.retrieval
        ranked = Ranked.of(run, qrels, k, np.arange(len(qrels)))
        measured = {
            f"recall_{k}": (overall.recall, *ranked.recall_at[k]),
            f"P_{k}": (overall.precision, *ranked.precision),
            f"ndcg_cut_{k}": (overall.ndcg, *ranked.ndcg),
            "recip_rank": (overall.mrr, *ranked.reciprocal_rank),
        }
        equal = [
            f"{value:.4f}" == expected[name, query]
            for name, values in measured.items()
            for query, value in zip(("all", *qrels), values, strict=True)
        ]
        differences += equal.count(False)
        means = (f"{values[0]:.4f}" for values in measured.values())
        table.append([k, *means, f"{sum(equal)} of {len(equal)}"])
    header = ["k", "recall", "precision", "nDCG", "MRR", "equal to trec_eval"]
    print_table("trec_eval's test run, overall and by query", header, table)
    if differences:
        sys.exit(f"{differences} figures differ from trec_eval's.")


if __name__ == "__main__":
    main(sys.argv[1])
