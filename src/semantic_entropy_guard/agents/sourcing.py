"""Where a call's ids and amounts come from. Samples that all invent the same one can't tell."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.agents.sources import CODE, Sources, news, source_texts
from semantic_entropy_guard.agents.transcript import Result, Transcript, as_json
from semantic_entropy_guard.scoring.fields.alignment import align
from semantic_entropy_guard.scoring.fields.parsing import require_within_limits
from semantic_entropy_guard.scoring.fields.place import Place, Schema, word_set
from semantic_entropy_guard.scoring.fields.values import Kind, Value, read_value
from semantic_entropy_guard.verdict import Claim

_IDS = word_set("id ids uuid sku iban isbn")
_IDS_WITH_DIGITS = word_set(
    """number no code ref reference account card order invoice ticket customer user recipient
    payee phone zip zipcode postcode pin booking"""
)
_AMOUNTS = word_set(
    """amount amounts price total cost fee sum quantity qty balance cents refund payment tip
    credit deposit salary usd eur gbp dollars euros shares dose dosage"""
)
_AMOUNTS_ANYWHERE = word_set("amount price quantity dose dosage")  # "total_steps" is none
_IN_CENTS = re.compile(r"cents|pence|minor|smallest", re.IGNORECASE)


def is_id(place: Place, value: Value) -> bool:
    last, digits = "".join(place.name[-1:]), sum(map(str.isdigit, value.text))
    if value.kind in (Kind.EMPTY, Kind.BOOLEAN, Kind.ENUM, Kind.NESTED):
        return False
    is_named = last in _IDS or (last in _IDS_WITH_DIGITS and digits >= 3)
    return is_named or (bool(CODE.fullmatch(value.text)) and (digits >= 3 or "@" in value.text))


def is_amount(place: Place, value: Value) -> bool:
    return value.kind is Kind.NUMBER and (
        not _AMOUNTS.isdisjoint(place.name[-1:]) or place.is_named(_AMOUNTS_ANYWHERE)
    )


def faults(
    arguments: Mapping[str, Any], schema: Schema, rule: ToolRule, transcript: Transcript
) -> Iterator[tuple[Claim, str]]:
    """Each argument that has no source, and a sentence that says so without its value."""
    require_within_limits(arguments)
    fields = [
        (one.place, one.value)
        for one in align(dict(arguments), [], Place(schema))
        if one.value.kind is not Kind.EMPTY
    ]
    about = as_json(arguments)
    if required := [field for field in fields if field[0].steps[0] in rule.from_tool]:
        entries = transcript.entries
        results = Sources([news(e) for e in entries if isinstance(e, Result)], about)
        for place, value in required:
            if not results.has(value):
                yield _fault(place, value, "must come from a tool result, and is in none")
    if copied := [f for f in fields if f not in required and (is_id(*f) or is_amount(*f))]:
        sources = Sources(source_texts(transcript), f"{about} {transcript.request[-500:]}")
        for place, value in copied:
            if not _is_sourced(place, value, sources):
                yield _fault(place, value, "appears nowhere in the conversation or tool results")


def _is_sourced(place: Place, value: Value, sources: Sources) -> bool:
    description = str(place.rule("description") or "")
    if value == read_value(place.rule("default"), place):
        return True
    if is_id(place, value):
        # A description may offer "primary" or "me". An id with digits there is only an example.
        return sources.has(value) or (value.text.isalpha() and value.text in description)
    number = value.number
    in_cents = _IN_CENTS.search(f"{place.label} {description}")
    return number in (0, 1) or any(
        map(sources.gives, [number, number / 100][: 2 if in_cents else 1])
    )


def _fault(place: Place, value: Value, fault: str) -> tuple[Claim, str]:
    claim = Claim(value.text, risk=1.0, path=place.path, grounding=0.0)
    return claim, f"The value of `{place.path[:200]}` {fault}."
