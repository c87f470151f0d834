"""What runs the network, and how encoded pairs are batched for it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

INPUT_NAMES = ("input_ids", "attention_mask", "token_type_ids")
STATE_LAYERS = (3, 6, 8, 10, 11)  # whose hidden states a DeBERTa gives out, for the verifier
Tokens = NDArray[np.int64]  # shaped (input, pair, position), in the order of INPUT_NAMES


class Encoded(Protocol):
    """One tokenised pair or text."""

    ids: list[int]
    type_ids: list[int]


class Backend(Protocol):
    description: str
    max_batch_tokens: int
    # The padding worth accepting to save one call: calls are cheap on a CPU, tokens on a GPU.
    max_padding_tokens: int

    def logits(self, tokens: Tokens) -> NDArray[np.float32]: ...

    def outputs(self, tokens: Tokens) -> list[NDArray[np.float32]]:
        """The logits, and then any hidden states, each shaped (pair, position, channel)."""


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

    results = [backend.logits(padded([pairs[i] for i in bucket], pad_id)) for bucket in buckets]
    return np.concatenate(results)[np.argsort(np.concatenate(buckets))]


def padded(pairs: Sequence[Encoded], pad_id: int) -> Tokens:
    rows = [(pair.ids, pair.type_ids) for pair in pairs]
    tokens = np.zeros((len(INPUT_NAMES), len(rows), max(len(ids) for ids, _ in rows)), np.int64)
    tokens[0] = pad_id
    for row, (ids, type_ids) in enumerate(rows):
        tokens[:, row, : len(ids)] = ids, [1] * len(ids), type_ids
    return tokens
