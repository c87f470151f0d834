"""Whether the samples agree on the part of a paragraph that answers the question.

A guessing model repeats the question and its own asides word for word, and varies only the name or
the figure that was asked for. Judged as sentences, such paragraphs mostly agree.
"""

from collections.abc import Sequence
from statistics import fmean

from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.scoring.risk import Signals
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.questions import asks_for_one_fact
from semantic_entropy_guard.text.words import share_found

_MAX_TERMS = 6


def key_sentence(question: ParsedText, claims: Sequence[ParsedText]) -> int | None:
    """The first that is about the question and has a new name or number, unless it lists many."""
    if not asks_for_one_fact(question.text):
        return None
    for index, claim in enumerate(claims):
        if claim.words & question.words and (terms := claim.key_terms - question.words):
            return index if len(terms) <= _MAX_TERMS else None
    return None


def key_fact_signals(question: ParsedText, claim: ParsedText, samples: Sequence[Source]) -> Signals:
    return {
        name: 1 - fmean(share_found(words - question.words, sample.words) for sample in samples)
        for name, words in (("other_key_terms", claim.key_terms), ("other_words", claim.words))
    }
