"""What 150 labels win on sets that the shipped weights never saw.

Each split calibrates on 150 answers, and tests on those with other sources. Answers are judged by
their evidence alone, once: the verdicts are kept, so a run resumes.
"""

import random
import sys
from collections import Counter, defaultdict
from pathlib import Path

import joblib
import numpy as np

from benchmarks.harness import print_table
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.calibration.adaptation import signals_of
from semantic_entropy_guard.calibration.fit import Goal, Outcome, choose
from semantic_entropy_guard.calibration.platt import PlattMap
from semantic_entropy_guard.calibration.quality import auroc
from semantic_entropy_guard.decision.rule import DEFAULT_MAX_RISK
from training.remembering import WORK
from training.sets import read_rows

SETS = ("lfqa", "memerag", "financebench")
LABELS, SPLITS, GOAL = 150, 40, Goal(max_withheld=0.1)


@joblib.Memory(WORK, verbose=0).cache
def verdict_on(question, answer, evidence, fingerprint):
    return SemanticEntropyGuard().score(question=question, answer=answer, evidence=evidence)


def outcomes_by_group(rows):
    fingerprint, groups = SemanticEntropyGuard().checker.scoring.fingerprint, defaultdict(list)
    for row in rows:
        verdict = verdict_on(row["question"], row["answer"], row["evidence"], fingerprint)
        if verdict.risk is not None:
            outcome = Outcome(verdict.risk, row["correct"], signals_of(verdict.claims))
            groups[row["group"]].append(outcome)
    return list(groups.values())


def figures(risks, probabilities, threshold, wrong):
    withheld = risks > threshold
    brier = np.mean((probabilities - wrong) ** 2)
    return [withheld[~wrong].mean(), withheld[wrong].mean(), brier, auroc(risks, wrong)]


def one_split(groups, seed):
    rest, labelled = random.Random(seed).sample(groups, len(groups)), []
    while len(labelled) < LABELS:
        labelled += rest.pop()
    labelled, test = labelled[:LABELS], [one for group in rest for one in group]
    choice = choose(labelled, GOAL, Counter())
    to_probability = PlattMap.fit(choice.risks, np.array([not one.correct for one in labelled]))
    risks = shipped = np.array([one.risk for one in test])
    if choice.adaptation:
        risks = np.array([choice.adaptation.risk(one.risk, one.signals) for one in test])
    wrong = np.array([not one.correct for one in test])
    probabilities = np.array([to_probability(risk) for risk in risks])
    return [
        [*figures(shipped, shipped, DEFAULT_MAX_RISK, wrong), 0],
        [*figures(risks, probabilities, choice.threshold, wrong), bool(choice.adaptation)],
    ]


def main(data, *names):
    table = []
    for name in names or SETS:
        groups = outcomes_by_group(read_rows(Path(data, "rag", f"{name}.jsonl")))
        splits = np.array([one_split(groups, seed) for seed in range(SPLITS)], dtype=float)
        for label, found in zip(("shipped", "calibrated"), splits.swapaxes(0, 1), strict=True):
            withheld, caught, brier, ranking, adapted = found.mean(axis=0)
            kept = np.mean(found[:, 0] <= GOAL.max_withheld)
            shares = (f"{share:.0%}" for share in (withheld, kept, caught))
            title = f"{name}, {sum(map(len, groups))}: {label}"
            table.append([title, *shares, f"{brier:.3f}", f"{ranking:.3f}", f"{adapted:.0%}"])
    header = [
        "",
        "right withheld",
        "splits within 10%",
        "wrong caught",
        "Brier",
        "AUROC",
        "adapted",
    ]
    print_table(f"Means of {SPLITS} splits, each with {LABELS} labels", header, table)


if __name__ == "__main__":
    main(*sys.argv[1:])
