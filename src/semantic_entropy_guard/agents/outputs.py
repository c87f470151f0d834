"""Turns a tool's output into plain statements, which an NLI model reads better than data."""

import ast
import csv
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from semantic_entropy_guard.scoring.fields.place import Place

BUDGET = 12_000  # characters of tool output for one check, unless the answer needs more
MAX_LITERAL = 100_000  # Python's parser needs about a hundred times this in memory
_MAX_FIELDS = 8  # in one statement
_PIECE = re.compile(r"\S.{0,600}(?=\s|$)|\S{1,600}")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
_WHOLE = re.compile(r"\w+(?:[-.@]\w+)*")
_RULE = re.compile(r"[\s|:+=-]*")


def read(output: str) -> Any:
    """The data in JSON, a Python literal or a table. Anything else stays text."""
    text = output.strip()
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_float=str)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text) if len(text) <= MAX_LITERAL else text
    return _table(text) or text


def statements(output: str) -> list[str]:
    try:
        sentences = list(_sentences(read(output), ""))
    except RecursionError:
        sentences = [output]
    return [piece for sentence in sentences for piece in _PIECE.findall(sentence)]


def narrowed(lines: Sequence[str], about: str) -> list[str]:
    """In order: the best line for each word of `about`, and more while the budget lasts.

    The best are those that have its rarest words.
    """
    if sum(map(len, lines)) <= BUDGET:
        return list(lines)
    wanted = _tokens(about)
    shared = [tuple(wanted & _tokens(line)) for line in lines]
    counts = Counter(token for tokens in shared for token in tokens)
    merits = [sum(1 / math.sqrt(counts[token]) for token in tokens) for tokens in shared]
    chosen, room = [], BUDGET
    for index in sorted(range(len(lines)), key=merits.__getitem__, reverse=True):
        room -= len(lines[index])
        if room >= 0 or not wanted.isdisjoint(shared[index]):
            chosen.append(index)
            wanted.difference_update(shared[index])
    return [lines[index] for index in sorted(chosen)]


@lru_cache(maxsize=1024)
def label(key: object) -> str:
    return " ".join(Place().at(str(key)).name) or str(key)


def _tokens(text: str) -> set[str]:
    """Ids and decimals both whole and in parts, since they may be spelt another way."""
    text = text.casefold().replace(",", "")
    return {*_TOKEN.findall(text), *_WHOLE.findall(text)}


def _table(text: str) -> list[Any] | None:
    """Its rows as objects, after any lines around it."""
    lines = [line for line in text.splitlines() if not _RULE.fullmatch(line)]
    for separator in "|\t,":
        inside = [line.strip().strip("|") for line in lines if separator in line]
        around = [line for line in lines if separator not in line]
        if len(inside) < 2 or (separator == "," and (around or ", " in inside[0])):
            continue
        with suppress(csv.Error):
            header, *rows = csv.reader(inside, delimiter=separator)
            if len(header) > 1 and all(len(row) == len(header) for row in rows):
                names = [name.strip() for name in header]
                return [*around, *(dict(zip(names, map(str.strip, r), strict=True)) for r in rows)]
    return None


def _sentences(data: Any, topic: str) -> Iterator[str]:
    lead = f"{topic}: " if topic else ""
    if isinstance(data, dict):
        plain = [_clause(key, part) for key, part in data.items() if not _is_nested(part)]
        for start in range(0, len(plain), _MAX_FIELDS):
            yield f"{lead}{', '.join(plain[start : start + _MAX_FIELDS])}."
        for key, part in data.items():
            if _is_nested(part):
                yield from _sentences(part, label(key))
    elif _is_nested(data):
        if (rows := sum(not isinstance(item, str) for item in data)) > 1:
            yield f"There are {rows} {topic or 'results'}."
        for item in data:
            yield from _sentences(item, topic)
    elif isinstance(data, list | tuple):
        yield f"{lead}{_listed(data) or 'There are no results'}."
    else:
        yield f"{lead}{data}"


def _is_nested(data: Any) -> bool:
    is_list = isinstance(data, list | tuple)
    return isinstance(data, dict) or (
        is_list and any(isinstance(x, dict | list | tuple) for x in data)
    )


def _clause(key: object, value: Any) -> str:
    name = label(key).removeprefix("is ")
    if isinstance(value, bool):
        return f"it is {'' if value else 'not '}{name}"
    if value is None or value in ("", []):
        return f"there is no {name}"
    if isinstance(value, list | tuple):
        return f"the {len(value)} {name} are {_listed(value)}"
    text = str(value)
    return f"the {name} is {text.replace('_', ' ') if text.replace('_', '').isalpha() else text}"


def _listed(items: Iterable[Any]) -> str:
    return ", ".join(map(str, items))
