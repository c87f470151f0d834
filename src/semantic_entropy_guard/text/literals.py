"""Finds the data in a text: JSON, and Python literals such as a database's `[(3,)]`."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from semantic_entropy_guard.text.sentences import Span

# Data starts a line or follows a label, and ends its line.
_START = re.compile(r"^(?:[^\n\[{]{1,200}:)?[ \t]*+(?=[\[{])", re.MULTILINE)
_LINE_END = re.compile(r"[ \t\r]*+$", re.MULTILINE)
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, strict=False)  # numbers stay as written
_MAX_FAILURES = 50  # each can cost a pass over the text
_MAX_PYTHON_LENGTH = 500_000


def literals(text: str) -> Iterator[tuple[Any, Span]]:
    """In order, and never overlapping. Nothing is evaluated."""
    position = failures = 0
    while failures < _MAX_FAILURES and (found := _START.search(text, position)):
        start = found.end()
        try:
            data, position = _read(text, start)
        except ValueError, SyntaxError, RecursionError, MemoryError:
            position, failures = start + 1, failures + 1
        else:
            yield data, (start, position)


def _read(text: str, start: int) -> tuple[Any, int]:
    with suppress(ValueError):
        data, end = _JSON.raw_decode(text, start)
        if _LINE_END.match(text, end):
            return data, end
    end = text.find("\n", start) % (len(text) + 1)
    if end - start > _MAX_PYTHON_LENGTH:
        raise ValueError("too long to parse")
    return _data(ast.parse(text[start:end], mode="eval").body), end


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value if value is None or isinstance(value, bool) else str(value)
        case ast.UnaryOp(ast.USub(), ast.Constant(value)):
            return f"-{value!s}"
        case ast.List(items) | ast.Set(items):
            return list(map(_data, items))
        case ast.Tuple(items):
            return tuple(map(_data, items))
        case ast.Dict(keys, values):
            return {str(_data(key)): _data(one) for key, one in zip(keys, values, strict=True)}
        case ast.Call(ast.Attribute(attr=name) | ast.Name(name), arguments, keywords):
            return _object(name, list(map(_data, arguments)), keywords)
    raise ValueError("not a literal")


def _object(name: str, arguments: list[Any], keywords: list[ast.keyword]) -> Any:
    """What a `repr` stands for: `date(2024, 3, 3)`, `Decimal('1.50')` or `Row(id=1)`."""
    if name in ("date", "datetime"):
        with suppress(TypeError, IndexError, OverflowError):
            year, month, day, *clock = map(int, arguments)
            if not clock:
                return date(year, month, day).isoformat()
            return f"{datetime(year, month, day, clock[0], clock[1]):%Y-%m-%d %H:%M}"
    if not keywords:
        return arguments[0] if len(arguments) == 1 else arguments
    named = {keyword.arg or "": _data(keyword.value) for keyword in keywords}
    return {name: arguments} | named if arguments else named
