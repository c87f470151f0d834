"""Reads from a tool's output whether the tool did its job."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from semantic_entropy_guard.agents.outputs import MAX_LITERAL, label, read
from semantic_entropy_guard.scoring.fields.place import word_set
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words

# "recorded" is data or a receipt ("Parcel moved to bay 4"), as tools mostly give for work done.
Outcome = Literal["done", "recorded", "unclear", "refused"]
_PRECEDENCE: tuple[Outcome, ...] = ("refused", "done", "unclear")

_FAILURE = re.compile(
    r"\W*(?:\w*(?:error|exception)\b ?[:(\d-]|traceback \(|fail(?:ed|ure)\b|could(?: not|n't)"
    r"|unable|cannot|(?:http )?[45]\d\d:? (?-i:[A-Z][a-z]+)(?: \w+){0,2}(?:$|[:.]))"
    r"|(?![^.\n]*\b(?:no|0|none|passed)\b)[^.\n]{0,40}"
    r"\b(?:failed|declined|denied|rejected|timed out|not found)(?:$|[.:,])",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"^\W*(?:sorry\W+)?(?:there (?:is|are) |found )?(?:no|0|nothing|unknown)\b"
    r"|\b(?:not[ _]found|does(?: not|n't) exist|no (?:such|match\w*|results?))\b"
    r"|\b(?:found|exists|results?|matches|hits)\W{1,4}(?:false|null|none|\[\])",
    re.IGNORECASE,
)
_BRIEF_MISS = 500
_FAILED_STATES = {"error", "failed", "failure", "declined", "denied", "rejected"}
BRIEF = 2000  # characters, as in an action's confirmation or refusal
_NO_NEWS = re.compile(r"None$|null$|20[0-4] (?:OK|Created|Accepted|No Content)")
_RECEIPT = re.compile(r"(?:(?!(?:is|are|was|were|has|have) )[\w-]+ ){0,3}\w+ed (?:to|for|on|at) ")
_WORD = re.compile(r"\bout of\b|[a-z]+(?:'t)?")
_PAST = re.compile(r"\w+ed|set|reset|put|sent|paid|bought|sold|made|written|frozen")
_CONFIRMS = word_set(
    """ok okay true done success successful successfully succeeded complete completed confirmed
    created updated changed saved added removed scheduled queued accepted approved applied
    processed issued submitted modified started sent paid set now"""
)
_HINDERS = word_set(
    """no not never nothing cannot false insufficient exceeds exceeded require requires required
    needs must only outside too locked frozen blocked suspended expired invalid ineligible full
    unavailable forbidden unauthorized refused denied declined rejected conflict pending awaiting
    skipped unchanged limited restricted"""
)
_PERMITS = content_words("eligible allowed permitted authorized valid found available")
_TELLING = word_set("status state result outcome action code reason message detail")


def reports_failure(output: str) -> bool:
    is_object = output.lstrip().startswith("{")
    data = read(output) if is_object or len(output) <= MAX_LITERAL else output
    if not isinstance(data, dict):
        return isinstance(data, str) and bool(_FAILURE.match(data[:200]))
    states = {str(data.get(key)).lower() for key in ("status", "result", "state")}
    has_errors = isinstance(data.get("errors"), list) and data["errors"]
    says_no = data.get("ok") is False or data.get("success") is False
    return bool(data.get("error") or has_errors or says_no or states & _FAILED_STATES)


def finds_nothing(output: str) -> bool:
    """Whether a search or a lookup came back empty, which is no error."""
    return len(output) <= _BRIEF_MISS and bool(_NOTHING.search(output))


def outcome_of(tool: str, output: str) -> Outcome:
    """By its words, for an action that reports no failure. Many refuse as "It is locked" does."""
    if len(output) > BRIEF:  # anything longer is what was asked for
        return "done"
    data, own = read(output), content_words(label(tool))
    if isinstance(data, dict) and data:
        signs = [_field_says(key, value, own) for key, value in _fields(data)]
        return next((sign for sign in _PRECEDENCE if sign in signs), "recorded")
    is_prose = isinstance(data, str) and (" " in data or data.replace("_", "").isalpha())
    if not is_prose or _NO_NEWS.match(data):
        return "done"
    said = _words_say(data, own)
    return "recorded" if said == "unclear" and _RECEIPT.match(data) else said


def _fields(data: Any) -> Iterator[tuple[str, Any]]:
    """The top two levels tell of the action. Deeper ones only describe what it acted on."""
    for key, value in data.items():
        inner = value.items() if isinstance(value, dict) else [(key, value)]
        yield from ((label(name), part) for name, part in inner)


def _field_says(key: str, value: Any, own: frozenset[str]) -> Outcome | None:
    words = key.split()
    if _TELLING.intersection(words) and isinstance(value, str):
        return _words_say(value, own)
    if _TELLING.intersection(words) and type(value) is int and 200 <= value < 600:
        return "done" if value < 300 else "refused"
    if any(_confirms(word, own) for word in words) or frozenset() < content_words(key) <= _PERMITS:
        return "refused" if value in (False, []) else None if value is None else "done"
    return "refused" if value is True and _words_say(key, own) == "refused" else None


def _words_say(text: str, own: frozenset[str]) -> Outcome:
    """The first sign decides: "Booked, no deposit needed", but "It can't be booked"."""
    for number, sentence in enumerate(sentences(text)):
        for word in _WORD.findall(sentence.casefold().replace("’", "'")):
            if _confirms(word, own) and (number == 0 or content_words(word) & own):
                return "done"
            if word in _HINDERS or word.endswith(("'t", "out of")):
                return "refused"
    return "unclear"


def _confirms(word: str, own: frozenset[str]) -> bool:
    return word in _CONFIRMS or bool(_PAST.fullmatch(word) and content_words(word) & own)
