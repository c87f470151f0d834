"""Compares one call's arguments: as any structured answer, with what is special to arguments."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from semantic_entropy_guard.agents.sources import CODE, is_id
from semantic_entropy_guard.scoring.comparer import Comparer
from semantic_entropy_guard.scoring.fields.comparison import Field, compare
from semantic_entropy_guard.scoring.fields.dates import readings
from semantic_entropy_guard.scoring.fields.place import Place, Schema
from semantic_entropy_guard.scoring.fields.values import Kind, Value, are_same, read_value
from semantic_entropy_guard.text.units import unit_of
from semantic_entropy_guard.text.words import content_words

# The agreement of a value that can't be shown to be the same: it probably is, or it may be.
_LIKELY, _POSSIBLE = 0.75, 0.4
_FORMULA = re.compile(r"\bx ?(?:\*\*|\^) ?\d|\d\*?x\b")
_SHELL = re.compile(r"\S\s(?:--?[a-zA-Z]|[~.]{0,2}/\w|[|>]\s|&&)")  # a flag, a path or a pipe
_SQL_WRITE = re.compile(
    r"\s*(?:delete\s+from|insert\s+into|update\s+\S+\s+set|(?:drop|alter|truncate)\s+table)\b", re.I
)
_SPELLED = (Kind.WORD, Kind.TEXT, Kind.ID)


def compare_arguments(
    mine: dict[str, Any], theirs: Sequence[dict[str, Any]], schema: Schema, comparer: Comparer
) -> list[Field]:
    if not (mine or any(theirs)):
        return []
    required = schema.get("required") or ()

    def agreement(field: Field, other: Value, found: float, arguments: dict[str, Any]) -> float:
        place, value = field.place, field.value
        if is_id(value) or is_id(other):
            return float(bool(are_same(value, other)))
        if _SHELL.search(value.text) or _SQL_WRITE.match(value.text):  # "saying less" does more
            return float(value.text.rstrip("; ").split() == other.text.rstrip("; ").split())
        if (codes := _codes(value)) and _codes(other) - codes and codes - _codes(other):
            return 0.0  # free text about another order or address
        key = next(iter(place.steps), "")
        if key not in required and None in (mine.get(str(key)), arguments.get(str(key))):
            given = other if mine.get(str(key)) is None else value
            return max(found, _against_default(Place(schema).at(key), given))
        return max(found, _LIKELY * _is_respelling(value, other))

    return [
        replace(
            field,
            agreements=[
                agreement(field, *one)
                for one in zip(field.others, field.agreements, theirs, strict=True)
            ],
        )
        for field in compare(mine, theirs, schema, comparer)
    ]


def _codes(value: Value) -> set[str]:
    return set(CODE.findall(value.text.casefold())) if value.kind is Kind.TEXT else set()


def _against_default(place: Place, given: Value) -> float:
    """How far an optional argument agrees with leaving it out."""
    if place.rule("default") is not None:
        return _LIKELY * _is_respelling(given, read_value(place.rule("default"), place))
    description = str(place.rule("description") or "")
    if given.kind is Kind.BOOLEAN:  # a switch is off unless it says otherwise
        return _LIKELY if not given.key or given.text in description.casefold() else 0.0
    is_described = content_words(given.text) <= content_words(description)
    return _POSSIBLE if given.kind is Kind.NUMBER and not is_described else _LIKELY


def _is_respelling(one: Value, other: Value) -> bool:
    if Kind.DATE in (one.kind, other.kind):  # "Jan.28,2021"
        days = [readings(re.sub(r"(?<=[A-Za-z])\.|,(?=\d)", " ", v.text)) for v in (one, other)]
        return len(days[0]) == 1 and days[0] == days[1]
    if one.kind not in _SPELLED or other.kind not in _SPELLED:
        return False
    short, long = sorted((one.text, other.text), key=len)
    if _FORMULA.search(short) and _as_formula(short) == _as_formula(long):
        return True
    if re.fullmatch(rf"{re.escape(short)}, ?[A-Z][A-Za-z ]+", long):  # "Berkeley, CA"
        return True
    parts = [re.split(r"/|, ?", text) for text in (short, long)]  # "g/mol"
    return len(parts[0]) == len(parts[1]) and all(map(_is_short_form, *parts, strict=True))


def _as_formula(text: str) -> str:
    bare = re.sub(r"^(?:y|f\(x\))=|^lambdax:", "", text.replace(" ", ""))
    return re.sub(r"(?<=\d)\*(?=[a-z])", "", bare.replace("**", "^"))


def _is_short_form(one: str, other: str) -> bool:
    """A plural, a unit's other name, or an abbreviation: "asc", "CA"."""
    short, long = sorted((one, other), key=len)
    if short == long or (short.islower() and len(short) > 2 and long in (f"{short}e", f"{short}s")):
        return True
    if unit_of(short) and unit_of(long):
        return unit_of(short) == unit_of(long)
    if not short or not re.fullmatch(r"[A-Za-z _-]+", short + long):
        return False
    if len(short) > 4 or len(long) < len(short) + 2 or len(long) < 5:
        stems = [content_words(text) for text in (short, long)]
        is_brief = len(short) > 2 and len(stems[0]) == len(re.split("[ _-]", long)) == 1
        return is_brief and stems[0] == stems[1]
    letters = ".*?".join(short) if short.isupper() else short if short.islower() else None
    return letters is not None and bool(re.match(letters, long, re.IGNORECASE))
