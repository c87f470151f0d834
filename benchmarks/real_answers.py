"""Verdicts on real RAG answers, beside the count of new words. Every sample repeats the answer.

No row is read by a head that saw its source text. Train first: that leaves those heads behind.
"""

import sys
from functools import cache
from itertools import starmap

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.harness import auroc, print_table
from semantic_entropy_guard.checking.settings import build_checker
from semantic_entropy_guard.text.words import content_words
from training import sets
from training.remembering import remembering_models, remembering_verifier
from training.verifier import WRITTEN, fold_of, held_out, labelled_rows, source_of

HEADER = ["set", "rows", "wrong", "AUROC", "new words", "right withheld", "wrong withheld"]
OTHER_SETS = ["mtRAG", "Dolly", "ExpertQA", "WiCE", "LFQA", "FinanceBench", "MEMERAG"]


def main(data):
    rows = {name: sets.public_set(data, name) for name in sets.FITTED | sets.NEVER_FITTED}
    # The recent models answer from RAGTruth's sources, so they go by its folds.
    by_fold = {name: rows[name] for name in rows if source_of(name) in ("RAGTruth", "recent")}
    by_fold["SummEdits"] = rows["SummEdits"]
    by_fold["support (model-labelled)"] = [
        row for name, row in labelled_rows(data) if name == WRITTEN and "support" in row["file"]
    ]
    scored = {name: _scored(some, _by_fold) for name, some in by_fold.items()}
    ragtruth = [row for name in scored if source_of(name) == "RAGTruth" for row in scored[name]]
    scored |= _parts("recent models", scored["recent models"], "task")
    print_table("Cross-validated by source text", HEADER, starmap(_line, scored.items()))
    flags = [[not row["correct"] for row in ragtruth], [row["withheld"] for row in ragtruth]]
    print(f"\nRAGTruth, F1 on {len(ragtruth)} answers: {f1_score(*flags):.3f}")

    scored = {
        name: _scored(some, lambda row, name=name: source_of(name) if name in sets.FITTED else None)
        for name, some in rows.items()
        if name != "recent models"
    }
    mean = np.mean([_line(name, scored[name])[3:5] for name in OTHER_SETS], axis=0)
    scored |= _parts("MEMERAG", scored["MEMERAG"], "language")
    print_table("Each whole set left out", HEADER, starmap(_line, scored.items()))
    print(f"\nMean AUROC of {', '.join(OTHER_SETS)}: {mean[0]:.3f}; new words {mean[1]:.3f}")


def _by_fold(row):
    return f"fold {fold_of(row)}"


@cache
def _checker(left_out):
    verifier = remembering_verifier(left_out and held_out(left_out))
    return build_checker(**remembering_models(), verifier=verifier)


def _scored(rows, left_out):
    verdicts = (_checker(left_out(row)).score(*sets.case_of(row)) for row in rows)
    return [
        row | {"withheld": v.withheld, "risk": float(v.withheld) if v.risk is None else v.risk}
        for row, v in zip(rows, verdicts, strict=True)
    ]


def _parts(name, rows, column):
    values = sorted({row[column] for row in rows})
    return {f"{name}, {value}": [row for row in rows if row[column] == value] for value in values}


def _line(name, rows):
    new_words = [
        len(content_words(row["answer"]) - content_words(" ".join(row["evidence"]))) for row in rows
    ]
    right, wrong = ([r["withheld"] for r in rows if r["correct"] == kind] for kind in (True, False))
    areas = auroc(rows, [row["risk"] for row in rows]), auroc(rows, new_words)
    return [name, len(rows), len(wrong), *areas, f"{np.mean(right):.0%}", f"{np.mean(wrong):.0%}"]


if __name__ == "__main__":
    main(sys.argv[1])
