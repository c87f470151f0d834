"""A judge and an embedder on a server: `seguard serve`, or Text Embeddings Inference."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from semantic_entropy_guard.nli import windows
from semantic_entropy_guard.nli.connection import Allowance, Refused, Server
from semantic_entropy_guard.nli.labels import label_matrix
from semantic_entropy_guard.nli.protocol import Pair
from semantic_entropy_guard.nli.tei import MAX_REQUEST_BYTES

Rows = NDArray[np.float32]
_ENVELOPE_BYTES = 100


@dataclass(frozen=True)
class RemoteModels:
    """One check's use of a server, as its judge, its embedder or both."""

    server: Server
    allowance: Allowance
    has_verifier: bool = False

    def judge(self, pairs: Sequence[Pair]) -> Rows:
        try:
            return self._predict(pairs)
        except Refused:  # TEI refuses a whole batch for one pair that is too long
            if len(pairs) > 1:
                half = len(pairs) // 2
                return np.concatenate([self.judge(pairs[:half]), self.judge(pairs[half:])])
        max_tokens = self.server.info(self.allowance).max_input_length
        pieces = windows.split_pair(_RoughTokenizer, pairs[0], max_tokens)
        return windows.combine(self._predict(pieces))[None]

    def embed(self, texts: Sequence[str]) -> Rows:
        # TEI refuses an empty text. A long one is cut off, as it is in this process.
        return np.array(self._post("/embed", [t or " " for t in texts], truncate=True), np.float32)

    def _predict(self, pairs: Sequence[Pair]) -> Rows:
        rows = np.empty((len(pairs), 3), np.float32)
        # Never truncated: the part that is cut off could be the part that differs.
        for row, ranking in zip(rows, self._post("/predict", pairs, truncate=False), strict=True):
            labels, scores = zip(*sorted((p["label"], p["score"]) for p in ranking), strict=True)
            row[:] = np.array(scores) @ _meanings(self.server.url, labels)
        return rows

    def _post(self, route: str, inputs: Sequence[Any], *, truncate: bool) -> list[Any]:
        results = []
        for batch in _batches(inputs, self.server.info(self.allowance).max_client_batch_size):
            body = b'{"inputs":[%b],"truncate":%b}' % (b",".join(batch), _encoded(truncate))
            answers = from_json(self.server.request(route, body, self.allowance))
            if not isinstance(answers, list) or len(answers) != len(batch):
                raise ValueError(f"{self.server.url} did not give one result for each input")
            results += answers
        return results


def _batches(inputs: Sequence[Any], max_inputs: int) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = _ENVELOPE_BYTES
    for encoded in map(_encoded, inputs):
        if batch and (len(batch) == max_inputs or size + len(encoded) > MAX_REQUEST_BYTES):
            yield batch
            batch, size = [], _ENVELOPE_BYTES
        batch.append(encoded)
        size += len(encoded) + 1
    if batch:
        yield batch


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")  # no lone surrogates


@lru_cache(16)
def _meanings(url: str, labels: tuple[str, ...]) -> Rows:
    return label_matrix(url, dict(enumerate(labels)))


class _RoughTokenizer:
    """Finds more tokens than a model's own does, so that a window of them fits the model."""

    @staticmethod
    def encode(text: str, add_special_tokens: bool) -> SimpleNamespace:
        tokens = list(re.finditer(r"[A-Za-z]{1,5}|\S", text))
        return SimpleNamespace(ids=[t[0] for t in tokens], offsets=[t.span() for t in tokens])
