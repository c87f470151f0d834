"""Numbers, signs, symbols and units, which NLI models often let slip."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

from semantic_entropy_guard.text.normalise import with_digits
from semantic_entropy_guard.text.units import Unit, unit_of

_QUANTITY = re.compile(
    r"""(?P<hour>\d{1,2}) (?: :(?P<minute>\d\d)(?!\d) | (?=\ ?[apAP]\.?[mM]\b) )
        (?: \ ?(?P<half>[apAP])\.?[mM]\b )?
      | (?P<sign>(?<![\w)%.-])-)? (?P<currency>[$€£¥]\ ?)? (?P<late_sign>(?<=[$€£¥])-)?
        (?P<number>\d+(?:\.\d+)? | (?<![\w.])\.\d+)
        (?: [ -]?(?P<unit>%|km/h|°?\ ?[^\W\d]+) )?""",
    re.VERBOSE,
)
_ONE_AS_PRONOUN = re.compile(r"\b(?:(?:no|the|this|that) one|one(?= of\b| another\b|'s))\b", re.I)
_MARKED_WORD = re.compile(r"\b([^\W\d]+)(\+{1,2}|[#♯♭]|-(?![\w ])|(?<=\b[A-Z])-(?!\w))?")
_MONEY_SCALES = {"k": 3, "m": 6, "b": 9}


@dataclass(frozen=True)
class Quantity:
    number: Decimal
    unit: Unit | None = None

    def agrees_with(self, other: "Quantity") -> bool:
        """A bare number agrees with the same number of anything."""
        if self.unit is None or other.unit is None:
            return self.number == other.number
        same_size = self.number * self.unit[1] == other.number * other.unit[1]
        return self.unit[0] == other.unit[0] and same_size

    def rounds(self, other: "Quantity") -> bool:
        half_step = Decimal("0.5").scaleb(int(self.number.as_tuple().exponent))
        return self.unit == other.unit and abs(self.number - other.number) <= half_step


class Figures:
    """What one text says that must match exactly."""

    def __init__(self, text: str) -> None:
        text = with_digits(_ONE_AS_PRONOUN.sub("it", text))
        self.quantities = frozenset(map(_quantity, _QUANTITY.finditer(text)))
        self._words = {(word.casefold(), mark) for word, mark in _MARKED_WORD.findall(text)}
        # Emoji beside words are decoration; alone, they are the answer.
        kinds = ("Sm",) if self._words or self.quantities else ("Sm", "Sc", "So")
        self._symbols = {symbol for symbol in set(text) if unicodedata.category(symbol) in kinds}

    def missing_from(self, other: "Figures") -> list[Quantity]:
        unmatched = self.quantities - other.quantities
        return [mine for mine in unmatched if not any(map(mine.agrees_with, other.quantities))]

    def unsourced(self, source: "Figures") -> list[Quantity]:
        """Those missing from the source even when its figures are rounded: 94 for 94.1."""
        return [
            mine
            for mine in self.missing_from(source)
            if not any(map(mine.rounds, source.quantities))
        ]

    def misquotes(self, source: "Figures") -> bool:
        """Whether a number of the source comes with another unit of the same kind."""
        return any(
            mine.unit
            and other.unit
            and (mine.number, mine.unit[0]) == (other.number, other.unit[0])
            for mine in self.missing_from(source)
            for other in source.missing_from(self)
        )

    def conflict_with(self, other: "Figures") -> bool:
        """Whether each has something that the other lacks. Saying more is no conflict."""
        only_mine = {word for word, _ in self._words - other._words}
        only_theirs = {word for word, _ in other._words - self._words}
        return bool(
            only_mine & only_theirs  # the same word with another mark: C, C++, C#
            or (self._symbols - other._symbols and other._symbols - self._symbols)
            or (self.missing_from(other) and other.missing_from(self))
        )


def _quantity(match: re.Match[str]) -> Quantity:
    if match["hour"]:
        hour = int(match["hour"])
        if match["half"]:
            hour = hour % 12 + (12 if match["half"] in "pP" else 0)
        return Quantity(Decimal(f"{hour}.{match['minute'] or 0}"), ("clock", Decimal(1)))
    number = Decimal(("-" if match["sign"] or match["late_sign"] else "") + match["number"])
    spelling = (match["unit"] or "").replace(" ", "")
    if match["currency"]:
        scaled = number.scaleb(_MONEY_SCALES.get(spelling.lower(), 0))
        return Quantity(scaled, unit_of(match["currency"].strip()))
    return Quantity(number, unit_of(spelling))
