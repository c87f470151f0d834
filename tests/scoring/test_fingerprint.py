"""A calibration's promise holds only for the signals that it was made under."""

import hashlib
import json
import zlib

from benchmarks.extractions import variants
from benchmarks.harness import OWN_DATA
from semantic_entropy_guard.scoring import risk
from tests.support import scripted_guard
from training.sets import EXAMPLES, read_rows

ROWS = [
    (0.99, 0.006, 0.004),
    (0.92, 0.05, 0.03),
    (0.6, 0.3, 0.1),
    (0.15, 0.25, 0.6),
    (0.03, 0.94, 0.03),
    (0.03, 0.04, 0.93),
    (0.004, 0.006, 0.99),
]


class Arbitrary:
    """Its results depend on every character, so that a change in what it is shown shows."""

    def judge(self, pairs):
        return [ROWS[zlib.crc32(json.dumps(pair).encode()) % len(ROWS)] for pair in pairs]

    def embed(self, texts):
        return [[byte - 90 for byte in hashlib.sha256(text.encode()).digest()] for text in texts]


def probes():
    traps = read_rows(OWN_DATA / "traps_dev.jsonl")
    for index, row in enumerate(traps):
        others = [other["answer"] for other in traps[index : index + 3]]
        yield row["question"], row["answer"], row.get("samples", others), row["evidence"]
    rows = read_rows(EXAMPLES.with_name("paragraphs.jsonl"))[:10]
    for row, other in zip(rows, reversed(rows), strict=True):
        samples = row["samples"] + other["samples"][:2]
        yield row["question"], row["answer"], samples, None
        yield row["question"], row["answer"], samples, samples
    for row in read_rows(OWN_DATA / "extractions_dev.jsonl"):
        yield row["question"], *variants(row)["changed in the samples too"], row["document"]


def test_a_change_of_signals_changes_the_fingerprint(monkeypatch):
    guard, results = scripted_guard(nli=Arbitrary(), embedder=Arbitrary()), []
    for question, answer, samples, evidence in probes():
        verdict = guard.score(question=question, answer=answer, samples=samples, evidence=evidence)
        risks = [verdict.risk or 0, *(claim.risk for claim in verdict.claims)]
        results.append([verdict.status, *(f"{one:.4f}" for one in risks)])
    digest = hashlib.sha256(json.dumps(results).encode()).hexdigest()[:12]
    assert digest == risk.SIGNALS_DIGEST, (
        f"Risks have changed: set SIGNALS_DIGEST = {digest!r} in scoring/risk.py."
    )

    before = risk.RiskModel().fingerprint
    monkeypatch.setattr(risk, "SIGNALS_DIGEST", "others")
    assert risk.RiskModel().fingerprint != before
