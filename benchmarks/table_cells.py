"""Table cells: how often a right figure is withheld, and a neighbouring cell's is caught.

The tables and their wordings were written for this benchmark. The verifier never trained on them.
"""

import csv
import io
import json
import random
import tomllib
from collections import defaultdict

from benchmarks.harness import OWN_DATA, print_table
from semantic_entropy_guard import SemanticEntropyGuard
from training.remembering import remembering_models, remembering_verifier

KINDS = ("right", "next row", "next column")


def markdown(rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def html(rows):
    lines = ("".join(f"<td>{cell}</td>" for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>"


def comma_separated(rows):
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


FORMATS = {
    "Markdown": markdown,
    "HTML": html,
    "CSV": comma_separated,
    "JSON": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
    "a cell to a line": lambda rows: "\n".join(cell for row in rows for cell in row),
    "a row to a line": lambda rows: "\n".join(map(" ".join, rows)),
    "all on one line": lambda rows: " ".join(cell for row in rows for cell in row),
}


def cases(table):
    """One cell for each format: its question, the evidence, and an answer of each kind."""
    chance, rows = random.Random(table["caption"]), [row.split("|") for row in table["rows"]]
    for name, write in FORMATS.items():
        row, column = chance.randrange(1, len(rows)), chance.randrange(1, len(rows[0]))
        other_row = chance.choice([n for n in (row - 1, row + 1) if 0 < n < len(rows)])
        other_column = chance.choice([n for n in (column - 1, column + 1) if 0 < n < len(rows[0])])
        question, answer = table["columns"][column - 1].split("|")
        subject, evidence = rows[row][0], f"{table['caption']}\n\n{write(rows)}"
        values = rows[row][column], rows[other_row][column], rows[row][other_column]
        for kind, value in zip(KINDS, values, strict=True):
            if kind == "right" or value != values[0]:
                yield name, kind, question.format(subject), answer.format(subject, value), evidence


def main():
    guard = SemanticEntropyGuard(**remembering_models(), verifier=remembering_verifier())
    withheld = defaultdict(list)
    for table in tomllib.loads((OWN_DATA / "tables.toml").read_text("utf-8"))["table"]:
        for name, kind, question, answer, evidence in cases(table):
            verdict = guard.score(
                question=question, answer=answer, samples=[answer] * 3, evidence=evidence
            )
            for label in (name, "all"):
                withheld[label, kind].append(verdict.withheld)
    rows = [
        [name, *(f"{sum(withheld[name, k])} of {len(withheld[name, k])}" for k in KINDS)]
        for name in (*FORMATS, "all")
    ]
    print_table("Table cells withheld", ["format", *KINDS], rows)


if __name__ == "__main__":
    main()
