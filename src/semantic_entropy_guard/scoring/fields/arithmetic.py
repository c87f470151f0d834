"""Whether a number follows from others by a step or two of arithmetic."""

from collections.abc import Iterable
from decimal import Decimal
from itertools import islice

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_MAX_OPERANDS = 60  # with more, nearly any number could be made from them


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


def _is_among(number: Decimal, results: Floats, *, rounded: bool) -> bool:
    """To the cent; or if it may have been `rounded`, to its one decimal."""
    is_coarse = rounded and str(float(number))[-2:-1] == "." and not float(number).is_integer()
    tolerance = 0.0501 if is_coarse else 0.00501 if abs(number) >= 0.1 else 0.0005
    return bool((np.abs(np.abs(results) - abs(float(number))) <= tolerance).any())
