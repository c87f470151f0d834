"""What the benchmarks share: the data, a working folder, and a judge that remembers."""

import hashlib
import json
import sqlite3
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from semantic_entropy_guard.capture.recorded import recorded_case
from semantic_entropy_guard.nli.fast.cache import RECIPE
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models
from semantic_entropy_guard.text.declined import asserts_nothing

WORK = Path(".benchmarks")
OWN_DATA = Path(__file__).with_name("data")


def read_rows(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def answer_files(data):
    """The rows of each file of recorded answers, by the file's name."""
    return {path.stem: read_rows(path) for path in sorted(Path(data, "answers").glob("*.jsonl"))}


def case_of(row, samples=10):
    logprob = row.get("answer_logprob")  # the files hold totals
    return recorded_case(
        question=row["question"],
        answer=row["answer"],
        samples=row["samples"][:samples],
        evidence=row.get("evidence"),
        answer_logprob=None if logprob is None else logprob / row["answer_token_count"],
    )


def asserting(rows):
    """Without the answers that the guard declines to check."""
    return [row for row in rows if not asserts_nothing(row["answer"], row["question"])]


def spread(rows, count):
    """Evenly spaced, because some files are sorted by label."""
    return [rows[index] for index in np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]


def auroc(rows, risks):
    return float(roc_auc_score([not row["correct"] for row in rows], risks))


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


class Remembering:
    """A judge or embedder that keeps its results on disk. For measuring quality, never speed."""

    def __init__(self, name, compute, engine=(RECIPE,)):
        WORK.mkdir(exist_ok=True)
        self.name, self._compute, self._engine = name, compute, engine
        self._db = sqlite3.connect(WORK / "results.sqlite", timeout=60, check_same_thread=False)
        self._db.execute("PRAGMA journal_mode=WAL")
        self._db.execute("PRAGMA synchronous=OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, row BLOB)")

    def judge(self, items):
        keys = [
            hashlib.sha256(repr((self.name, *self._engine, item)).encode()).digest()
            for item in items
        ]
        missing = {key: item for key, item in zip(keys, items, strict=True) if not self._row(key)}
        if missing:
            rows = np.asarray(self._compute(list(missing.values())), np.float32)
            with self._db:
                values = zip(missing, map(np.ndarray.tobytes, rows), strict=True)
                self._db.executemany("REPLACE INTO results VALUES (?, ?)", values)
        return np.array([np.frombuffer(self._row(key)[0], np.float32) for key in keys])

    embed = judge

    def _row(self, key):
        return self._db.execute("SELECT row FROM results WHERE key = ?", [key]).fetchone()


def remembering_models():
    """The default models as guard settings. They load only if a result is missing."""
    models = Models(DEFAULT_NLI, DEFAULT_EMBEDDER)
    return {
        "nli": Remembering(DEFAULT_NLI, lambda pairs: models.load()[0].judge(pairs)),
        "embedder": Remembering(DEFAULT_EMBEDDER, lambda texts: models.load()[1].embed(texts)),
    }


def print_table(title, header, rows):
    """As Markdown, ready for the docs."""
    print(f"\n## {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
        print("|", " | ".join(texts), "|", flush=True)
