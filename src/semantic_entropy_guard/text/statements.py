"""A passage as statements: its sentences, and each value with its row and column or path."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby, zip_longest
from typing import Any

from semantic_entropy_guard.text.flattened import flattened_tables
from semantic_entropy_guard.text.literals import literals
from semantic_entropy_guard.text.normalise import plain
from semantic_entropy_guard.text.relative_dates import calendar
from semantic_entropy_guard.text.sentences import sentences
from semantic_entropy_guard.text.tables import TICKS, Table, tables

_WORD_BREAK = re.compile(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])")
_CLOCK = re.compile(r"(?<![\w:])([01]?\d|2[0-3]):(0|[0-5]\d)(?![\w:])(?! ?[apAP]\.?[mM]\b)")
_MAX_RECORD = 200  # characters; a wider record is told in several statements


def statements(passage: str) -> list[str]:
    found, position = [], 0
    for data, (start, end) in literals(passage):
        with suppress(RecursionError):  # then it is read as text
            told = list(_from_result(data))
            found += [*_from_text(passage[position:start]), *told]
            position = end
    found += _from_text(passage[position:])
    return [*found, *calendar(found)]


def labelled(label: str, value: str) -> str:
    return f"{label}: {value}" if label else value


def cell_value(text: str) -> str:
    """A tick or a cross becomes a word, since the model has no token for it."""
    return TICKS.get(text.rstrip("\N{VARIATION SELECTOR-16}"), text)


def key_words(key: str) -> str:
    return _WORD_BREAK.sub(" ", key)


def _from_text(text: str) -> Iterator[str]:
    return _split(
        text, tables(text), lambda rest: _split(rest, flattened_tables(rest), _from_prose)
    )


def _split(
    text: str, found: Iterable[Table], read_rest: Callable[[str], Iterator[str]]
) -> Iterator[str]:
    position = 0
    for table in found:
        yield from (*read_rest(text[position : table.span[0]]), *_from_table(table))
        position = table.span[1]
    yield from read_rest(text[position:])


def _from_result(data: Any) -> Iterator[str]:
    """A database's rows are tuples, and have no column names."""
    if not data:
        yield "The result is empty: 0 rows, nothing was found."
    elif isinstance(data, list) and all(isinstance(row, tuple) for row in data):
        if len(data) > 1:
            yield f"The result has {len(data)} rows."
        for number, row in enumerate(data, 1):
            lead = f"Row {number}" if len(data) > 1 else "Result"
            yield from _record(lead, (("", _value(cell)) for cell in row))
    else:
        yield from _from_data(data, "")


def _from_prose(text: str) -> Iterator[str]:
    return map(plain, sentences(text))


def _from_table(table: Table) -> Iterator[str]:
    yield from (plain(caption.text) for caption in table.captions)
    header, *rows = ([cell_value(cell.text) for cell in row] for row in table.rows)
    for row in rows:
        yield from _record("", zip_longest(header, row, fillvalue=""))


def _from_data(data: Any, path: str) -> Iterator[str]:
    if isinstance(data, list) and _is_nested(data):
        for item in data:
            yield from _from_data(item, path)
    elif isinstance(data, dict) and data:
        named = [(key_words(key), value) for key, value in data.items()]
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
        case list() | tuple() | dict():
            return ", ".join(map(_value, data)) or "none"
    text = cell_value(str(data))
    return _CLOCK.sub(_twelve_hour, text) if len(text) <= _MAX_RECORD // 4 else text


def _twelve_hour(time: re.Match[str]) -> str:
    """As people write it, since the model can't convert."""
    hour, minute = int(time[1]), int(time[2])
    return f"{(hour - 1) % 12 + 1}:{minute:02} {'PM' if hour >= 12 else 'AM'}"
