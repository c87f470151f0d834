"""An embedder that runs a sentence-transformers model in this process."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from semantic_entropy_guard.nli.batching import Batcher
from semantic_entropy_guard.nli.loading import loading


class LocalEmbedder:
    """Safe to share across threads."""

    def __init__(self, name: str, *, device: str | None = None) -> None:
        self.name = name
        with loading("embedding model", name):
            self._model = SentenceTransformer(name, device=device)
        self._batcher = Batcher(self._embed_merged)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._batcher(texts)

    def _embed_merged(self, texts: Sequence[str]) -> NDArray[np.float32]:
        valid = [text.encode(errors="replace").decode() for text in texts]  # no lone surrogates
        return np.asarray(self._model.encode(valid, show_progress_bar=False), np.float32)
