"""Paragraphs, summaries and biographies, on the rows that were kept out of fitting."""

import sys
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score, balanced_accuracy_score

from benchmarks import datasets
from benchmarks.fit_risk import by_sentence
from benchmarks.harness import auroc, case_of, print_table, remembering_models
from semantic_entropy_guard.checking.settings import build_checker


def main(data, half="report"):
    checker = replace(build_checker(**remembering_models()), follows_policy=True)
    _paragraphs(checker, getattr(datasets.paragraphs(data), half))
    _summaries(checker, getattr(datasets.summedits(data), half))
    _biographies(checker.scoring, getattr(datasets.wikibio(data), half))


def _paragraphs(checker, rows):
    table = []
    for label, changes in (
        ("with the passage", lambda row: {}),
        (
            "with the passage, every sample repeating the answer",
            lambda row: {"samples": [row["answer"]] * 5},
        ),
        ("without the passage", lambda row: {"evidence": None}),
    ):
        withheld = [checker.score(*case_of(row | changes(row))).withheld for row in rows]
        table.append([label, f"{np.mean(withheld[::2]):.0%}", f"{np.mean(withheld[1::2]):.0%}"])
    print_table(f"{len(rows) // 2} paragraphs withheld", ["", "right", "one fact changed"], table)


def _summaries(checker, rows):
    verdicts = [checker.score(*case_of(row)) for row in rows]
    balanced = balanced_accuracy_score(
        [not row["correct"] for row in rows], [verdict.withheld for verdict in verdicts]
    )
    area = auroc(rows, [verdict.risk or 0 for verdict in verdicts])
    print_table(
        f"SummEdits, {len(rows)} summaries", ["AUROC", "balanced accuracy"], [[area, balanced]]
    )


def _biographies(scoring, rows):
    results = [by_sentence(scoring, row) for row in rows]
    risks = np.array([claim.risk for found, _ in results for claim in found.claims])
    false = np.array([label != "accurate" for row in rows for label in row["sentence_labels"]])
    every_pair = sum(len(row["sentences"]) * len(row["samples"]) for row in rows)
    areas = average_precision_score(false, risks), average_precision_score(~false, -risks)
    judged = f"{sum(pairs for _, pairs in results) / every_pair:.1%}"
    header = ["AUC-PR, false", "AUC-PR, true", "pairs judged"]
    print_table(f"WikiBio, {len(risks)} sentences", header, [[*areas, judged]])


if __name__ == "__main__":
    main(sys.argv[1])
