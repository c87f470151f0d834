"""Structured answers: how often right extractions are withheld, and ones with a changed field."""

import copy
import random
import re
import sys
from collections import defaultdict
from dataclasses import replace
from itertools import permutations
from statistics import fmean

from benchmarks.harness import OWN_DATA, print_table
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.capture.recorded import recorded_case
from training.remembering import remembering_models
from training.sets import read_rows

_MOVED = "another field's name or date, in the samples too"


def patched(data, patches):
    """A copy, with new values at dotted paths."""
    data = copy.deepcopy(data)
    for path, value in patches.items():
        *parents, last = path.split(".")
        target = data
        for step in parents:
            target = target[int(step) if isinstance(target, list) else step]
        target[int(last) if isinstance(target, list) else last] = value
    return data


def _misplaced(answer, document):
    """One top-level name or date, given the value of another such field."""
    kinds = (r"\d{4}-\d\d-\d\d", r"[A-Z][a-z]+(?: [A-Z]\w+)+")
    swaps = [
        {key: other}
        for kind in kinds
        for (key, value), (_, other) in permutations(answer.items(), 2)
        if value != other and re.fullmatch(kind, str(value)) and re.fullmatch(kind, str(other))
    ]
    return random.Random(document).choice(swaps) if swaps else {}


def variants(row):
    """The answer and samples of the right extraction, and of each wrong one."""
    right, change = row["answer"], {row["change"]["path"]: row["change"]["value"]}
    samples = [patched(right, patches) for patches in row["samples"]]
    changed = patched(right, change)
    steady = [patched(right, patches | change) for patches in row["samples"]]
    moved = patched(right, _misplaced(right, row["document"]))
    return {
        "right": (right, samples),
        "one field changed": (changed, samples),
        "changed in the samples too": (changed, steady),
        _MOVED: (moved, [moved] * 3),
    }


def verdicts(rows):
    checker = replace(SemanticEntropyGuard(**remembering_models()).checker, follows_policy=True)
    for row in rows:
        for name, (answer, samples) in variants(row).items():
            if name == _MOVED and answer == row["answer"]:
                continue
            case = recorded_case(
                question=row["question"], answer=answer, samples=samples, evidence=row["document"]
            )
            yield name, row, checker.score(*case)


def main(data=None, split="test"):
    """`data` is unused: these rows come with the project."""
    by_variant, by_kind = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for name, row, verdict in verdicts(read_rows(OWN_DATA / f"extractions_{split}.jsonl")):
        worst = max(verdict.claims, key=lambda claim: claim.risk, default=None)
        named = bool(verdict.withheld and worst and worst.path == row["change"]["path"])
        by_variant[name].append((verdict.withheld, named, len(verdict.samples)))
        if name not in ("right", _MOVED):
            by_kind[row["change"]["kind"]][name].append(verdict.withheld)
    table = []
    for name, results in by_variant.items():
        withheld, named, samples = zip(*results, strict=True)
        share = f"{sum(withheld)} of {len(results)}"
        table.append([name, share, "" if name in ("right", _MOVED) else sum(named), fmean(samples)])
    print_table("Extractions", ["answer", "withheld", "for that field", "mean samples"], table)
    print_table(
        "Changed extractions withheld, by kind of change",
        ["kind", *list(by_variant)[1:3]],
        [[k, *(f"{sum(w)} of {len(w)}" for w in v.values())] for k, v in sorted(by_kind.items())],
    )


if __name__ == "__main__":
    main(split="dev" if "--dev" in sys.argv else "test")
