"""Labelled examples for fitting and for reporting. No example is in both."""

import zlib
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import OWN_DATA, read_rows


@dataclass(frozen=True)
class Split:
    fit: list[dict]
    report: list[dict]


def summedits(data):
    """Split by document. Every sample repeats the answer, so only the evidence can tell."""
    rows = read_rows(Path(data, "grounded_summedits.jsonl"))
    return _halved(
        [row | {"samples": [row["answer"]] * 3} for row in rows], lambda row: row["evidence"][0]
    )


def wikibio(data):
    """Split by biography, with one label for each sentence."""
    rows = read_rows(Path(data, "long_wikibio_gpt-3.jsonl"))
    return _halved(
        [row | {"question": "Write this person's biography."} for row in rows],
        lambda row: row["id"],
    )


def paragraphs(data):
    """Each right paragraph, then the same with one fact changed."""
    passages = {row["id"]: row["text"] for row in read_rows(Path(data, "squad", "corpus.jsonl"))}

    def both_ways(name):
        for row in read_rows(OWN_DATA / name):
            row |= {"evidence": [passages[row["passage_id"]]]}
            changed = row["answer"].replace(row["change"]["old"], row["change"]["new"])
            yield from (row | {"correct": True}, row | {"answer": changed, "correct": False})

    return Split(list(both_ways("paragraphs_dev.jsonl")), list(both_ways("paragraphs_test.jsonl")))


def _halved(rows, key):
    groups = sorted({key(row) for row in rows}, key=lambda text: zlib.crc32(text.encode()))
    for_fitting = set(groups[::2])
    return Split(
        [row for row in rows if key(row) in for_fitting],
        [row for row in rows if key(row) not in for_fitting],
    )
