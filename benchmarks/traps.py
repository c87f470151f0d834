"""Answers written to mislead the guard. Its rules were developed on them: they aren't held out."""

from dataclasses import replace

from benchmarks.harness import OWN_DATA, case_of, print_table, read_rows, remembering_models
from semantic_entropy_guard.checking.settings import build_checker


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
