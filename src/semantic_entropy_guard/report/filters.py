"""How the templates write numbers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from semantic_entropy_guard.rag.present.wording import counted

_TABLE_ROWS = 10


def percent(share: float) -> str:
    """Never rounds a few to none, or most to all."""
    share = round(share, 9)
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:z.1%}" if 0 < share < 0.01 or 0.99 < share < 1 else f"{share:z.0%}"


def points(share: float) -> str:
    return f"{100 * share:z.0f}"


def number(count: int) -> str:
    return f"{count:,}"


def shares(items: Iterable[object], count: str, total: int) -> list[float]:
    return [getattr(item, count) / total for item in items]


def thinned[Item](items: Sequence[Item]) -> list[Item]:
    """Few enough for a table: the first ones, where most changes, and then ever fewer."""
    if len(items) <= _TABLE_ROWS:
        return list(items)
    return [
        items[n - 1]
        for n in np.unique(np.geomspace(1, len(items), _TABLE_ROWS).round().astype(int))
    ]


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (percent, points, number, counted, shares, thinned)
}
