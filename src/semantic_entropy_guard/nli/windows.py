"""Splits a pair that is too long for the model, so that nothing is cut off."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.nli.protocol import ENTAILMENT, Pair

_MAX_PIECES = 16  # about 1,500 words
_MARGIN = 12  # for special tokens, and for pieces that tokenise differently on their own


def split_pair(tokenizer: Any, pair: Pair, max_tokens: int) -> list[Pair]:
    """Each piece of the hypothesis, with the window of the premise that shares most with it."""
    room = max_tokens - _MARGIN
    pieces = _spans(tokenizer, pair[1], size=room // 3, step=room // 4)
    if len(pieces) > _MAX_PIECES:
        raise ValueError(f"a text is too long to judge whole: {len(pair[1]):,} characters")
    windows = _spans(tokenizer, pair[0], size=room - room // 3, step=room // 4)
    return [
        (max(windows, key=lambda window: len(window[1] & bigrams))[0], piece)
        for piece, bigrams in pieces
    ]


def combine(pieces: NDArray[np.float32]) -> NDArray[np.float32]:
    """A hypothesis follows only as far as its weakest piece does."""
    return np.asarray(pieces[pieces[:, ENTAILMENT].argmin()])


def _spans(tokenizer: Any, text: str, size: int, step: int) -> list[tuple[str, set[Any]]]:
    encoded = tokenizer.encode(text, add_special_tokens=False)
    ids, offsets = encoded.ids, encoded.offsets
    if len(ids) <= size:
        return [(text, set(pairwise(ids)))]
    starts = [*range(0, len(ids) - size, step), len(ids) - size]
    return [
        (
            text[offsets[start][0] : offsets[start + size - 1][1]],
            set(pairwise(ids[start : start + size])),
        )
        for start in starts
    ]
