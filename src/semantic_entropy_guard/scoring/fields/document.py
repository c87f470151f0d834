"""The source document of a structured answer, and which values it states in any spelling."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, pairwise

from dateutil.relativedelta import relativedelta

from semantic_entropy_guard.scoring.fields import dates
from semantic_entropy_guard.scoring.fields.values import Kind, Value
from semantic_entropy_guard.text.normalise import plain, with_digits
from semantic_entropy_guard.text.quantities import Figures, Quantity
from semantic_entropy_guard.text.relative_dates import stated_today
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.units import unit_of

_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_NEGATIVE = re.compile(r"(?:(?<![\w)%.-])-[$€£¥]?|[$€£¥]-)(\d+(?:\.\d+)?)")
_SHORTHAND = re.compile(r"(?<!\d)(\d+(?:\.\d+)?) ?(k|m|b|mn)\b", re.IGNORECASE)
_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9}
_OTHER_GROUPING = re.compile(r"(?<![\d.,])(\d{1,3}(?:[. ']\d{3})+|\d+)(?:,(\d\d?))?(?!\d)")
_LAKHS = re.compile(r"\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_NUMBER_WORDS = {"half": "0.5", "twice": "2", "pair": "2", "dozen": "12", "fortnight": "14"}
_URL_START = re.compile(r"^https?://(?:www\.)?")
_LETTERS_OR_DIGITS = re.compile(r"[^\W_]+")
_MAX_SYMBOL = 2  # letters; "s" and "m" are more often something else
_LOCAL_PHONE_DIGITS = 8


class Document:
    def __init__(self, passages: Sequence[str]) -> None:
        self.passages = passages
        self._lines = [
            plain(sentence)
            for text in passages
            for line in text.splitlines()
            for sentence in sentences(line)
        ]

    def find(self, value: Value) -> str | None:
        """A sentence that holds the value. A number may have either sign."""
        if value.kind is Kind.NUMBER:
            return self.numbers.get(abs(float(value.number)))
        if value.kind is Kind.DATE:
            return next(filter(None, map(self._find_day, value.days)), None)
        if value.kind not in (Kind.ID, Kind.WORD, Kind.ENUM, Kind.TEXT):
            return None
        wanted = "".join(_tokens(_URL_START.sub("", plain(value.text))))
        if value.text.startswith("+"):  # a phone number, perhaps without its country's code
            return self._search(wanted[-_LOCAL_PHONE_DIGITS:], starts_anywhere=True)
        return self._search(wanted)

    def is_only_negative(self, number: float) -> bool:
        """Whether it is stated, and always after a minus sign."""
        return number in self._negative

    @cached_property
    def numbers(self) -> dict[float, str]:
        """Without signs, each with its sentence."""
        found: dict[float, str] = {}
        for line, digits in zip(self._lines, self._with_digits, strict=True):
            for number in _numbers(line, digits):
                found.setdefault(number, line)
        return found

    @cached_property
    def quantities(self) -> frozenset[Quantity]:
        """With one of each unit that it names, as in "a year"."""
        units = {unit_of(token) for token in self.words if len(token) > _MAX_SYMBOL}
        named = (Quantity(Decimal(1), unit) for unit in units if unit)
        return frozenset(named).union(*(Figures(line).quantities for line in self._lines))

    @cached_property
    def words(self) -> set[str]:
        return {token for line in self._lines for token in _tokens(line)}

    @cached_property
    def today(self) -> date | None:
        return stated_today(self._lines)

    @cached_property
    def days(self) -> set[date]:
        found = set()
        for year, month, day in self._mentions:
            if year and month and day:
                with suppress(ValueError):
                    found.add(date(year, month, day))
        return found

    @cached_property
    def _with_digits(self) -> list[str]:
        return [with_digits(line).casefold() for line in self._lines]

    @cached_property
    def _negative(self) -> set[float]:
        text = "\n".join(self._with_digits)
        unsigned = _DIGITS.findall(_NEGATIVE.sub(" ", text))
        return set(map(float, _NEGATIVE.findall(text))) - set(map(float, unsigned))

    @cached_property
    def _mentions(self) -> dict[dates.Mention, str]:
        found: dict[dates.Mention, str] = {}
        for (before, line), digits in zip(
            pairwise(["", *self._lines]), self._with_digits, strict=True
        ):
            # "3. März" looks like the end of a sentence.
            for mention in dates.mentions(f"{before[-4:]} {line}\n{digits}"):
                found.setdefault(mention, line)
        return found

    @cached_property
    def _years(self) -> set[int]:
        return {year for year, _, _ in self._mentions if year}

    def _find_day(self, day: date) -> str | None:
        """A mention may leave out the year, where the document has that year or none."""
        fits = not self._years or any(abs(day.year - year) <= 1 for year in self._years)
        at_edge = day.day == 1 or (day + relativedelta(day=31)) == day
        wanted = [
            (year, month, number)
            for year in ([day.year, None] if fits else [day.year])
            for month, number in ((day.month, day.day), (None, day.day), (day.month, None))
            if number or at_edge
        ]
        return next((self._mentions[one] for one in wanted if one in self._mentions), None)

    @cached_property
    def _squeezed(self) -> tuple[str, set[int], list[int]]:
        """The text without separators, the edges of its words, and the ends of its sentences."""
        by_line = list(map(_tokens, self._lines))
        tokens = [token for line in by_line for token in line]
        ends = accumulate(sum(map(len, line)) for line in by_line)
        return "".join(tokens), {0, *accumulate(map(len, tokens))}, list(ends)

    def _search(self, wanted: str, *, starts_anywhere: bool = False) -> str | None:
        """Whole words, however they are separated: "GB 417 22" holds "GB41722"."""
        (text, edges, line_ends), start = self._squeezed, -1
        while wanted and (start := text.find(wanted, start + 1)) >= 0:
            if (starts_anywhere or start in edges) and start + len(wanted) in edges:
                return self._lines[bisect_right(line_ends, start)]
        return None


def _tokens(text: str) -> list[str]:
    return _LETTERS_OR_DIGITS.findall(text.casefold())


def _numbers(line: str, digits: str) -> list[float]:
    spellings = [
        *_DIGITS.findall(digits),
        *(f"{n}e{_SCALES[scale]}" for n, scale in _SHORTHAND.findall(digits)),
        *(re.sub(r"\D", "", n) + f".{cents}" for n, cents in _OTHER_GROUPING.findall(line)),
        *(n.replace(",", "") for n in _LAKHS.findall(line)),
        *(_NUMBER_WORDS[token] for token in _tokens(line) if token in _NUMBER_WORDS),
    ]
    return list(map(float, spellings))
