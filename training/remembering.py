"""Keeps the frozen models' results on disk, so that a run resumes, and a rerun takes minutes."""

import hashlib
import os
import sqlite3
from functools import cache
from pathlib import Path

import numpy as np

from semantic_entropy_guard.nli.backend import STATE_LAYERS
from semantic_entropy_guard.nli.fast.cache import RECIPE
from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models
from semantic_entropy_guard.verifier.encoder import Encoder, Encoding
from semantic_entropy_guard.verifier.trained import TrainedVerifier

WORK = Path(".benchmarks")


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


class RememberingEncoder:
    def __init__(self, encoder):
        (WORK / "passes").mkdir(parents=True, exist_ok=True)
        self._encoder = encoder

    def __call__(self, window):
        path = self.path(window)
        if not path.exists():
            draft = path.with_suffix(f".{os.getpid()}.npz")
            np.savez(draft, **vars(self._encoder(window)))
            draft.rename(path)
        with np.load(path) as saved:
            return Encoding(**saved)

    @staticmethod
    def path(window):
        identity = repr((RECIPE, STATE_LAYERS, window.ids, window.evidence_length)).encode()
        return WORK / "passes" / f"{hashlib.sha256(identity).hexdigest()[:32]}.npz"


@cache
def remembering_models():
    """The default models, as guard settings."""
    judge, embedder = Models(DEFAULT_NLI, DEFAULT_EMBEDDER).load()
    nli = Remembering(DEFAULT_NLI, judge.judge)
    nli.text_format, nli.backend = judge.text_format, judge.backend
    return {"nli": nli, "embedder": Remembering(DEFAULT_EMBEDDER, embedder.embed)}


def remembering_encoder():
    return RememberingEncoder(Encoder(remembering_models()["nli"].backend))


def remembering_verifier(weights=None):
    return TrainedVerifier(remembering_models()["nli"], weights, remembering_encoder())
