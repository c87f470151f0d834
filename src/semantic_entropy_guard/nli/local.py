"""An NLI judge that runs a Hugging Face model in this process."""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.nli import windows
from semantic_entropy_guard.nli.backend import Backend, run_bucketed
from semantic_entropy_guard.nli.batching import Batcher, batch_size
from semantic_entropy_guard.nli.devices import best_device
from semantic_entropy_guard.nli.fast.cache import prepared_or
from semantic_entropy_guard.nli.labels import label_matrix
from semantic_entropy_guard.nli.protocol import ENTAILMENT, NEUTRAL, Pair
from semantic_entropy_guard.nli.text_format import TextFormat


class LocalJudge:
    """Any Hugging Face NLI model, safe to share across threads.

    Args:
        name: A model's name on the hub, or a folder.
        device: A PyTorch device. By default CUDA, MPS or the CPU, whichever is there first.
        exact: Computes in float32, instead of float16 on CUDA and int8 on the CPU.
    """

    def __init__(self, name: str, *, device: str | None = None, exact: bool = False) -> None:
        self.name = name
        device, precision = device or best_device(), "float32" if exact else "int8"
        slow = partial(_with_pytorch, name, device, exact)
        self.text_format, self.backend = prepared_or(slow, "NLI model", name, precision, device)
        self._tokenizer = self.text_format.tokenizer
        self._labels = label_matrix(name, dict(enumerate(self.text_format.labels)))
        self._batcher = per_process(lambda: Batcher(self._judge_merged, batch_size(device)))

    def judge(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        return self._batcher()(pairs) if pairs else np.empty((0, 3), dtype=np.float32)

    def _judge_merged(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        encoded = self._encoded(pairs)
        pieces = [self._fitted(pair, whole) for pair, whole in zip(pairs, encoded, strict=True)]
        logits = run_bucketed(self.backend, list(chain(*pieces)), self.text_format.pad_id)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        by_piece = (odds / odds.sum(axis=1, keepdims=True) @ self._labels).astype(np.float32)
        by_pair = np.split(by_piece, np.cumsum([len(some) for some in pieces])[:-1])
        rows = np.array([windows.combine(some) for some in by_pair])
        for row, pair, whole in zip(rows, pairs, encoded, strict=True):
            if self._differs_unreadably(pair, whole):
                row[NEUTRAL], row[ENTAILMENT] = row[NEUTRAL] + row[ENTAILMENT], 0
        return rows

    def _fitted(self, pair: Pair, whole: Any) -> list[Any]:
        if len(whole) <= self.text_format.max_tokens:
            return [whole]
        parts = windows.split_pair(self._tokenizer, pair, self.text_format.max_tokens)
        return self._encoded(parts)

    def _encoded(self, pairs: Sequence[Pair]) -> list[Any]:
        return [self._tokenizer.encode(*pair) for pair in pairs]  # a batch would start threads

    def _differs_unreadably(self, pair: Pair, encoded: Any) -> bool:
        """Characters outside the vocabulary all look alike to the model, as if they matched."""
        if self.text_format.unknown_id not in encoded.ids:
            return False
        tokens = zip(encoded.ids, encoded.sequence_ids, encoded.offsets, strict=True)
        return any(
            pair[1][start:end].strip() not in pair[0]
            for token, side, (start, end) in tokens
            if token == self.text_format.unknown_id and side == 1
        )


def _with_pytorch(name: str, device: str, exact: bool) -> tuple[TextFormat, Backend]:
    from semantic_entropy_guard.nli.network import load_network  # these import PyTorch
    from semantic_entropy_guard.nli.torch_backend import TorchBackend

    return TextFormat.of_judge(name), TorchBackend(load_network(name), device, exact=exact)
