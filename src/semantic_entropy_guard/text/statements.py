"""A passage as statements: its sentences, and each value with its row and column or path."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby, zip_longest
from typing import Any

from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.tables import Table, tables

_WORD_BREAK = re.compile(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])")
_CLOCK = re.compile(r"(?<![\w:])([01]?\d|2[0-3]):(0|[0-5]\d)(?![\w:])(?! ?[apAP]\.?[mM]\b)")
_MAX_RECORD = 200  # characters; a wider record is told in several statements


def statements(passage: str) -> list[str]:
    if passage.lstrip().startswith(("{", "[")):
        try:
            data = json.loads(passage, parse_float=str, parse_int=str, strict=False)
            return list(_from_data(data, ""))
        except ValueError, RecursionError:
            pass  # it only opens with a bracket
    found, position = [], 0
    for table in tables(passage):
        found += [*_from_prose(passage[position : table.span[0]]), *_from_table(table)]
        position = table.span[1]
    return [*found, *_from_prose(passage[position:])]


def labelled(label: str, value: str) -> str:
    return f"{label}: {value}" if label else value


def _from_prose(text: str) -> Iterator[str]:
    return map(plain, sentences(text))


def _from_table(table: Table) -> Iterator[str]:
    header, *rows = ([cell.text for cell in row] for row in table.rows)
    for row in rows:
        yield from _record("", zip_longest(header, row, fillvalue=""))


def _from_data(data: Any, path: str) -> Iterator[str]:
    if isinstance(data, list) and _is_nested(data):
        for item in data:
            yield from _from_data(item, path)
    elif isinstance(data, dict) and data:
        named = [(_WORD_BREAK.sub(" ", key), value) for key, value in data.items()]
        yield from _record(path, _merged(pair for pair in named if not _is_nested(pair[1])))
        for name, value in named:
            if _is_nested(value):
                yield from _from_data(value, f"{path} {name}".strip())
    else:
        yield from _record("", [(path, _value(data))])


def _merged(fields: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, str]]:
    """Neighbours with the same text, such as a week's opening hours, are told once."""
    for _, run in groupby(fields, key=lambda one: one[1] if isinstance(one[1], str) else object()):
        names, values = zip(*run, strict=True)
        yield ", ".join(names), _value(values[0])


def _record(path: str, fields: Iterable[tuple[str, str]]) -> Iterator[str]:
    """Each further statement repeats the first field, which usually names the record."""
    told = [labelled(label, value) for label, value in fields if value]
    parts = [plain(part) for part in told if len(part) <= _MAX_RECORD]
    lead, line = f"{path} - " if path else "", parts[:1]
    for part in parts[1:]:
        if sum(map(len, line)) + len(part) > _MAX_RECORD:
            yield _sentence(lead, line)
            line = parts[:1] if len(parts[0]) <= _MAX_RECORD // 4 else []
        line.append(part)
    if line:
        yield _sentence(lead, line)
    for part in told:
        if len(part) > _MAX_RECORD:
            yield from _from_prose(part if parts else lead + part)


def _sentence(lead: str, parts: Iterable[str]) -> str:
    return f"{lead}{'; '.join(parts).rstrip('.')}."


def _is_nested(data: Any) -> bool:
    if isinstance(data, list):
        return any(isinstance(item, dict | list) for item in data)
    return isinstance(data, dict) and bool(data)


def _value(data: Any) -> str:
    match data:
        case None:
            return "unknown"
        case bool():
            return "yes" if data else "no"
        case list() | dict():
            return ", ".join(map(_value, data)) or "none"
    return _CLOCK.sub(_twelve_hour, str(data)) if len(str(data)) <= _MAX_RECORD // 4 else str(data)


def _twelve_hour(time: re.Match[str]) -> str:
    """As people write it, since the model can't convert."""
    hour, minute = int(time[1]), int(time[2])
    return f"{(hour - 1) % 12 + 1}:{minute:02} {'PM' if hour >= 12 else 'AM'}"
