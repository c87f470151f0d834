"""Finds values that are in the document, but were taken from the wrong place in it.

The judge calls about one right number in seven contradicted, so it is asked only about names, and
about values that there is already a reason to doubt.
"""

from collections import Counter
from collections.abc import Sequence

from semantic_entropy_guard.scoring.fields.comparison import MAX_JUDGED_FIELDS, Field
from semantic_entropy_guard.scoring.fields.document import Document
from semantic_entropy_guard.scoring.fields.grounding import Grounder
from semantic_entropy_guard.scoring.fields.values import Kind

_SMALL = 12  # two counts are often equal by chance
_CLEARLY_FOR_ANY_NAME = 0.98


def misplaced(fields: Sequence[Field], document: Document, evidence: Grounder) -> dict[str, str]:
    """The paths of those, among fields that the document holds, each with what contradicts it."""
    fields = [field for field in fields if not field.place.is_in_list and _is_telling(field)]
    uses = Counter(field.value.key for field in fields)
    doubted = {
        field.place.path
        for field in fields
        if uses[field.value.key] > 1 or document.labels_another(field.place, field.value)
    }
    asked = [f for f in fields if f.place.path in doubted or f.is_name][:MAX_JUDGED_FIELDS]
    refutations = evidence.refute([_statement(field) for field in asked])
    # Where the judge refuses a value in all of its places, it has only failed to read it.
    accepted = {f.value.key for f, found in zip(asked, refutations, strict=True) if not found}
    return {
        field.place.path: found.window
        for field, found in zip(asked, refutations, strict=True)
        if found
        and (
            field.value.key in accepted
            or document.labels_another(field.place, field.value)
            or (field.is_name and min(found.contradictions) > _CLEARLY_FOR_ANY_NAME)
        )
    }


def _is_telling(field: Field) -> bool:
    value = field.value
    if value.kind is Kind.NUMBER:
        return abs(value.number) > _SMALL
    return field.is_name or value.kind is Kind.ID or bool(value.days)


def _statement(field: Field) -> str:
    value, text = field.value, field.value.text
    if value.kind is Kind.NUMBER:
        text = f"{value.number:,}"
    elif len(value.days) == 1:  # documents often leave out the year
        text = f"{value.days[0].day} {value.days[0]:%B}"
    return f"The {field.place.label} is {text}."
