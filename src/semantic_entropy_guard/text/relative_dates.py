"""Works out the days around a stated today, since the model has no calendar."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta

from dateutil import parser

_TODAY = re.compile(
    r"\b(?:today(?:'s date)?|current (?:date|time)(?: and time)?|now)(?: is|[:,]) (?:\w+day,? )?"
    r"(\d{4}-\d\d-\d\d|(?:\d\d?\w{0,2} \w{3,9}|\w{3,9} \d\d?\w{0,2}),? \d{4})",
    re.IGNORECASE,
)


def calendar(statements: Iterable[str]) -> Iterator[str]:
    """Nothing, unless one of the statements gives today's date."""
    if found := next(filter(None, map(_TODAY.search, statements)), None):
        with suppress(ValueError, OverflowError):
            today = parser.parse(found[1]).date()
            days = {offset: today + timedelta(offset) for offset in range(-1, 8)}
            for name, offset in (("Yesterday", -1), ("Today", 0), ("Tomorrow", 1)):
                yield f"{name}: {days[offset]:%A} {in_words(days[offset])}, {days[offset]}."
            later = (f"{days[n]:%A} {days[n].day} is in {n} days" for n in range(2, 8))
            yield f"{'; '.join(later)}."


def in_words(day: date) -> str:
    return f"{day.day} {day:%B} {day.year}"
