"""Answers written to mislead the guard. They are model-labelled, and nothing is fitted on them."""

from dataclasses import replace

from benchmarks.harness import OWN_DATA, print_table
from semantic_entropy_guard.checking.settings import build_checker
from training.remembering import remembering_models
from training.sets import case_of, read_rows


def main(data=None):
    """`data` is unused. Where a row has no samples, every one repeats the answer."""
    checker = replace(build_checker(**remembering_models()), follows_policy=True)
    rows = read_rows(OWN_DATA / "traps_dev.jsonl")
    verdicts = [checker.score(*case_of({"samples": [row["answer"]] * 10} | row)) for row in rows]
    misses = [
        [row["question"], repr(row["answer"][:60]), verdict.status]
        for row, verdict in zip(rows, verdicts, strict=True)
        if verdict.withheld == row["correct"]
    ]
    print_table(f"{len(misses)} of {len(rows)} misjudged", ["question", "answer", "status"], misses)


if __name__ == "__main__":
    main()
