"""Everything that the head reads about each token of an answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.nli.text_format import TextFormat
from semantic_entropy_guard.verifier.encoder import Encoding
from semantic_entropy_guard.verifier.index import EvidenceIndex
from semantic_entropy_guard.verifier.matching import Matcher
from semantic_entropy_guard.verifier.windows import Window, windows

_HEAD_LAYERS = 3  # the last of those kept; the lower ones serve only for matching


@dataclass(frozen=True)
class AnswerTokens:
    """One row for each token, in the answer's order."""

    claim: NDArray[np.int64]
    span: NDArray[np.int64]  # in its claim
    states: NDArray[np.float16]
    features: NDArray[np.float32]
    logits: NDArray[np.float32]  # of its pass, as an NLI pair


def read_tokens(
    text_format: TextFormat,
    encode: Callable[[Window], Encoding],
    question: str,
    index: EvidenceIndex,
    claims: Sequence[str],
) -> AnswerTokens:
    passes = [(window, encode(window)) for window in windows(text_format, question, index, claims)]
    tokens = [token for window, _ in passes for token in window.answer]
    matches = list(map(Matcher(question, index).by_character, claims))
    matched = [matches[t.claim][min(t.span[1] - 1, len(claims[t.claim]))] for t in tokens]
    modelled = [
        np.hstack([found.nearest, np.tile(_as_a_pair(window, found), (len(window.answer), 1))])
        for window, found in passes
    ]
    return AnswerTokens(
        np.array([token.claim for token in tokens]),
        np.array([token.span for token in tokens]),
        np.concatenate([found.states[:, -_HEAD_LAYERS:] for _, found in passes]),
        np.hstack([matched, np.concatenate(modelled)], dtype=np.float32),
        np.concatenate(
            [np.tile(found.logits, (len(window.answer), 1)) for window, found in passes]
        ),
    )


def _as_a_pair(window: Window, found: Encoding) -> NDArray[np.float32]:
    """The NLI model's own opinion, which is worth more the less of the answer it is about."""
    logits = (found.logits - found.logits.mean()) / 4
    brevity = 1 / (1 + len(window.answer) / 40)
    return np.array([*logits, *logits * brevity, brevity], np.float32)
