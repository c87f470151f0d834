"""The source document of a structured answer, and which values it states."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cached_property
from itertools import pairwise, permutations

from dateutil.relativedelta import relativedelta

from semantic_entropy_guard.scoring.fields import dates
from semantic_entropy_guard.scoring.fields.place import Place
from semantic_entropy_guard.scoring.fields.values import Kind, Value
from semantic_entropy_guard.text.normalise import plain, with_digits
from semantic_entropy_guard.text.quantities import Figures, Quantity
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.units import MONEY

# In a form's "[ ] yes [x] no", the judge would read both words.
_UNTICKED = re.compile(r"(?:\[ ?\]|☐) ?(?:yes|no)\b(?= *(?:[\[☑☒]|$))", re.I | re.MULTILINE)
_TICKED = re.compile(r"(?:\[x\]|[☑☒]) ?(yes|no)\b", re.IGNORECASE)
_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_SHORTHAND = re.compile(r"(?<!\d)(\d+(?:\.\d+)?) ?(k|m|b|mn)\b", re.IGNORECASE)
_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9}
_OTHER_GROUPING = re.compile(r"(?<![\d.,])(\d{1,3}(?:[. ']\d{3})+|\d+)(?:,(\d\d?))?(?!\d)")
_LAKHS = re.compile(r"\d\d?(?:,\d\d)+,\d{3}(?:\.\d+)?")
_IMPLIED = {
    "half": 0.5,
    "twice": 2,
    "pair": 2,
    "couple": 2,
    "dozen": 12,
    "fortnight": 14,
    "quarter of": 0.25,
    "quarters of": 0.75,
}
_COMPOUND = re.compile(r"\b(\d{1,3}) ?(h|min|y|f|')[a-z]*,? ?(?:and )?(\d\d?)(?!\d)")
_URL_START = re.compile(r"^https?://(?:www\.)?")
_IN_THOUSANDS = re.compile(r"\b(?:thousand|million|billion)s\b|['$€£]000|[$€£]m\b")
_PERIOD = re.compile(
    r"\b(\d{1,4}|a|an)[ -](?:calendar |clear |full )?(day|week|month|year)|\bnet[ -]?(\d{1,3})\b"
)
_RELATIVE_DAY = re.compile(
    r"\b(?:tomorrow|yesterday|tonight|ago|(?:business|working) days?"
    r"|(?:next|last|this|following) (?:week|month|year|\w{3,6}day))\b"
)
_WEEKDAY = re.compile(r"\b(?:to|mon|tues|wednes|thurs|fri|satur|sun)day\b")


class Document:
    def __init__(self, passages: Sequence[str]) -> None:
        self.passages = tuple(_TICKED.sub(r"\1", _UNTICKED.sub("", text)) for text in passages)
        self._lines = [
            plain(s)
            for text in self.passages
            for line in text.splitlines()
            for s in sentences(line)
        ]
        self._text = "\n".join(self._lines).casefold()
        self._with_digits = [with_digits(line).casefold() for line in self._lines]

    def find(self, value: Value) -> str | None:
        """A sentence that holds the value, in any spelling."""
        if value.kind is Kind.NUMBER:
            return self.numbers.get(abs(float(value.number)))
        if value.kind is Kind.DATE:
            return next(filter(None, map(self._find_day, value.days)), None)
        if value.kind is Kind.ID:  # printed with other separators, perhaps
            parts = re.findall(r"[^\W_]", _URL_START.sub("", value.text.casefold()))
            if value.text.startswith("+"):  # a phone number, perhaps without its country's code
                parts = [r"\d*", *parts[-8:]]
            return self._search(r"[\W_]{0,3}".join(parts)) if parts else None
        if value.kind in (Kind.WORD, Kind.ENUM, Kind.TEXT):
            words = re.split(r"[\s_-]+", plain(value.text).casefold().rstrip("."))
            return self._search(r"[\s_-]+".join(map(re.escape, words)))
        return None

    def labelled(self, place: Place) -> dict[float, str]:
        """The numbers that follow this field's own name, as in "Total due: 1,535"."""
        if len(place.steps) != 1 or not place.name:
            return {}
        pattern = re.compile(
            rf"(?:^|[,;|] )(?:the )?{' '.join(place.name)}(?: due| payable| amount)?"
            r"(?:(?::| is| was| =) ?[$€£¥]?| [$€£¥])(\d+(?:\.\d+)?)(?=$|[.,;]?\s*$|[.,;] | \|)"
        )
        pairs = zip(self._with_digits, self._lines, strict=True)
        return {float(n): line for text, line in pairs for n in pattern.findall(text)}

    def labels_another(self, place: Place, value: Value) -> bool:
        """Whether lines begin with this field's name, as in "Tenant: ...", and lack the value."""
        lines = self._by_label.get(place.label.removesuffix(" name"))
        return bool(lines) and not Document(lines or ()).find(value)

    @cached_property
    def _by_label(self) -> dict[str, list[str]]:
        lines = defaultdict(list)
        for line in self._lines:
            label, _, rest = line.partition(": ")
            if rest:
                lines[label.casefold()].append(rest)
        return lines

    @cached_property
    def numbers(self) -> dict[float, str]:
        """Without signs, each with its sentence."""
        found: dict[float, str] = {}
        for line, digits in zip(self._lines, self._with_digits, strict=True):
            spellings = [
                *_DIGITS.findall(digits),
                *(f"{n}e{_SCALES[scale]}" for n, scale in _SHORTHAND.findall(digits)),
                *(re.sub(r"\D", "", n) + f".{c}" for n, c in _OTHER_GROUPING.findall(line)),
                *(n.replace(",", "") for n in _LAKHS.findall(line)),
                *(str(n) for word, n in _IMPLIED.items() if word in digits),
            ]
            for spelling in spellings:
                found.setdefault(float(spelling), line)
        return found

    @cached_property
    def measures(self) -> set[float]:
        """The numbers that have a unit, other than money."""
        return {float(q.number) for q in self._quantities if q.unit and q.unit[0] not in MONEY}

    @cached_property
    def durations(self) -> set[float]:
        """Between its times of day, and "1 hour 30", in the larger unit and in the smaller."""
        clocks = [q.number for q in self._quantities if q.unit and q.unit[0] == "clock"]
        minutes = sorted(int(clock) * 60 + int(clock % 1 * 100) for clock in clocks)[:100]
        parts = [((end - start) % 1440, 60) for start, end in permutations(minutes, 2)]
        for larger, unit, smaller in _COMPOUND.findall("\n".join(self._with_digits)):
            size = 60 if unit in ("h", "min") else 12
            parts.append((int(larger) * size + int(smaller), size))
        return {length for total, size in parts for length in (total, round(total / size, 2))}

    @cached_property
    def _quantities(self) -> frozenset[Quantity]:
        return Figures(" ".join(self._lines)).quantities

    @cached_property
    def is_scaled(self) -> bool:
        return bool(_IN_THOUSANDS.search(self._text))

    @cached_property
    def days(self) -> set[date]:
        found = set()
        for year, month, day in self._mentions:
            with suppress(TypeError, ValueError):
                found.add(date(year, month, day))  # type: ignore[arg-type]
        return found

    @cached_property
    def periods(self) -> set[relativedelta]:
        return {
            relativedelta(**{f"{unit or 'day'}s": int(n) if n.isdigit() else int(net or 1)})  # type: ignore[arg-type]
            for text in self._with_digits
            for n, unit, net in _PERIOD.findall(text)
        }

    @cached_property
    def has_relative_days(self) -> bool:
        """Whether it speaks of days that only a calendar could turn into dates."""
        undated = not self._mentions and _WEEKDAY.search(self._text)
        return bool(undated or _RELATIVE_DAY.search(self._text))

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

    def _find_day(self, day: date) -> str | None:
        """A mention may leave out the year, where the document has that year or none."""
        years = {year for year, _, _ in self._mentions if year}
        fits = not years or any(abs(day.year - year) <= 1 for year in years)
        at_edge = day.day == 1 or (day + relativedelta(day=31)) == day
        wanted = [
            (year, month, number)
            for year in ([day.year, None] if fits else [day.year])
            for month, number in ((day.month, day.day), (None, day.day), (day.month, None))
            if number or at_edge
        ]
        return next((self._mentions[one] for one in wanted if one in self._mentions), None)

    def _search(self, pattern: str) -> str | None:
        if match := re.search(rf"(?<![a-z\d]){pattern}(?![a-z\d])", self._text):
            return self._lines[self._text.count("\n", 0, match.start())]
        return None
