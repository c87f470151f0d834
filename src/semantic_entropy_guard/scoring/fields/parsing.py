"""Reads the JSON of a structured answer."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from semantic_entropy_guard.text.assertions import asserts_nothing
from semantic_entropy_guard.text.words import word_count

Data = dict[str, Any] | list[Any]
MAX_DEPTH, MAX_VALUES = 32, 5_000
_TOO_DEEP = f"a structured answer may nest {MAX_DEPTH} levels deep, and this one goes deeper"
_FENCED = re.compile(r"(.*?)```(?:json)?(.*)```(.*)", re.DOTALL | re.IGNORECASE)
_LEAD_IN_WORDS = 15


def read_answer(text: str, *, expected: bool = False) -> Data | None:
    """The object or array that the text is, or `None`. Raises `ValueError` past the limits.

    Prose around a fence would go unchecked, so it makes the text prose, unless data is `expected`.
    """
    if (data := _loads(text)) is None and (fenced := _FENCED.fullmatch(text)):
        before, inside, after = map(str.strip, fenced.groups())
        leads_in = not before or (before.endswith(":") and word_count(before) <= _LEAD_IN_WORDS)
        if expected or (leads_in and asserts_nothing(after)):
            data = _loads(inside)
    require_within_limits(data)
    return data


def read_sample(text: str) -> Data | None:
    try:
        return read_answer(text, expected=True)
    except ValueError:
        return None


def require_within_limits(data: object) -> None:
    level, count = [data], 0
    for _ in range(MAX_DEPTH + 1):
        level = [child for parent in level for child in _children(parent)]
        if not level:
            return
        count += len(level)
        if count > MAX_VALUES:
            raise ValueError(f"a structured answer may hold {MAX_VALUES:,} values at most")
    raise ValueError(_TOO_DEEP)


def _children(data: object) -> Iterator[object]:
    if isinstance(data, dict | list):
        yield from data.values() if isinstance(data, dict) else data


def _loads(text: str) -> Data | None:
    try:  # as floats, two long numbers could become one
        data = json.loads(text, parse_float=Decimal, parse_int=Decimal, strict=False)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError, ArithmeticError:
        return None
    return data if isinstance(data, dict | list) else None
