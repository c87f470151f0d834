"""What answers with evidence cost in samples, and what redact, mark and stream="sentences" show.

It uses RAGTruth's answers to questions, whose unsupported words are labelled, and no samples.
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import print_table
from semantic_entropy_guard import SemanticEntropyGuard
from semantic_entropy_guard.case import Generation
from semantic_entropy_guard.checking.sentences import SentenceGate
from semantic_entropy_guard.decision.edits import redacted
from semantic_entropy_guard.text.sentences import sentence_spans
from training.sets import case_of, checksum, read_rows

ROWS = 30  # right answers, and as many wrong ones


def labelled(data):
    rows = read_rows(Path(data, "rag", "ragtruth.jsonl"))
    rows = sorted((r for r in rows if r["task"] == "qa"), key=lambda row: checksum(row["id"]))
    return [[row for row in rows if row["correct"] == kind][:ROWS] for kind in (True, False)]


def is_false(span, row):
    return any(start < span[1] and span[0] < end for start, end in row.get("spans") or ())


def sent_early(checker, row):
    """How many characters go out before the verdict."""
    case, answer = case_of(row | {"samples": []})[0], row["answer"]
    gate = SentenceGate(checker, lambda text: replace(case, answer=Generation(text)))
    for start, _ in sentence_spans(answer)[1:]:
        gate.advance(answer[:start])
    return len(gate.passed)


def measure(checker, rows):
    judged = [(row, checker.score(*case_of(row | {"samples": []}))) for row in rows]
    flagged = [(row, verdict) for row, verdict in judged if verdict.withheld]
    edited = [(row, verdict, left) for row, verdict in flagged if (left := redacted(verdict))]
    clean = [
        (row, left)
        for row, verdict, left in edited
        if not any(is_false(c.span, row) for c in verdict.claims if not c.flagged)
    ]
    claims = [(c.flagged, is_false(c.span, row)) for row, v in flagged for c in v.claims]
    risks = [verdict.risk for _, verdict in judged if verdict.risk is not None]
    early = [(row, verdict, sent_early(checker, row)) for row, verdict in judged]
    return {
        "answers": len(rows),
        "in doubt, so sampled": sum(bool(checker.policy.next_round(0, risk)) for risk in risks),
        "flagged": len(flagged),
        "redacted, and not replaced": len(edited),
        "redacted, with nothing false left": len(clean),
        "the share of those answers' text that is left": sum(len(left) for _, left in clean)
        / max(sum(len(row["answer"]) for row, _ in clean), 1),
        "sentences marked": sum(marked for marked, _ in claims),
        "false sentences marked": sum(marked and false for marked, false in claims),
        "false sentences unmarked in a flagged answer": sum(f and not m for m, f in claims),
        "the share of text that is streamed before the verdict": sum(end for *_, end in early)
        / sum(len(row["answer"]) for row in rows),
        "answers that stream a false sentence early": sum(
            is_false((0, end), row) for row, _, end in early
        ),
        "answers that stream a sentence that the verdict flags": sum(
            any(c.flagged and c.span[0] < end for c in verdict.claims) for _, verdict, end in early
        ),
    }


def main(data):
    checker = SemanticEntropyGuard().checker
    right, wrong = (measure(checker, rows) for rows in labelled(data))
    table = [[name, right[name], wrong[name]] for name in right]
    print_table("Edits", ["measure", "right answers", "wrong answers"], table)


if __name__ == "__main__":
    main(*sys.argv[1:])
