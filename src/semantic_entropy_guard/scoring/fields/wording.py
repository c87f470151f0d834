"""Words each field of a structured answer as a claim, the way that records in evidence are told."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.relative_dates import in_words
from semantic_entropy_guard.text.statements import key_words, labelled

Steps = tuple[str | int, ...]
_ISO_DATE = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d).*)?")
_SNAKE_CASE = re.compile(r"[a-z]+(?:_[a-z\d]+)+|[A-Z]+(?:_[A-Z\d]+)+")
_MAX_NAME = 60  # characters of the value that names a list's item


def field_claims(data: Any) -> dict[Steps, str]:
    """Such as "seller city: Leeds", or in a list "items name: Newel posts; quantity: 2"."""
    return dict(_claims(data, (), "", ""))


def _claims(data: Any, steps: Steps, item: str, label: str) -> Iterator[tuple[Steps, str]]:
    """`item` names the list items that lead here, and `label` is the path from the last of them."""
    if isinstance(data, list) and data:
        for index, part in enumerate(data):
            yield from _claims(part, (*steps, index), item, label)
    elif isinstance(data, dict) and data:
        name = _naming_key(data) if steps and isinstance(steps[-1], int) else None
        for key, part in data.items():
            words = key_words(key).lower()
            if name is None or key == name:
                yield from _claims(part, (*steps, key), item, f"{label} {words}".strip())
            else:
                named = labelled(f"{label} {key_words(name).lower()}".strip(), _value(data[name]))
                yield from _claims(part, (*steps, key), f"{item}{named}; ", words)
    else:
        yield steps, item + labelled(label, _value(data))


def _naming_key(record: dict[str, Any]) -> str | None:
    """That of its first short text, or else of its first value."""
    short = [
        key
        for key, value in record.items()
        if not isinstance(value, dict | list | None) and 0 < len(str(value)) <= _MAX_NAME
    ]
    return min(short, key=lambda key: not isinstance(record[key], str), default=None)


def _value(data: Any) -> str:
    if isinstance(data, bool):
        return "yes" if data else "no"
    if data is None or not (text := plain(str(data))) or isinstance(data, dict | list):
        return "not stated"
    if moment := _ISO_DATE.fullmatch(text):
        with suppress(ValueError):
            return f"{in_words(date.fromisoformat(moment[1]))} {moment[2] or ''}".strip()
    return key_words(text).lower() if _SNAKE_CASE.fullmatch(text) else text
