"""Joins an English question and a short answer into one statement.

Given "Who designed the tower? The mayor", an NLI model mostly checks that the evidence has a
mayor in it. Given "The mayor designed the tower", it checks the claim. Rough grammar will do.
"""

import re

from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.words import content_words, word_count

_AUXILIARY = r"is|are|was|were|do|does|did|has|have|had|can|could|will|would|should|must|may|might"
_QUESTION = re.compile(
    rf"""(?P<before>.*?) \b(?P<asking>
            how\ (?:many|much|long|old|far|often|\w+(?=\ (?:is|was|are|were)\b))
            |what|which|whom|whose|who|when|where|why|how)\b
        (?: (?P<topic>(?:\ [\w'-]+){{0,4}}?) \ (?P<verb>{_AUXILIARY})\b )? (?P<rest>.*)""",
    re.IGNORECASE | re.VERBOSE,
)
_LINKS = {"when": "in", "where": "in", "why": "because of", "how": "by"}
_OWN_LINK = re.compile(
    r"(?:in|on|at|by|to|for|from|with|after|before|during|between|within|because|through|when)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(r"(?:it|its|he|his|she|her|they|their|this|that|the answer)\b", re.I)
_CLAUSE_WORD = re.compile(rf"\b(?:{_AUXILIARY}|you|we|yes|no)\b", re.IGNORECASE)
_SOURCE = r"(?:source|document|doc|passage|context) #?\d{1,2}\b"
_CITATION = re.compile(
    rf"(?: |(?<=[.!?]))(?:\[\d{{1,2}}(?:, ?\d{{1,2}})*\])+(?=[.,;!?]| (?-i:[A-Z])|$)"
    rf"| ?[\[(]{_SOURCE}[\])]|(?:, )?\b(?:according to|as stated in|based on) {_SOURCE},?",
    re.IGNORECASE,
)
_MAX_ANSWER_WORDS, _MAX_QUESTION_WORDS = 12, 40


def without_citations(text: str) -> str:
    """The plain text without "[2]" or "according to source 2", which the evidence never says."""
    return _CITATION.sub("", plain(text)).strip() or plain(text)


def refers_back(sentence: str) -> bool:
    return bool(_REFERS_BACK.match(sentence))


def stands_alone(answer: str) -> bool:
    """Whether an answer looks like a sentence that says what it is about."""
    answer = plain(answer)
    is_sentence = answer.endswith((".", "!")) and word_count(answer) >= (
        4 if _CLAUSE_WORD.search(answer) else 6
    )
    return is_sentence and not refers_back(answer)


def statement(question: str, answer: str) -> str | None:
    """`None` where the answer is a sentence already, or the question has no gap to put it in."""
    question, answer = plain(question).rstrip("?. "), plain(answer).rstrip(". ")
    if word_count(answer) > _MAX_ANSWER_WORDS or word_count(question) > _MAX_QUESTION_WORDS:
        return None
    asked = content_words(question)
    parts = _QUESTION.fullmatch(question)
    if parts is None or re.match(rf"(?:{_AUXILIARY}|tell|explain)\b", question, re.IGNORECASE):
        return None
    if len(asked & content_words(answer)) >= max(2, len(asked) / 2):
        return None
    before, asking, rest = parts["before"], parts["asking"].lower(), parts["rest"]
    topic, verb = parts["topic"] or "", (parts["verb"] or "").lower()
    if asking in _LINKS and not _OWN_LINK.match(answer):
        answer = f"{_LINKS[asking]} {answer}"
    if asking == "how many" and not content_words(topic) & content_words(answer):
        answer += topic
    lead = before.strip()
    fronted = lead.lower() if len(lead.split()) == 1 else ""  # "In which year ..."
    opening = "" if fronted else before
    if verb in ("do", "does", "did"):
        text = f"{opening}{rest} {fronted} {answer}"
    elif asking in ("how tall", "how old", "how high", "how deep", "how wide"):
        text = f"{opening}{rest} {verb} {answer} {asking[4:] * (asking[4:] not in answer)}"
    elif verb and (asking in _LINKS or fronted):
        copula = verb if verb in ("is", "are", "was", "were") else ""
        text = f"{opening}{rest} {copula} {fronted} {answer}"
    else:
        text = f"{before}{answer} {verb}{rest}"
    return " ".join(text.split()) + "."
