"""Whether a number or a date that a document doesn't state follows from those that it does."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from itertools import combinations, islice

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

Floats = NDArray[np.float64]
# Between units of time, metric prefixes, cents and percentages.
_FACTORS = [3, 4, 7, 10, 12, 24, 26, 52, 60, 100, 365, 1e3, 1024, 3600, 1e6, 1e9]
_IMPERIAL = [0.3048, 0.0929, 0.45359237, 1.609344, 2.54, 25.4, 28.3495, 3.78541]
_MAX_OPERANDS = 60  # with more, nearly any number could be made from them


def is_conversion(number: Decimal, stated: Collection[float]) -> bool:
    operands = np.array(list(stated))
    return any(
        _is_among(number, np.outer(operands, [*factors, *np.divide(1, factors)]), rounded=rounded)
        for factors, rounded in ((_FACTORS, False), (_IMPERIAL, True))
    )


def is_result(number: Decimal, operands: Iterable[float], *, of_many: bool) -> bool:
    """A sum, difference, product, quotient or percentage of two; with `of_many`, of more too."""
    a = np.array(list(islice(operands, _MAX_OPERANDS)))
    first, second = np.nonzero(~np.eye(len(a), dtype=bool))
    x, y = a[first], a[second]
    with np.errstate(all="ignore"):
        results = [x + y, x - y, x * y, x / y, x * y / 100]
        if of_many:
            results += [x * (1 + y / 100), x * (1 - y / 100), x / (1 + y / 100), (x + y) / 2]
            results += [100 * x / y, 100 * (x - y) / y]
            results += [np.add.outer(x + y, [*a, *-a]), np.add.outer(x * y, a), np.outer(x * y, a)]
            results += [np.cumsum(a[start:]) for start in range(len(a))]
        return any(_is_among(number, some, rounded=of_many) for some in results)


def spans(days: Collection[date]) -> set[float]:
    """The days, weeks, months and years between any two dates, with and without the last."""
    found: set[float] = set()
    for start, end in combinations(sorted(days)[:_MAX_OPERANDS], 2):
        gap = (end - start).days
        found |= {gap, gap + 1, round(gap / 7), round(gap / 30.44), gap // 365, round(gap / 365)}
    return found


def is_offset(day: date, days: Iterable[date], periods: Iterable[relativedelta]) -> bool:
    """Whether it is a stated period before or after a stated date, with or without that day."""
    starts = set(days)
    for period in periods:
        for signed in (period, -period):
            with suppress(ValueError, OverflowError):
                if any(day + relativedelta(days=n) + signed in starts for n in (0, 1)):
                    return True
    return False


def _is_among(number: Decimal, results: Floats, *, rounded: bool) -> bool:
    """To the cent; or if it may have been `rounded`, to its one decimal."""
    is_coarse = rounded and str(float(number))[-2:-1] == "." and not float(number).is_integer()
    tolerance = 0.0501 if is_coarse else 0.00501 if abs(number) >= 0.1 else 0.0005
    return bool((np.abs(np.abs(results) - abs(float(number))) <= tolerance).any())
