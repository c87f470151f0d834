"""The answer judge against people's judgements. Its rules were tuned on the other half."""

import sys
import zlib
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from semantic_entropy_guard import bounds
from semantic_entropy_guard.rag.run.answer_judge import matches
from semantic_entropy_guard.scoring.comparer import Comparer
from training.remembering import remembering_models
from training.sets import read_rows


def half(path, for_tuning):
    """Split by question: each has several systems' answers."""
    rows = read_rows(path)
    return [row for row in rows if zlib.crc32(row["question"].encode()) % 2 != for_tuning]


def has_substring(row):
    return any(reference.lower() in row["answer"].lower() for reference in row["references"])


def main(data, for_tuning=False):
    evouna = half(Path(data, "judged_evouna.jsonl"), bool(for_tuning))
    filings = half(Path(data, "rag", "financebench.jsonl"), bool(for_tuning))
    measure("EVOUNA", evouna)
    measure("Its paragraphs", [row for row in evouna if len(row["answer"].split()) >= 30])
    measure("FinanceBench", [row | {"references": [row["reference"]]} for row in filings])


def measure(title, rows):
    comparer = Comparer(remembering_models()["nli"], None)
    people, questions = (np.array([row[name] for row in rows]) for name in ("correct", "question"))
    judges = {
        "the judge": [
            matches(row["question"], [row["answer"]], row["references"], comparer)[0]
            for row in rows
        ],
        "substring match": [has_substring(row) for row in rows],
    }

    def with_interval(values, among=slice(None), within=(0, 1)):
        low, high = bounds.mean_interval(values[among], questions[among], within=within)
        return f"{values[among].mean():.1%} ({low:.1%} to {high:.1%})"

    agreed = {name: np.array(said) == people for name, said in judges.items()}
    table = [
        [name, with_interval(same), with_interval(~same, ~people), with_interval(~same, people)]
        for name, same in agreed.items()
    ]
    header = ["", "agrees with people", "wrong answers accepted", "right answers rejected"]
    print_table(f"{title}: {len(rows)} answers to {len(set(questions))} questions", header, table)
    lead = agreed["the judge"].astype(float) - agreed["substring match"]
    print(f"\nThe judge's lead, paired: {with_interval(lead, within=(-1, 1))}.")
    print(f"NLI pairs for each answer: {len(comparer.judged) / len(rows):.2f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
