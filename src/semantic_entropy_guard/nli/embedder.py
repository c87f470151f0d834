"""An embedder that runs a sentence-transformers model in this process."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.nli.backend import run_bucketed
from semantic_entropy_guard.nli.batching import Batcher, batch_size
from semantic_entropy_guard.nli.devices import best_device, running_on
from semantic_entropy_guard.nli.fast.cache import Prepared, prepared_or
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.revisions import pinned_revision

_FASTER = 8  # than a judge, for each text


class LocalEmbedder:
    """Safe to share across threads."""

    def __init__(self, name: str, *, device: str | None = None) -> None:
        self.name = name
        device = device or best_device()
        encoder = _encoder(name, device)
        self._batcher = per_process(lambda: Batcher(encoder, _FASTER * batch_size(device)))

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        valid = [text.encode(errors="replace").decode() for text in texts]  # no lone surrogates
        return self._batcher()(valid) if valid else np.empty((0, 0), np.float32)


def load_sentence_model(name: str, device: str) -> Any:
    from sentence_transformers import SentenceTransformer  # takes seconds

    with running_on(device), loading("embedding model", name):
        return SentenceTransformer(name, device=device, revision=pinned_revision(name))


def embed_prepared(model: Prepared, texts: Sequence[str]) -> NDArray[np.float32]:
    encoded = [model.format.tokenizer.encode(text.strip()) for text in texts]
    return run_bucketed(model.backend, encoded, model.format.pad_id)


def _encoder(name: str, device: str) -> Callable[[Sequence[str]], NDArray[np.float32]]:
    slow = partial(load_sentence_model, name, device)
    model = prepared_or(slow, "embedding model", name, "int8", device)
    if isinstance(model, Prepared):
        return partial(embed_prepared, model)

    def encode(texts: Sequence[str]) -> NDArray[np.float32]:
        with running_on(device):
            return np.asarray(model.encode(texts, show_progress_bar=False), np.float32)

    return encode
