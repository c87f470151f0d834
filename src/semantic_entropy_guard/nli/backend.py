"""What runs the network, and how encoded pairs are batched for it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

INPUT_NAMES = ("input_ids", "attention_mask", "token_type_ids")
Tokens = NDArray[np.int64]  # shaped (input, pair, position), in the order of INPUT_NAMES


class Encoded(Protocol):
    """One tokenised pair."""

    ids: list[int]
    type_ids: list[int]


class Backend(Protocol):
    description: str
    max_batch_tokens: int
    # The padding worth accepting to save one call: calls are cheap on a CPU, tokens on a GPU.
    max_padding_tokens: int

    def logits(self, tokens: Tokens) -> NDArray[np.float32]: ...


def run_bucketed(backend: Backend, pairs: Sequence[Encoded], pad_id: int) -> NDArray[np.float32]:
    """Logits in the order given, computed in batches of similar length."""
    ids = [pair.ids for pair in pairs]
    buckets: list[list[int]] = [[]]
    padding = 0
    for index in sorted(range(len(ids)), key=lambda i: -len(ids[i])):
        width = len(ids[buckets[-1][0] if buckets[-1] else index])
        padding += width - len(ids[index])
        too_big = width * (len(buckets[-1]) + 1) > backend.max_batch_tokens
        if buckets[-1] and (too_big or padding > backend.max_padding_tokens):
            buckets.append([])
            padding = 0
        buckets[-1].append(index)

    results = []
    for bucket in buckets:
        tokens = np.zeros((len(INPUT_NAMES), len(bucket), len(ids[bucket[0]])), dtype=np.int64)
        tokens[0] = pad_id
        for row, index in enumerate(bucket):
            length = len(ids[index])
            tokens[0, row, :length] = ids[index]
            tokens[1, row, :length] = 1
            tokens[2, row, :length] = pairs[index].type_ids
        results.append(backend.logits(tokens))
    return np.concatenate(results)[np.argsort(np.concatenate(buckets))]
