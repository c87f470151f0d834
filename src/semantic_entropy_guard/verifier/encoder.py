"""One pass of the frozen NLI model over a window."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.forks import per_process
from semantic_entropy_guard.nli.backend import Backend
from semantic_entropy_guard.verifier.windows import Window


@dataclass(frozen=True)
class Encoding:
    logits: NDArray[np.float32]  # of the window as an NLI pair
    states: NDArray[np.float16]  # (answer token, layer, channel)
    nearest: NDArray[np.float32]  # (answer token, layer): its best cosine with an evidence token


class Encoder:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._turn = per_process(threading.Lock)  # one pass uses every core

    def __call__(self, window: Window) -> Encoding:
        ids = np.array([window.ids], np.int64)
        with self._turn():
            logits, *layers = self._backend.outputs(np.stack([ids, np.ones_like(ids), 0 * ids]))
        states = np.concatenate(layers)
        units = states / np.linalg.norm(states, axis=2, keepdims=True)
        answer = slice(-1 - len(window.answer), -1)
        cosines = units[:, answer] @ units[:, 1 : 1 + window.evidence_length].mT
        return Encoding(
            logits[0],
            states[:, answer].swapaxes(0, 1).astype(np.float16),
            cosines.max(axis=2, initial=0).T,
        )
