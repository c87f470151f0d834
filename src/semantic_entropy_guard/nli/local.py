"""An NLI judge that runs a Hugging Face model in this process."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from transformers import AutoConfig, AutoTokenizer

from semantic_entropy_guard.nli import windows
from semantic_entropy_guard.nli.backend import Backend, run_bucketed
from semantic_entropy_guard.nli.batching import Batcher
from semantic_entropy_guard.nli.labels import label_matrix
from semantic_entropy_guard.nli.loading import loading
from semantic_entropy_guard.nli.onnx_cache import NoFastPath, fast_backend
from semantic_entropy_guard.nli.protocol import ENTAILMENT, NEUTRAL, Pair
from semantic_entropy_guard.nli.torch_backend import TorchBackend, best_device

logger = logging.getLogger(__name__)
_MAX_TOKENS = 512  # NLI models are trained on far less, whatever their architecture allows


class LocalJudge:
    """Any Hugging Face NLI model, safe to share across threads.

    Args:
        name: A model's name on the hub, or a folder.
        device: A PyTorch device. By default CUDA, MPS or the CPU, whichever is there first.
        exact: Computes in float32, instead of float16 on CUDA and int8 on the CPU.
    """

    def __init__(self, name: str, *, device: str | None = None, exact: bool = False) -> None:
        self.name = name
        with loading("NLI model", name):
            config = AutoConfig.from_pretrained(name)
            self._labels = label_matrix(name, config.id2label or {})
            tokenizer: Any = AutoTokenizer.from_pretrained(name)
            self._tokenizer = tokenizer.backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # a "[SEP]" in an answer is only text
        self._pad_id, self._unknown_id = tokenizer.pad_token_id or 0, tokenizer.unk_token_id
        positions = getattr(config, "max_position_embeddings", _MAX_TOKENS + 2) - 2
        self._max_tokens = min(_MAX_TOKENS, tokenizer.model_max_length, positions)
        self.backend = _backend(name, device or best_device(), exact)
        self._batcher = Batcher(self._judge_merged)

    def judge(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        return self._batcher(pairs) if pairs else np.empty((0, 3), dtype=np.float32)

    def _judge_merged(self, pairs: Sequence[Pair]) -> NDArray[np.float32]:
        encoded = self._tokenizer.encode_batch(list(pairs))
        pieces = [self._fitted(pair, whole) for pair, whole in zip(pairs, encoded, strict=True)]
        logits = run_bucketed(self.backend, [one for some in pieces for one in some], self._pad_id)
        by_piece = (softmax(logits, axis=1) @ self._labels).astype(np.float32)
        by_pair = np.split(by_piece, np.cumsum([len(some) for some in pieces])[:-1])
        rows = np.array([windows.combine(some) for some in by_pair])
        for row, pair, whole in zip(rows, pairs, encoded, strict=True):
            if self._differs_unreadably(pair, whole):
                row[NEUTRAL], row[ENTAILMENT] = row[NEUTRAL] + row[ENTAILMENT], 0
        return rows

    def _fitted(self, pair: Pair, whole: Any) -> list[Any]:
        if len(whole) <= self._max_tokens:
            return [whole]
        parts = windows.split_pair(self._tokenizer, pair, self._max_tokens)
        return list(self._tokenizer.encode_batch(parts))

    def _differs_unreadably(self, pair: Pair, encoded: Any) -> bool:
        """Characters outside the vocabulary all look alike to the model, as if they matched."""
        if self._unknown_id not in encoded.ids:
            return False
        tokens = zip(encoded.ids, encoded.sequence_ids, encoded.offsets, strict=True)
        return any(
            pair[1][start:end].strip() not in pair[0]
            for token, side, (start, end) in tokens
            if token == self._unknown_id and side == 1
        )


def _backend(name: str, device: str, exact: bool) -> Backend:
    if device == "cpu":
        try:
            return fast_backend(name, "float32" if exact else "int8")
        except NoFastPath as error:
            logger.warning("%s has no fast path, and runs with PyTorch: %s", name, error)
    from semantic_entropy_guard.nli.network import load_network  # slow to import, seldom needed

    return TorchBackend(load_network(name), device, exact=exact)
