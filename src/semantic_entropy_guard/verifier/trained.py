"""The default verifier: a trained head on the NLI model's own states."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
from safetensors.numpy import load_file

from semantic_entropy_guard.nli.backend import STATE_LAYERS, Backend, padded
from semantic_entropy_guard.nli.protocol import Judge
from semantic_entropy_guard.nli.text_format import TextFormat
from semantic_entropy_guard.verifier.encoder import Encoder, Encoding
from semantic_entropy_guard.verifier.head import Floats, Head
from semantic_entropy_guard.verifier.index import TERM, evidence_index
from semantic_entropy_guard.verifier.protocol import Reading
from semantic_entropy_guard.verifier.tokens import AnswerTokens, read_tokens
from semantic_entropy_guard.verifier.windows import Window

WEIGHTS = Path(__file__).parent.parent / "weights" / "verifier.safetensors"
_PROBE = ("The ferry leaves at nine.", "It leaves at noon.")
_SAME_MODEL = 0.95  # the cosine between two runs of one model on the probe, in any precision
_PASSAGE_WORDS = 60
_POINT_FROM = 0.3  # the doubt from which a claim's words are pointed out
_NEAR_THE_WORST = 1.0  # in log-odds


@runtime_checkable
class HasStates(Judge, Protocol):
    """A judge that runs in this process."""

    text_format: TextFormat
    backend: Backend

    def __hash__(self) -> int: ...


class TrainedVerifier:
    """Safe to share across threads. `encode` replaces the model's pass, as a cache of them does."""

    def __init__(
        self,
        judge: HasStates,
        weights: Mapping[str, Floats] | None = None,
        encode: Callable[[Window], Encoding] | None = None,
    ) -> None:
        self._judge, self._encode = judge, encode or Encoder(judge.backend)
        self._weights = weights or _shipped()

    @classmethod
    def if_trained_on(cls, judge: HasStates) -> TrainedVerifier | None:
        """The model is known by what it computes, since a copy in a folder can have any name."""
        found, expected = signature(judge), _shipped()["signature"]
        is_same = found.shape == expected.shape and found @ expected > _SAME_MODEL
        return cls(judge) if is_same else None

    def verify(
        self, question: str, evidence: Sequence[str], claims: Sequence[str]
    ) -> list[Reading]:
        index = evidence_index(tuple(evidence))
        tokens = read_tokens(self._judge.text_format, self._encode, question, index, claims)
        by_token, by_claim = Head(self._weights).log_odds(tokens)
        doubts = (1 + np.tanh(by_claim / 2)) / 2
        odds = np.exp(tokens.logits[np.unique(tokens.claim, return_index=True)[1]])
        contradictions = odds[:, self._judge.text_format.labels.index("contradiction")] / odds.sum(
            1
        )
        return [
            Reading(
                float(doubt),
                _worst_words(claim, tokens, by_token, number) if doubt >= _POINT_FROM else (),
                index.excerpt([claim] if len(claims) > 1 else [claim, question], _PASSAGE_WORDS),
                float(min(contradictions[number], doubt)),
            )
            for number, (claim, doubt) in enumerate(zip(claims, doubts, strict=True))
        ]


def signature(judge: HasStates) -> Floats:
    """The direction of the model's last kept states on a fixed pair; empty if it gives none."""
    tokens = padded([judge.text_format.tokenizer.encode(*_PROBE)], judge.text_format.pad_id)
    _, *layers = judge.backend.outputs(tokens)
    if len(layers) != len(STATE_LAYERS):
        return np.empty(0, np.float32)
    return np.asarray(layers[-1].ravel() / np.linalg.norm(layers[-1]))


def _worst_words(
    claim: str, tokens: AnswerTokens, log_odds: Floats, number: int
) -> tuple[tuple[int, int], ...]:
    """Whole words, with neighbours joined into phrases."""
    spans, doubts = tokens.span[tokens.claim == number], log_odds[tokens.claim == number]
    words = [word.span() for word in TERM.finditer(claim)]
    by_word = [doubts[(spans[:, 0] < b) & (spans[:, 1] > a)].max(initial=-np.inf) for a, b in words]
    limit = min(max(by_word, default=0) - _NEAR_THE_WORST, 0)
    phrases: list[tuple[int, int]] = []
    for place, (start, end) in enumerate(words):
        if by_word[place] >= limit:
            continues = place > 0 and by_word[place - 1] >= limit
            phrases.append((phrases.pop()[0] if continues else start, end))
    return tuple(phrases)


@cache
def _shipped() -> dict[str, Floats]:
    return {name: value.astype(np.float32) for name, value in load_file(WEIGHTS).items()}
