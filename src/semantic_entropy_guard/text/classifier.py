"""A tiny convolutional classifier of sentences. It needs no other model, so it serves any judge."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import regex
from numpy.typing import NDArray
from safetensors import safe_open

PADDING, UNKNOWN, FIRST_WORD = range(3)
WIDTH = 5  # tokens that the convolution sees at once
FLAGS = 4
_TOKEN = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|\d+|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}]]+|[^\s*]",
    regex.VERSION1,
)


def tokenise(text: str) -> list[str]:
    return _TOKEN.findall(text.replace("’", "'"))


def encode(
    vocabulary: Mapping[str, int], sentence: str, question: str
) -> tuple[list[int], list[list[bool]], list[int]]:
    """The sentence's ids, each token's flags, and the question's ids."""
    tokens, asked = tokenise(sentence) or [""], [word.casefold() for word in tokenise(question)]
    stems = {word[:5] for word in asked}
    flags = [
        [t.casefold()[:5] in stems, place > 0 and t[:1].isupper(), t.isdigit(), not t.isascii()]
        for place, t in enumerate(tokens)
    ]
    ids = [vocabulary.get(token.casefold(), UNKNOWN) for token in tokens]
    return ids, flags, [vocabulary.get(word, UNKNOWN) for word in asked[:WIDTH]] or [UNKNOWN]


class SentenceClassifier:
    """Each token votes in its context and one vote is enough, so nothing hides in a long sentence.

    The weights' first axis is an ensemble. `training/sentences.py` trains them.
    """

    def __init__(self, path: Path) -> None:
        with safe_open(path, "numpy") as file:
            self._weights = {n: file.get_tensor(n).astype(np.float32) for n in file.offset_keys()}
            words: Sequence[str] = json.loads(file.metadata()["vocabulary"])
        self._vocabulary = {word: number for number, word in enumerate(words, FIRST_WORD)}

    def probability(self, sentence: str, question: str = "") -> float:
        ids, flags, asked = encode(self._vocabulary, sentence, question)
        if all(id == UNKNOWN for id in ids):
            return 1.0  # what it can't read, it can't clear
        w = self._weights
        embedded = w["embedding"][:, ids] + np.array(flags, np.float32) @ w["flags"]
        padded = np.pad(embedded, ((0, 0), (WIDTH // 2, WIDTH // 2), (0, 0)))
        around = np.concatenate([padded[:, at : at + len(ids)] for at in range(WIDTH)], axis=2)
        local = _relu(around @ w["convolution"] + w["local_bias"])
        context = local.max(axis=1, keepdims=True) @ w["context"]
        context += w["embedding"][:, asked].mean(axis=1, keepdims=True) @ w["question"]
        votes = _relu(local @ w["local"] + context + w["hidden_bias"]) @ w["vote"] + w["vote_bias"]
        return float(0.5 + np.tanh(np.logaddexp.reduce(votes, axis=1).mean() / 2) / 2)


def _relu(values: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(values, 0)
