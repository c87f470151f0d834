"""Lays out the model's passes: each has some claims, and the evidence that bears on them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

from semantic_entropy_guard.nli.text_format import TextFormat
from semantic_entropy_guard.text.sentences import Span
from semantic_entropy_guard.verifier.index import EvidenceIndex

# All in tokens.
_PIECE = 140  # of the answer in one pass, unless all of it fits beside all of the evidence
_QUESTION = 96
_SHORT_ANSWER = 10  # it means nothing alone, so its question goes with it
_MIN_EVIDENCE, _EVIDENCE_A_TOKEN = 256, 2
_SPECIAL = 3


@dataclass(frozen=True)
class Token:
    id: int
    claim: int
    span: Span  # in its claim


@dataclass(frozen=True)
class Window:
    """`[CLS] evidence question [SEP] answer [SEP]`. The answer's tokens come last."""

    ids: list[int]
    evidence_length: int
    answer: Sequence[Token]


def windows(
    text_format: TextFormat, question: str, index: EvidenceIndex, claims: Sequence[str]
) -> Iterator[Window]:
    tokenizer = text_format.tokenizer
    first, separator = tokenizer.encode("").ids

    @cache
    def ids_of(text: str) -> list[int]:
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    asked = ids_of(question)
    if len(asked) > _QUESTION:
        asked = [*asked[: _QUESTION // 2], *asked[-_QUESTION // 2 :]]
    by_claim = [_tokens(text_format, number, claim) for number, claim in enumerate(claims)]
    length, room = sum(map(len, by_claim)), text_format.max_tokens - _SPECIAL - len(asked)
    few = index.statements[: text_format.max_tokens]
    fits_whole = length + sum(len(ids_of(statement)) for statement in few) <= room
    for piece in [list(chain(*by_claim))] if fits_whole else _pieces(by_claim, length):
        space = min(room - len(piece), _MIN_EVIDENCE + _EVIDENCE_A_TOKEN * len(piece))
        about = [question, *(claims[n] for n in dict.fromkeys(token.claim for token in piece))]
        chosen = index.select(about, space, lambda statement: len(ids_of(statement)))
        evidence = [id for number in chosen for id in ids_of(index.statements[number])][:space]
        between = [separator, *asked] if length <= _SHORT_ANSWER else [*asked, separator]
        answer = [token.id for token in piece]
        yield Window([first, *evidence, *between, *answer, separator], len(evidence), piece)


def _tokens(text_format: TextFormat, number: int, claim: str) -> list[Token]:
    """With a full stop where it has none, or the items of a list would run together."""
    ending = "" if claim.rstrip().endswith((".", "!", "?", ":", "。", "।")) else "."
    encoded = text_format.tokenizer.encode(claim.rstrip() + ending, add_special_tokens=False)
    return [Token(id, number, span) for id, span in zip(encoded.ids, encoded.offsets, strict=True)]


def _pieces(by_claim: Sequence[list[Token]], length: int) -> Iterator[list[Token]]:
    """Of about equal size. A claim is cut only if it is longer than a piece."""
    even = length / math.ceil(length / _PIECE)
    piece: list[Token] = []
    for tokens in by_claim:
        for start in range(0, len(tokens), _PIECE):
            part = tokens[start : start + _PIECE]
            is_full = len(piece) + len(part) / 2 > even or len(piece) + len(part) > _PIECE * 1.25
            if piece and is_full and length > len(part):
                yield piece
                length, piece = length - len(piece), []
                even = length / max(round(length / _PIECE), 1)
            piece += part
    yield piece
