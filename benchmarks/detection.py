"""How well risk tells wrong answers from right ones, beside uqlm.

No answer is scored by weights that were fitted on it: each file is left out in turn.
"""

import sys
from dataclasses import replace

import numpy as np

from benchmarks.harness import auroc, print_table
from benchmarks.peer import peer_scores
from semantic_entropy_guard.calibration.threshold import NotEnoughData, choose_threshold
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.scoring.risk import RiskModel
from training import risk
from training.remembering import remembering_models, remembering_verifier
from training.sets import case_of

PEER_SCORERS = ["entropy", "noncontradiction", "entailment", "exact match", "cosine", "BERTScore"]


def main(data):
    files = risk.recorded_answers(data)
    verdicts = _held_out_verdicts(data, files)
    for name, rows in files.items():
        if "evidence" in rows[0]:
            _with_evidence(name, rows, verdicts[name])
    _promise(files, verdicts)
    _beside_peer(files, verdicts)


def _held_out_verdicts(data, files):
    """For each row, its verdict with 10 samples and with the default policy."""
    checker = build_checker(**remembering_models(), verifier=remembering_verifier())
    others = risk.other_sets(checker.scoring, data)
    examples = {name: risk.labelled(checker.scoring, rows) for name, rows in files.items()}
    verdicts = {}
    for name, rows in files.items():
        weights = risk.fit([*(some for other, some in examples.items() if other != name), *others])
        fixed = replace(checker, scoring=replace(checker.scoring, risk_model=RiskModel(weights)))
        checkers = fixed, replace(fixed, follows_policy=True)
        verdicts[name] = [[one.score(*case_of(row)) for one in checkers] for row in rows]
    return verdicts


def _risks(verdicts):
    return [1.0 if verdict.risk is None else verdict.risk for verdict in verdicts]


def _with_evidence(name, rows, verdicts):
    right = np.array([row["correct"] for row in rows])
    table = []
    for label, some in zip(("10 samples", "defaults"), zip(*verdicts, strict=True), strict=True):
        withheld = np.array([verdict.withheld for verdict in some])
        shares = [f"{withheld[group].mean():.0%}" for group in (right, ~right)]
        count = np.mean([len(verdict.samples) for verdict in some])
        table.append([label, auroc(rows, _risks(some)), *shares, f"{count:.1f}"])
    header = ["", "AUROC", "right withheld", "wrong withheld", "samples"]
    print_table(f"{name}, {len(rows)} rows", header, table)


def _beside_peer(files, verdicts):
    keyed = {f"{name}/{row['id']}": row for name, rows in files.items() for row in rows}
    peer = peer_scores(keyed, PEER_SCORERS)
    table = []
    for name, rows in files.items():
        fixed, adaptive = zip(*verdicts[name], strict=True)
        theirs = [[peer[f"{name}/{row['id']}"][scorer] for row in rows] for scorer in PEER_SCORERS]
        areas = [auroc(rows, risks) for risks in (_risks(fixed), _risks(adaptive), *theirs)]
        table.append([name, np.mean([len(verdict.samples) for verdict in adaptive]), *areas])
    table.append(["mean", *np.mean([row[1:] for row in table], axis=0)])
    header = ["file", "samples by default", "guard, 10 samples", "guard, defaults"]
    header += [f"uqlm {scorer}" for scorer in PEER_SCORERS]
    print_table(f"AUROC on {len(keyed)} answers", header, table)


def _promise(files, verdicts, splits=200, confidence=0.9):
    """Calibrates on half of the answers, and counts how often the error is above the promise."""
    right = np.array([row["correct"] for rows in files.values() for row in rows])
    risks = np.array(_risks(both[1] for name in files for both in verdicts[name]))
    table = []
    for max_error in (0.25, 0.3, 0.4):
        outcomes = []
        for seed in range(splits):
            fit, rest = np.array_split(np.random.default_rng(seed).permutation(len(risks)), 2)
            try:
                limit = choose_threshold(
                    risks[fit], right[fit], max_error=max_error, confidence=confidence
                )
            except NotEnoughData:
                continue
            passed = risks <= limit
            errors = 1 - right[passed].mean(), 1 - right[rest][passed[rest]].mean()
            outcomes.append([*(error > max_error for error in errors), passed[rest].mean()])
        on_all, on_rest, coverage = np.sum(outcomes, axis=0) if outcomes else (0, 0, 0)
        share = f"{coverage / max(len(outcomes), 1):.0%}"
        table.append([f"{max_error:.0%}", len(outcomes), int(on_all), int(on_rest), share])
    header = [
        "max error",
        "calibrated",
        "broken on all rows",
        "on the other half",
        "answers passed",
    ]
    print_table(
        f"{splits} random halves of {len(risks)} answers, at {confidence:.0%}", header, table
    )


if __name__ == "__main__":
    main(sys.argv[1])
