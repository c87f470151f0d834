"""Whether prompt text, which nobody called evidence, bears on a question or on a claim."""

import re

from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.excerpts import Source
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import share_found, word_count

_INSTRUCTION = re.compile(
    r"(?:please |always |only |never |do not |don't )*"
    r"(?:you are (?:an?|the)|you're an?|you (?:will|should)|your (?:task|job|role)"
    r"|if you (?:do|can)|answer|respond|reply|use|be|keep|write|say|tell|give|help|act|summari[sz]e"
    r"|extract|explain|cite|avoid|follow|read|make up|given the)\b|[\w ]{1,30}:$|.*\?$",
    re.IGNORECASE,
)
# What users say about themselves, or have heard, is no source.
_REMARK = re.compile(r"(?:(?:hi|hello|hey|so|well)\W+)?(?:I|my|someone|we're)\b", re.IGNORECASE)
_MIN_DOCUMENT_WORDS = 25  # less isn't expected to hold the whole answer
# Prompt text is about the question from this much of its words, or this close an embedding.
_TOPIC_SHARE, _TOPIC_COSINE = 0.66, 0.5
_RELATED_COSINE = 0.35


def is_on_topic(
    prompt: Source, question: ParsedText, answer: ParsedText, comparer: Comparer
) -> bool:
    """Whether the prompt's statements are about the question, or the answer draws on them."""
    facts = prompt.without(lambda text: _INSTRUCTION.match(text) or _REMARK.match(text))
    if word_count(facts.whole.text) < _MIN_DOCUMENT_WORDS:
        return False
    new_words = answer.words - question.words
    if word_count(answer.text) >= 20 and share_found(new_words, facts.words) >= 0.5:
        return True  # a summary or an extraction, whose question names no topic
    best = facts.sentences[facts.ranked(question)[0]]
    if len(question.words) > 1 and share_found(question.words, best.words) >= _TOPIC_SHARE:
        return True
    return _cosine(question, best, comparer) >= _TOPIC_COSINE


def touches(source: Source, claim: ParsedText, comparer: Comparer) -> bool:
    """NLI models call unrelated texts contradictory, so those are never shown to them."""
    best = source.sentences[source.ranked(claim)[0]]
    if _REMARK.match(best.text):
        return False
    return len(claim.words & best.words) >= 2 or _cosine(claim, best, comparer) >= _RELATED_COSINE


def _cosine(one: ParsedText, other: ParsedText, comparer: Comparer) -> float:
    cosines = comparer.cosines([one.text], [other.text])
    return 0.0 if cosines is None else float(cosines[0, 0])
