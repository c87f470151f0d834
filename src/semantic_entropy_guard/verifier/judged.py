"""A verifier built on any judge: one NLI pair for each claim, and a second with more evidence."""

from collections.abc import Sequence

import numpy as np

from semantic_entropy_guard.nli.protocol import CONTRADICTION, ENTAILMENT, Judge
from semantic_entropy_guard.text.assertions import MAX_DOUBT, assertiveness
from semantic_entropy_guard.text.normalise import in_context, plain
from semantic_entropy_guard.verifier.index import evidence_index, terms
from semantic_entropy_guard.verifier.protocol import Reading

CLOSE_WORDS, _WIDE_WORDS = 80, 220  # of the evidence, in the first pair and in the second
_SETTLED = 0.05  # the doubt under which the second pair isn't needed
_SHORT_WORDS = 6


class JudgeVerifier:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    def verify(
        self, question: str, evidence: Sequence[str], claims: Sequence[str]
    ) -> list[Reading]:
        # A judge finds no evidence for "Hello", so it is asked only about what asserts something.
        readings = [Reading(0.0)] * len(claims)
        asked = [n for n, claim in enumerate(claims) if assertiveness(claim, question) >= MAX_DOUBT]
        texts = as_hypotheses(question, claims)
        found = self.read(evidence, [texts[number] for number in asked])
        for number, reading in zip(asked, found, strict=True):
            readings[number] = reading
        return readings

    def read(self, evidence: Sequence[str], hypotheses: Sequence[str]) -> list[Reading]:
        """The better of the two readings of each."""
        found = dict(zip(hypotheses, read_pairs(self._judge, evidence, hypotheses), strict=True))
        doubted = [text for text, reading in found.items() if reading.unsupported > _SETTLED]
        wider = read_pairs(self._judge, evidence, doubted, _WIDE_WORDS)
        for text, reading in zip(doubted, wider, strict=True):
            found[text] = min(found[text], reading, key=lambda one: one.unsupported)
        return [found[text] for text in hypotheses]


def as_hypotheses(question: str, claims: Sequence[str]) -> list[str]:
    """An answer that opens with a few words, such as "Yes.", means nothing without its question."""
    texts = list(map(plain, claims))
    if len(terms(texts[0])) <= (_SHORT_WORDS if len(texts) == 1 else 1):
        texts[0] = in_context(question, texts[0])
    return texts


def read_pairs(
    judge: Judge, evidence: Sequence[str], hypotheses: Sequence[str], words: int = CLOSE_WORDS
) -> list[Reading]:
    """Each hypothesis against the statements that bear most on it."""
    index = evidence_index(tuple(evidence))
    pairs = [(index.excerpt([text], words), text) for text in hypotheses]
    rows = np.asarray(judge.judge(pairs), float) if pairs else ()
    return [
        Reading(1 - float(row[ENTAILMENT]), (), premise, float(row[CONTRADICTION]))
        for (premise, _), row in zip(pairs, rows, strict=True)
    ]
