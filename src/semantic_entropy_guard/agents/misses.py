"""Finds claims that a record is missing, where a lookup has just returned it."""

import re
from collections.abc import Sequence

from semantic_entropy_guard.agents.outcome import finds_nothing, outcome_of
from semantic_entropy_guard.agents.outputs import label
from semantic_entropy_guard.agents.sources import CODE
from semantic_entropy_guard.agents.transcript import Result, as_json, is_lookup
from semantic_entropy_guard.text.words import content_words

_MISSED = re.compile(r"(?:n['’]t|not|able to) (?:find|locate|retrieve) (.+)", re.IGNORECASE)
_ANY_RECORD = content_words("id number detail information record")


def false_miss(sentence: str, results: Sequence[Result]) -> str | None:
    """A part of the record, such as the order's tracking number, may really be missing."""
    if not (missed := _MISSED.search(sentence)) or not (codes := CODE.findall(missed[1])):
        return None
    wanted = content_words(CODE.sub(" ", missed[1])) - _ANY_RECORD
    for result in results:
        name, text, asked = result.call.name, result.text, as_json(result.call.arguments)
        is_meant = is_lookup(name) and frozenset() < wanted <= content_words(label(name))
        if is_meant and all(code in asked and code in text for code in codes) and _found(result):
            return f"reports a miss, but {name[:200]!r} found it"
    return None


def _found(result: Result) -> bool:
    if result.failed or not result.is_trusted or finds_nothing(result.text):
        return False
    return outcome_of(result.call.name, result.text) != "refused"
