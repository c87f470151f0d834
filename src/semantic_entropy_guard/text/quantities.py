"""Numbers, signs, symbols, units and addresses, which NLI models often let slip."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from semantic_entropy_guard.text.normalise import FLAG, with_digits
from semantic_entropy_guard.text.units import FAHRENHEIT, Unit, unit_of

_QUANTITY = re.compile(
    r"""(?P<hour>\d{1,2}) (?: :(?P<minute>\d\d)(?!\d) | (?=\ ?[apAP]\.?[mM]\b) )
        (?: \ ?(?P<half>[apAP])\.?[mM]\b )?
      | (?P<sign>(?<![\w)%.-])-)? (?P<currency>[$€£¥]\ ?)? (?P<late_sign>(?<=[$€£¥])-)?
        (?P<number>\d+(?:\.\d+)? | (?<![\w.])\.\d+)
        (?: [ -]?(?:degrees?\ )?(?P<unit>%|km/h|°?\ ?[^\W\d]+) )?""",
    re.VERBOSE,
)
_ADDRESS = re.compile(r"(?<![\w.+-])(?:[\w.+-]+@|https?://(?:www\.)?|www\.)[^\s<>()\[\]\"']+")
_ONE_AS_PRONOUN = re.compile(r"\b(?:(?:no|the|this|that) one|one(?= of\b| another\b|'s))\b", re.I)
_MARKED_WORD = re.compile(r"\b([^\W\d]+)(\+{1,2}|[#♯♭]|-(?![\w ])|(?<=\b[A-Z])-(?!\w))?")
_OPERATOR = re.compile(rf"(?<=\d)(?:\*\*?|\^)(?=\d)|{FLAG}")
_MONEY_SCALES = {"k": 3, "m": 6, "b": 9}
_NEIGHBOURS = 4
_ROUNDING = Decimal("0.01")  # the most that rounding may change a figure, as a share of it


@dataclass(frozen=True)
class Quantity:
    number: Decimal
    unit: Unit | None = None

    @property
    def size(self) -> Decimal:
        """In the base unit of its dimension."""
        if self.unit == FAHRENHEIT:  # the one scale with another zero
            return (self.number - 32) * 5 / 9
        return self.number * self.unit[1] if self.unit else self.number

    def agrees_with(self, other: Quantity) -> bool:
        """A bare number agrees with the same number of anything."""
        if self.unit is None or other.unit is None:
            return self.number == other.number
        return self.unit[0] == other.unit[0] and self.size == other.size

    def is_about(self, other: Quantity) -> bool:
        """Whether one is the other rounded: 94 and 94.1, or 8.85 km and 8,849 m."""
        dimensions = {one.unit and one.unit[0] for one in (self, other)}
        if len(dimensions) > 1 and dimensions != {None, "percent"}:
            return False
        step, size = max(self._step, other._step), max(abs(self.size), abs(other.size))
        return abs(self.size - other.size) <= min(step / 2, size * _ROUNDING)

    @property
    def _step(self) -> Decimal:
        """What its last digit is worth."""
        digit = Decimal(1).scaleb(int(self.number.as_tuple().exponent))
        return digit * self.unit[1] if self.unit else digit


class Figures:
    """What one text says that must match exactly."""

    def __init__(self, text: str) -> None:
        self.addresses = frozenset(
            re.sub(r"^(https?://)?(www\.)?", "", address).rstrip(".,;:!?/*`").casefold()
            for address in _ADDRESS.findall(text)
        )
        self._text = text = with_digits(_ONE_AS_PRONOUN.sub("it", text))
        self.quantities = frozenset(map(_quantity, _QUANTITY.finditer(text)))
        self._words = {(word.casefold(), mark) for word, mark in _MARKED_WORD.findall(text)}
        # Emoji beside words are decoration; alone, they are the answer.
        kinds = ("Sm",) if self._words or self.quantities else ("Sm", "Sc", "So")
        self.symbols = {symbol for symbol in set(text) if unicodedata.category(symbol) in kinds}
        self.symbols.update(_OPERATOR.findall(text))

    @property
    def wording(self) -> str:
        """The text without its quantities."""
        return _QUANTITY.sub(
            lambda m: " " if _quantity(m).unit else f" {m['unit'] or ''}", self._text
        )

    def missing_from(self, other: Figures) -> list[Quantity]:
        return [
            mine for mine in self.quantities if not any(map(mine.agrees_with, other._near(mine)))
        ]

    def unsourced(self, source: Figures) -> list[Quantity]:
        """Those that are missing from the source even when rounding is allowed."""
        missing = self.missing_from(source)
        return [mine for mine in missing if not any(map(mine.is_about, source._near(mine)))]

    def misquotes(self, source: Figures) -> bool:
        """Whether a number of the source comes with another unit or currency."""
        theirs = {other.number for other in source.unsourced(self) if other.unit}
        return any(mine.unit and mine.number in theirs for mine in self.unsourced(source))

    def conflict_with(self, other: Figures) -> bool:
        """Whether each has something that the other lacks. Saying more is no conflict."""
        only_mine = {word for word, _ in self._words - other._words}
        only_theirs = {word for word, _ in other._words - self._words}
        return bool(
            only_mine & only_theirs  # the same word with another mark: C, C++, C#
            or (self.symbols - other.symbols and other.symbols - self.symbols)
            or (self.addresses - other.addresses and other.addresses - self.addresses)
            or (self.unsourced(other) and other.unsourced(self))
        )

    def _near(self, wanted: Quantity) -> list[Quantity]:
        """The few that could match, so that two texts full of figures don't take quadratic time."""
        values, quantities = self._index
        found = []
        for value in {wanted.number, wanted.size}:
            start, end = bisect_left(values, value), bisect_right(values, value)
            found += quantities[max(start - _NEIGHBOURS, 0) : end + _NEIGHBOURS]
        return found

    @cached_property
    def _index(self) -> tuple[list[Decimal], list[Quantity]]:
        entries = [(value, one) for one in self.quantities for value in {one.number, one.size}]
        entries.sort(key=lambda entry: entry[0])
        return [value for value, _ in entries], [one for _, one in entries]


def _quantity(match: re.Match[str]) -> Quantity:
    if match["hour"]:
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + (12 if match["half"] in "pP" else 0)
        return Quantity(Decimal(f"{hour}.{match['minute'] or '00'}"), ("clock", Decimal(1)))
    number = Decimal(("-" if match["sign"] or match["late_sign"] else "") + match["number"])
    spelling = (match["unit"] or "").replace(" ", "")
    if match["currency"]:
        scaled = number.scaleb(_MONEY_SCALES.get(spelling.lower(), 0))
        return Quantity(scaled, unit_of(match["currency"].strip()))
    return Quantity(number, unit_of(spelling))
