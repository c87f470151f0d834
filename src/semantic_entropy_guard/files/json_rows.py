"""Rows from JSON Lines, and from one JSON document."""

import io
import json
import re
from collections.abc import Iterator
from typing import TextIO

from semantic_entropy_guard.files.row import BadRow, Row, numbered_lines, undecodable

MAX_DOCUMENT_CHARACTERS = 200_000_000
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for "missing"
_NEXT_ITEM = re.compile(r"[^\s,]")


def json_lines(file: TextIO) -> Iterator[Row | BadRow]:
    for number, line in numbered_lines(file):
        if number == 1 and line.strip() == "[":
            raise ValueError("This is a JSON array, not JSON Lines: give the file a .json name.")
        if line.strip():
            yield undecodable(number, line) or _whole(number, line)


def json_document(file: TextIO) -> Iterator[Row | BadRow]:
    """An array of rows, a single row, or JSON Lines under a .json name."""
    text = file.read(MAX_DOCUMENT_CHARACTERS)
    if len(text) == MAX_DOCUMENT_CHARACTERS:
        raise ValueError(
            f"A .json file must be under {MAX_DOCUMENT_CHARACTERS:,} characters: use JSON Lines."
        )
    if opening := re.match(r"\s*\[", text):
        yield from _array_items(text, opening.end())
    elif re.match(r"\s*\{\s*\n", text):
        yield undecodable(1, text) or _whole(1, text)
    else:
        yield from json_lines(io.StringIO(text))


def _whole(line: int, text: str) -> Row | BadRow:
    try:
        return Row.of(line, _DECODER.decode(text.rstrip()))
    except (ValueError, RecursionError) as error:
        return _invalid(line, error)


def _array_items(text: str, position: int) -> Iterator[Row | BadRow]:
    """One item at a time, so that each has a line, and a syntax error spares those before it."""
    line, counted = 1, 0
    while (item := _NEXT_ITEM.search(text, position)) and item.group() != "]":
        line, counted = line + text.count("\n", counted, item.start()), item.start()
        try:
            value, position = _DECODER.raw_decode(text, item.start())
        except (ValueError, RecursionError) as error:
            bad = _invalid(1, error)
            yield BadRow(bad.line, f"{bad.cause} The rest of the array can't be read.")
            return
        yield undecodable(line, text[item.start() : position]) or Row.of(line, value)
    if item is None:
        yield BadRow(line, "The array is never closed: the file may be cut short.")
    elif text[item.end() :].strip():
        yield BadRow(text.count("\n", 0, item.end()) + 1, "There is more text after the array.")


def _invalid(first_line: int, error: Exception) -> BadRow:
    if isinstance(error, json.JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return BadRow(first_line + error.lineno - 1, f"Torn or invalid JSON ({cause}).")
    return BadRow(first_line, f"Invalid JSON ({error}).")
