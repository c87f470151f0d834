"""Finds the document that a structured answer was meant to follow from, if there is one."""

import re
from collections.abc import Sequence

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.scoring.evidence import NOTHING_FOUND
from semantic_entropy_guard.scoring.fields.comparison import Field
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.values import Kind
from semantic_entropy_guard.text.assertions import states_a_fact
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.words import content_words, share_found

_SCHEMA_LINE = re.compile(r'^.*"(?:properties|description|maximum|minimum)":.*', re.MULTILINE)
_COPIED = (Kind.NUMBER, Kind.DATE, Kind.ID)
_SEVERAL = 3  # values or figures: so many are no coincidence
_MAX_CLASSIFIED = 200  # sentences


def source_passages(case: Case, fields: Sequence[Field]) -> tuple[str, ...]:
    """An answer from general knowledge must not be held to a bare question or to instructions."""
    passages = tuple(filter(str.strip, case.evidence))
    if not passages and case.retrieved == ():
        passages = (NOTHING_FOUND,)
    prompt = tuple(_SCHEMA_LINE.sub("", text) for text in (*case.prompt_text, case.question))
    if not passages:
        told = [one for text in prompt for one in sentences(text) if not one.endswith(("?", "？"))]
        if not (
            _copies_from(told, fields, case.question)
            or _is_about(told, fields)
            or _presents_material(prompt[-1])
        ):
            return ()
    return (*passages, *filter(str.strip, prompt))


def _copies_from(told: Sequence[str], fields: Sequence[Field], question: str) -> bool:
    document = Document(told)
    copied = [f.value for f in fields if f.value.kind in _COPIED or f.value.text.istitle()]
    found = list(filter(None, map(document.find, copied)))
    if not found or len(found) < min(_SEVERAL, len(copied) / 2):
        return False
    if len(found) == len(copied) or len(sentences(question)) > 1:
        return True
    # An answer to "Give the population of Paris in 2020" echoes all of the request's figures.
    request = Document([question])
    used = Document([value.text for value in copied]).numbers
    return bool(request.numbers.keys() - used) or sum(map(bool, map(request.find, copied))) < len(
        found
    )


def _is_about(told: Sequence[str], fields: Sequence[Field]) -> bool:
    """The values may all be invented, but the prompt's facts are about the same things."""
    facts = list(filter(states_a_fact, told[:_MAX_CLASSIFIED])) + list(told[_MAX_CLASSIFIED:])
    names = content_words(" ".join(word for field in fields for word in field.place.name))
    is_on_topic = bool(names) and share_found(names, content_words(" ".join(facts))) >= 0.5
    return is_on_topic and len(Document(facts).numbers) >= _SEVERAL


def _presents_material(question: str) -> bool:
    """As in "Extract the order: two lamps for $80", where nothing further is asked."""
    material = question.partition(":")[2]
    return "?" not in material and len(Document([material]).numbers) >= _SEVERAL
