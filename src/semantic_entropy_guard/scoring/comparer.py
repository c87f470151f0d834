"""One request's use of the models: nothing is computed twice, and everything is counted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.nli.protocol import Embedder, Judge, Pair
from semantic_entropy_guard.sampling.threads import in_time

Floats = NDArray[np.float64]


class Comparer:
    def __init__(self, judge: Judge, embedder: Embedder | None) -> None:
        self._judge, self._embedder = judge, embedder
        self.judged: dict[Pair, Floats] = {}
        self.pruned: set[Pair] = set()
        self._vectors: dict[str, Floats] = {}

    def judge(self, pairs: Sequence[Pair]) -> Floats:
        """A row of (entailment, neutral, contradiction) for each pair."""
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self.judged]:
            rows = np.asarray(in_time(self._judge.judge, new), dtype=np.float64)
            if rows.shape != (len(new), 3):
                raise SetupError(
                    f"The NLI judge must return three probabilities for each pair, but for "
                    f"{len(new)} pairs it returned the shape {rows.shape}."
                )
            if not ((rows >= 0) & (rows <= 1.001)).all():
                raise ValueError("the NLI judge returned numbers that are not probabilities")
            self.judged.update(zip(new, rows.clip(max=1), strict=True))
        return np.array([self.judged[pair] for pair in pairs]).reshape(-1, 3)

    def cosines(self, rows: Sequence[str], columns: Sequence[str]) -> Floats | None:
        """Embedding similarities, or `None` without an embedder."""
        if self._embedder is None:
            return None
        if new := [text for text in dict.fromkeys([*rows, *columns]) if text not in self._vectors]:
            vectors = np.asarray(in_time(self._embedder.embed, new), dtype=np.float64)
            if not np.isfinite(vectors).all():
                raise ValueError("the embedder returned numbers that are not finite")
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
            self._vectors.update(zip(new, vectors / lengths, strict=True))
        left, right = ([self._vectors[text] for text in texts] for texts in (rows, columns))
        return np.asarray(np.inner(left, right))
