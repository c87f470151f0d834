"""Checks each field against the source document, which samples that all agree can't do."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

from semantic_entropy_guard.scoring.fields import arithmetic
from semantic_entropy_guard.scoring.fields.comparison import (
    CLASSES,
    Field,
    require_judgeable,
    statement,
)
from semantic_entropy_guard.scoring.fields.derived import OPINIONS, DerivedValues
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.grounding import Grounder, Grounding
from semantic_entropy_guard.scoring.fields.misplaced import misplaced
from semantic_entropy_guard.scoring.fields.place import word_set
from semantic_entropy_guard.scoring.fields.source import source_document
from semantic_entropy_guard.scoring.fields.values import Kind, is_id_by_name
from semantic_entropy_guard.scoring.job import Job
from semantic_entropy_guard.text.parsed import ParsedText
from semantic_entropy_guard.text.words import content_words, share_found

_COMPOSED = word_set(
    """reasoning rationale explanation justification analysis thought thoughts comment comments note
    notes suggestion suggestions suggested recommendation recommendations advice reply response
    message question questions translation translated query next"""
)
_STATEMENT_WORDS, _UNBACKED = 4, 0.05
# Contradiction, in every window. The judge is quick to call a terse label contradicted.
_CLEARLY, _CLEARLY_FOR_A_LABEL = 0.95, 0.98


@dataclass(frozen=True)
class Backing:
    grounding: float
    evidence: str | None = None
    fault: str | None = None  # a plain one, as the words between the field and the document


_LACKING = Backing(0.0, fault="is not in")
_CONTRADICTED = "is contradicted by"


def backings(fields: Sequence[Field], job: Job) -> list[Backing | None]:
    """`None` where the document has no bearing on a field, or there is no document."""
    if (document := source_document(job.case, fields)) is None:
        return [None] * len(fields)
    found = [document.find(field.value) for field in fields]
    worded = {
        index: _claim(field)
        for index, field in enumerate(fields)
        if not found[index] and _is_for_the_judge(field)
    }
    require_judgeable(len(worded))
    evidence, whole = (
        Grounder(document.passages, job.comparer),
        ParsedText(" ".join(document.passages)),
    )
    groundings = dict(zip(worded, evidence.ground(list(worded.values())), strict=True))
    derived = DerivedValues(fields, document)
    elsewhere = misplaced(list(compress(fields, found)), document, evidence)

    def backing(index: int, field: Field) -> Backing | None:
        if field.value.kind is Kind.NUMBER and (labelled := _number_backing(field, document)):
            return labelled
        if window := elsewhere.get(field.place.path):
            return Backing(0.0, window, _CONTRADICTED)
        if found[index]:
            return Backing(1.0, found[index])
        if field.value.kind in (Kind.NUMBER, Kind.DATE):
            return None if derived.explain(field) else _LACKING
        if grounding := groundings.get(index):
            return _text_backing(field, grounding, whole, derived)
        return _LACKING if _is_copied_id(field) else None

    return [backing(index, field) for index, field in enumerate(fields)]


def _is_for_the_judge(field: Field) -> bool:
    value, place = field.value, field.place
    if value.kind is Kind.TEXT or field.is_name:
        return True
    # The judge can't read codes such as CHF, nor tell which item of a list a label is about.
    is_label = value.kind in (Kind.WORD, Kind.ENUM) and len(value.text) > 3
    return (
        (is_label or value.kind is Kind.BOOLEAN)
        and not place.is_in_list
        and not place.is_named(OPINIONS)
    )


def _claim(field: Field) -> str:
    if field.value.kind is Kind.BOOLEAN:
        return f"{field.place.label.capitalize()}: {'yes' if field.value.key else 'no'}"
    return statement(field.place, field.value)


def _is_copied_id(field: Field) -> bool:
    """Unlike a label such as `en-GB`, it can only have come from the document."""
    text = field.value.text
    return (
        field.value.kind is Kind.ID
        and not field.place.is_named(CLASSES | OPINIONS)
        and ("@" in text or "://" in text or sum(map(str.isdigit, text)) >= 2)
        and (is_id_by_name(field.place) or not re.fullmatch(r"[\d.]+[a-z]+|\d{4}-\d\d|P\w+", text))
    )


def _text_backing(
    field: Field, grounding: Grounding, document: ParsedText, derived: DerivedValues
) -> Backing:
    backing = Backing(grounding.entailment, grounding.window)
    if grounding.entailment >= 0.5:
        return backing
    is_label = field.value.kind in (Kind.WORD, Kind.ENUM)
    if min(grounding.contradictions) > (_CLEARLY_FOR_A_LABEL if is_label else _CLEARLY):
        return replace(backing, fault=_CONTRADICTED)
    if field.is_name and content_words(field.value.text) - document.words:
        return replace(backing, fault=_LACKING.fault)
    if _is_invented_text(field, grounding, document):
        return replace(backing, fault="is not backed by")
    if not all(
        map(derived.allow, ParsedText(field.value.text).figures.missing_from(document.figures))
    ):
        return replace(backing, fault="has a figure that is not in")
    return backing


def _is_invented_text(field: Field, grounding: Grounding, document: ParsedText) -> bool:
    """A statement of fact in words that are mostly new. Labels and advice may be."""
    words = content_words(field.value.text)
    return (
        len(words) >= _STATEMENT_WORDS
        and grounding.entailment < _UNBACKED
        and share_found(words, document.words) <= 0.5
        and not field.place.is_named(CLASSES | OPINIONS | _COMPOSED)
    )


def _number_backing(field: Field, document: Document) -> Backing | None:
    """Where the document gives a number under the field's own name, no other will do."""
    if not (labelled := document.labelled(field.place)):
        return None
    if sentence := labelled.get(abs(float(field.value.number))):
        return Backing(1.0, sentence)
    if arithmetic.is_conversion(field.value.number, labelled):
        return None
    return Backing(0.0, next(iter(labelled.values())), _CONTRADICTED)
