"""Models that cost next to nothing, so that what is left to measure is the guard's own work.

`python -m benchmarks.stand_in_judge ...` is `seguard ...` with them in place of the real ones.
"""

import re
import zlib

import numpy as np

from semantic_entropy_guard.nli.models import Models

_DIMENSIONS = 384


class WordJudge:
    """Entails where the premise has every word of the hypothesis, and otherwise contradicts."""

    def judge(self, pairs):
        entailed = [_words(b.rpartition("?")[2]) <= _words(a) for a, b in pairs]
        return np.where(np.array(entailed)[:, None], [0.98, 0.01, 0.01], [0.01, 0.01, 0.98])


class WordEmbedder:
    def embed(self, texts):
        vectors = np.full((len(texts), _DIMENSIONS), 1e-3, np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            vector[[zlib.crc32(word.encode()) % _DIMENSIONS for word in _words(text)]] = 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


if __name__ == "__main__":
    from semantic_entropy_guard.cli import main

    real = Models.__init__
    Models.__init__ = lambda self, _nli, _embedder, *more, **named: real(
        self, WordJudge(), WordEmbedder(), *more, **named
    )
    raise SystemExit(main())
