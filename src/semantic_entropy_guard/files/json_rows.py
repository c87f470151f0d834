"""Rows from JSON Lines, and from one JSON document."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, count
from json import JSONDecodeError
from typing import TextIO

from semantic_entropy_guard.files.exports import rows_inside
from semantic_entropy_guard.files.row import (
    DECODER,
    MAX_ROW_CHARACTERS,
    BadRow,
    Row,
    checked_line,
    numbered_lines,
    undecodable,
)

MAX_DOCUMENT_CHARACTERS = 200_000_000
_ARRAY = re.compile(r"\s*\[\s*([{\]]|$)")
_NEXT_ITEM = re.compile(r"[^\s,]")


def json_lines(file: TextIO) -> Iterator[Row | BadRow]:
    """A row on each line, or else an array of rows."""
    return _rows(file, *_first_line(file))


def json_document(file: TextIO) -> Iterator[Row | BadRow]:
    """The same, or indented rows one after the other, as `jq` prints them."""
    number, first = _first_line(file)
    if first.strip() == "{" or (len(first) == MAX_ROW_CHARACTERS and first[0] == "{"):
        return _items(number, _with_rest(first, file), in_array=False)
    if first.lstrip()[:1] not in "[{":
        checked_line(number, first)
        raise ValueError(f"JSON rows must start with [ or {{, and line {number} does not.")
    return _rows(file, number, first)


def _first_line(file: TextIO) -> tuple[int, str]:
    """The first that isn't blank. An array may be on one line of any length, so it may be cut."""
    number = 1
    while (line := file.readline(MAX_ROW_CHARACTERS)).isspace():
        number += 1
    return number, line


def _rows(file: TextIO, start: int, first: str) -> Iterator[Row | BadRow]:
    if _ARRAY.match(first):
        yield from _items(start, _with_rest(first, file), in_array=True)
        return
    for number, line in chain([checked_line(start, first)], numbered_lines(file, start + 1)):
        if text := line.rstrip():
            try:
                bad = undecodable(number, text)
                rows = [bad] if bad else _opened(number, DECODER.decode(text))
            except (ValueError, RecursionError) as error:
                rows = [_invalid(number, error)]
            yield from rows


def _opened(line: int, value: object) -> Iterable[Row | BadRow]:
    """Inside a wrapper, a row's number stands for its line."""
    inside = rows_inside(value)
    return [Row.of(line, value)] if inside is None else map(Row.of, count(1), inside)


def _with_rest(first: str, file: TextIO) -> str:
    rest = file.read(MAX_DOCUMENT_CHARACTERS - len(first))
    if len(first) + len(rest) == MAX_DOCUMENT_CHARACTERS:
        raise ValueError(
            f"A JSON document must be under {MAX_DOCUMENT_CHARACTERS:,} characters: use JSON Lines."
        )
    return first + rest


def _items(start: int, text: str, *, in_array: bool) -> Iterator[Row | BadRow]:
    """One item at a time, so that each has a line, and a syntax error spares those before it."""
    line, counted, position = start, 0, text.index("[") + 1 if in_array else 0
    while (item := _NEXT_ITEM.search(text, position)) and not (in_array and item.group() == "]"):
        line, counted = line + text.count("\n", counted, item.start()), item.start()
        try:
            value, position = DECODER.raw_decode(text, item.start())
        except (ValueError, RecursionError) as error:
            bad = _invalid(start if isinstance(error, JSONDecodeError) else line, error)
            yield BadRow(bad.line, f"{bad.cause} The rest of the file can't be read.")
            return
        if position - item.start() >= MAX_ROW_CHARACTERS and rows_inside(value) is None:
            yield BadRow(line, f"A row must be under {MAX_ROW_CHARACTERS:,} characters.")
        elif stray := undecodable(line, text[item.start() : position]):
            yield stray
        else:
            yield from _opened(line, value)
    if in_array and item is None:
        yield BadRow(line, "The array is never closed: the file may be cut short.")
    elif item and text[item.end() :].strip():
        yield BadRow(start + text.count("\n", 0, item.end()), "There is more text after the array.")


def _invalid(first_line: int, error: Exception) -> BadRow:
    if isinstance(error, JSONDecodeError):
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return BadRow(first_line + error.lineno - 1, f"Torn or invalid JSON ({cause}).")
    return BadRow(first_line, f"Invalid JSON ({error}).")
