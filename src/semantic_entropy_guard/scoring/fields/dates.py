"""Dates and times in their usual spellings."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time

from dateutil import parser

Moment = date | time
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d\d?(?!\d)(?:st|nd|rd|th)?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?(?:[-/.]\d\d?[-/.]\d{4}|/\d\d?/\d\d)"
_CLOCK = r"\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]\.?m\.?)?| ?[ap]\.?m\.?)"
_MOMENT = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:(?P<year_last>{_YEAR_LAST})|{_YEAR_FIRST}"
    rf"|(?:{_DAY}[ -](?:of )?{_MONTH}|{_MONTH} {_DAY}),?[ -]\d{{4}})"
    rf"(?P<clock>(?:T|,? | at ){_CLOCK} ?(?:Z|UTC|[+-]\d\d:?\d\d)?)?|(?P<only_clock>{_CLOCK})",
    re.IGNORECASE,
)
_JOIN = r" ?(?:-|to|and|until|through|&) ?(?:the )?"
_YEAR = r"(?:,?[ -](?P<year>\d{4})(?!\d))?"
_MENTIONS = [
    re.compile(rf"(?<!\d){pattern}", re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)(?:/|[-.](?=\d\d?[-.]))(?P<month>\d\d?)(?:[-/.](?P<year>\d{4}))?(?!\d)",
        r"(?P<month>\d\d?)(?:[/月]|[-.](?=\d\d?[-.]))(?P<day>\d\d?)(?:[-/.](?P<year>\d{4}))?(?!\d)",
        rf"(?:(?P<other_day>{_DAY}){_JOIN})?(?P<day>{_DAY})[ -]?(?:day )?(?:of )?"
        rf"(?P<month>{_MONTH}){_YEAR}",
        rf"\b(?P<month>{_MONTH}) (?:the )?(?P<day>{_DAY})(?:{_JOIN}(?P<other_day>{_DAY}))?{_YEAR}",
        rf"\b(?:end|start|beginning) of (?P<month>{_MONTH}){_YEAR}",
        rf"(?<!\d )(?<!\d\w\w )\b(?P<month>{_MONTH}) (?P<year>\d{{4}})",
        r"\b(?:the|day) (?P<day>\d\d?)(?:st|nd|rd|th)(?=[.,;]| at| and)",
        # A month's name in another language.
        rf"(?P<day>\d\d?)(?:\.|er)? (?:de )?(?!{_MONTH})[^\W\d]{{3,}}\.? (?:de )?(?P<year>\d{{4}})",
    )
]
Mention = tuple[int | None, int | None, int | None]  # year, month and day, as far as given


def readings(text: str) -> tuple[Moment, ...]:
    """What the whole text can mean as a date or a time: 03/04/2024 has two readings."""
    if not (match := _MOMENT.fullmatch(text)):
        return ()
    found: list[Moment] = []
    for day_first in (False, True) if match["year_last"] else (False,):
        with suppress(ValueError, OverflowError):
            moment = parser.parse(text, dayfirst=day_first)
            moment.utcoffset()  # raises for an impossible time zone
            if match["only_clock"]:
                found.append(moment.time())
            else:
                found.append(moment if match["clock"] else moment.date())
    return tuple(dict.fromkeys(found))


def mentions(text: str) -> Iterator[Mention]:
    """Every way to read every date in a document."""
    for pattern in _MENTIONS:
        for match in pattern.finditer(text):
            parts = match.groupdict()
            year, month = _number(parts.get("year")), _number(parts.get("month"))
            for day in {parts.get("day"), parts.get("other_day") or parts.get("day")}:
                yield year, month, _number(day)


def _number(part: str | None) -> int | None:
    if part is None:
        return None
    if part[0].isdigit():
        return int(part.lower().rstrip("stndrh"))
    return parser.parserinfo().month(part[:3])
