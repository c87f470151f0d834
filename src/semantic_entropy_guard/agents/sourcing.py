"""Where a call's ids and amounts come from. Samples that all invent the same one can't tell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from semantic_entropy_guard.agents.outputs import narrowed, statements
from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.agents.transcript import Result, Transcript, as_json
from semantic_entropy_guard.scoring.fields import derivation
from semantic_entropy_guard.scoring.fields.alignment import align
from semantic_entropy_guard.scoring.fields.document import Document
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
_CODE = r"[A-Za-z]+[-_#]?[A-Za-z]*\d{2}[\w-]*|[\da-fA-F]{8}(?:-[\da-fA-F]{4,12}){4}"
CODE = re.compile(rf"\b(?:{_CODE}|[\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+)\b")
_IN_CENTS = re.compile(r"cents|pence|minor|smallest", re.IGNORECASE)
# The more numbers there are, the more values can be made from them by chance.
_FEW_OPERANDS, _MAX_OPERANDS = 5, 16
_FIELD = re.compile(r"\bthe ([a-z ]+) is [$€£]?(-?\d+(?:\.\d+)?)(?=[,.](?: |$))")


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


class Sources:
    """Texts, the latest last, as far as they bear on `about`."""

    def __init__(self, texts: Sequence[str], about: str) -> None:
        self.lines = narrowed([line for text in texts for line in statements(text)], about)
        self.document = Document(self.lines)

    def has(self, value: Value) -> bool:
        return bool(self.document.find(value))

    @cached_property
    def numbers(self) -> list[float]:
        """The latest first, and none that is only part of an id."""
        return list(Document([CODE.sub(" ", line) for line in reversed(self.lines)]).numbers)

    def gives(self, number: Decimal) -> bool:
        """Whether it is stated, or is a column's total, or a sum, product or share of others."""
        if abs(float(number)) in self.numbers or round(float(number), 2) in self._totals:
            return True
        operands = self.numbers[:_MAX_OPERANDS]
        return derivation.is_result(number, operands, of_many=len(operands) <= _FEW_OPERANDS)

    @cached_property
    def _totals(self) -> set[float]:
        columns: dict[str, list[float]] = {}
        for name, number in _FIELD.findall(" ".join(self.lines)):
            columns.setdefault(name, []).append(float(number))
        several = [column for column in columns.values() if len(column) > 1][:20]
        totals = [sum(column) / count for column in several for count in (1, len(column))]
        totals += [sum(x * y for x, y in zip(a, b, strict=False)) for a in several for b in several]
        return {round(total, 2) for total in totals}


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
        results = Sources([e.news for e in entries if isinstance(e, Result)], about)
        for place, value in required:
            if not results.has(value):
                yield _fault(place, value, "must come from a tool result, and is in none")
    if copied := [f for f in fields if f not in required and (is_id(*f) or is_amount(*f))]:
        sources = Sources(transcript.sources(), f"{about} {transcript.request[-500:]}")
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
