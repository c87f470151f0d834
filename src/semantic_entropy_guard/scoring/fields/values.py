"""What kind of value a field holds, and whether two are the same. No model is involved."""

import json
import re
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from semantic_entropy_guard.scoring.fields import dates
from semantic_entropy_guard.scoring.fields.place import Place, word_set
from semantic_entropy_guard.text.normalise import canonical, plain
from semantic_entropy_guard.text.words import word_count


class Kind(Enum):
    EMPTY = auto()
    BOOLEAN = auto()
    NUMBER = auto()
    DATE = auto()
    ID = auto()
    ENUM = auto()  # one of the schema's choices
    WORD = auto()  # a single word or snake_case label, which is an enum in all but name
    TEXT = auto()
    NESTED = auto()  # an object or list, where the other side has none


_NOTHING = re.compile(
    r"|-|n/a|null|none|unknown"
    r"|not (?:applicable|available|given|mentioned|provided|specified|stated)"
)
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_AMOUNT = re.compile(
    r"(?P<sign>-?)(?P<currency>[$€£¥]?) ?"
    r"(?P<digits>(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?) ?(?P<unit>[%$€£¥]?)"
)
_ID_NAMES = word_set(
    "id ids uuid sku zip zipcode postcode phone iban isbn version path password token"
)
_NUMBERED = word_set("number no code ref reference")  # ids, unless they hold a count
_PHONE = re.compile(r"\+?(?:[ ()-]*\d){9,15}")
_WORD = re.compile(r"[^\W\d_]+(?:[_-][^\W\d_]+)*|[a-z]+(?:_[a-z\d]+)+")
_SPACED_CODE = re.compile(r"(?=.*\d)[A-Z\d +()/.-]+")
_ID_PUNCTUATION = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class Value:
    kind: Kind
    key: Hashable  # equal for equal values
    text: str  # as it was written
    unit: str = ""

    @property
    def number(self) -> Decimal:
        assert isinstance(self.key, Decimal)
        return self.key

    @property
    def moments(self) -> tuple[dates.Moment, ...]:
        return self.key if isinstance(self.key, tuple) else ()

    @property
    def days(self) -> list[date]:
        days = (moment for moment in self.moments if isinstance(moment, date))
        return [day.date() if isinstance(day, datetime) else day for day in days]


def read_value(data: Any, place: Place) -> Value:
    """A missing key is read as `None`."""
    if data is None or data == [] or _is_hollow(data):
        return Value(Kind.EMPTY, None, "null")
    if isinstance(data, dict | list):
        text = json.dumps(data, ensure_ascii=False, default=float)
        return Value(Kind.NESTED, text, text)
    if isinstance(data, bool):
        return Value(Kind.BOOLEAN, data, json.dumps(data))
    text = str(data)
    is_id = bool(place.name) and place.name[-1] in _ID_NAMES
    if isinstance(data, int | float | Decimal) and (number := Decimal(text)).is_finite():
        return Value(Kind.ID, text, text) if is_id else Value(Kind.NUMBER, number, text)
    if place.rule("enum") or place.rule("const"):
        return Value(Kind.ENUM, text, text)
    return _read_text(text, is_id)


def are_same(one: Value, other: Value) -> bool | None:
    """`None` where only their meaning can tell."""
    kinds = {one.kind, other.kind}
    if kinds == {Kind.DATE} and len(one.moments) != len(other.moments):
        return not set(one.moments).isdisjoint(other.moments)  # the plain one says which is meant
    if one.key == other.key and (len(kinds) == 1 or kinds == {Kind.WORD, Kind.TEXT}):
        return one.unit == other.unit or not (one.unit and other.unit)
    return None if Kind.TEXT in kinds and kinds.isdisjoint({Kind.EMPTY, Kind.NESTED}) else False


def is_id_by_name(place: Place) -> bool:
    return bool(place.name) and place.name[-1] in _ID_NAMES | _NUMBERED


def _is_hollow(data: Any) -> bool:
    return isinstance(data, dict) and all(part is None for part in data.values())


def _read_text(text: str, is_id: bool) -> Value:
    tidy = plain(text)
    folded = tidy.casefold()
    if _NOTHING.fullmatch(folded):
        return Value(Kind.EMPTY, None, text)
    if not is_id:
        if folded in _BOOLEANS:
            return Value(Kind.BOOLEAN, _BOOLEANS[folded], text)
        if amount := _AMOUNT.fullmatch(tidy):
            number = Decimal(amount["sign"] + amount["digits"].replace(",", ""))
            return Value(Kind.NUMBER, number, text, amount["currency"] + amount["unit"])
        if moments := dates.readings(tidy):
            return Value(Kind.DATE, moments, text)
        if _WORD.fullmatch(tidy) and (tidy.isascii() or word_count(tidy) == 1):
            # Case tells short symbols apart: mW, MW.
            is_symbol = len(tidy) <= 2
            return Value(Kind.WORD, tidy if is_symbol else re.sub("[_-]", " ", folded), text)
    if _PHONE.fullmatch(tidy):
        return Value(Kind.ID, re.sub("[ ()-]", "", tidy), text)
    if is_id or _ID_PUNCTUATION.fullmatch(tidy) or _SPACED_CODE.fullmatch(tidy):
        return Value(Kind.ID, tidy.replace(" ", ""), text)
    return Value(Kind.TEXT, canonical(tidy), text)
