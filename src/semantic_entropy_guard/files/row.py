"""One row of a file, whatever the file's format."""

import ast
import io
import json
import math
import re
import tokenize
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby, pairwise
from typing import Any, TextIO

Column = str | tuple[str, ...]  # a name, or every name that it may go by
MAX_ROW_CHARACTERS = 20_000_000
_MAX_PYTHON_LIST_CHARACTERS = 1_000_000  # its parser takes hundreds of bytes for each
_MAX_REPEATS = 10
DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for "missing"
# 1,25 as much of Europe saves it, but not 1,250, which could be thousands.
_DECIMAL_COMMA = re.compile(r"-?(?![1-9]\d{0,2},\d{3}$)\d+,\d+")
# What "surrogateescape" leaves in place of a byte that isn't UTF-8.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "right"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0", "wrong"), False
)


@dataclass(frozen=True)
class BadRow:
    line: int
    cause: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"


@dataclass(frozen=True)
class Row:
    """Fields under their `column_name`. The getters raise `ValueError` for a bad value."""

    line: int
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, line: int, value: object) -> Row | BadRow:
        if not isinstance(value, Mapping):
            return BadRow(line, f"A row must be an object, not {type(value).__name__}.")
        fields = {column_name(str(name)): field for name, field in value.items()}
        if len(fields) < len(value):
            return BadRow(line, "Two fields have the same name.")
        return cls(line, fields)

    @property
    def label_id(self) -> str:
        """What joins a row to its label: its id, or else its line."""
        return id_text(self.optional("id")) or str(self.line)

    def contents(self) -> str:
        """A sentence that shows up a misspelt name."""
        return f"The row has {', '.join(self.fields) or 'nothing':.200}."

    def required(self, name: str) -> Any:
        if name not in self.fields:
            raise ValueError(f"There is no {name}. {self.contents()}")
        if self.fields[name] is None:
            raise ValueError(f"There is no {name}.")
        return self.fields[name]

    def optional(self, name: str) -> Any:
        """The value, or `None` where it is missing or a blank cell."""
        value = self.fields.get(name)
        return (value.strip() or None) if isinstance(value, str) else value

    def listed(self, name: str) -> Any:
        """Like `optional`, and reads a list that is written as text, as JSON or as pandas does."""
        value = self.optional(name)
        if isinstance(value, str) and value.startswith("["):
            for parse in (DECODER.decode, _python_list):
                with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    return list(parse(value))
        return value

    def truth(self, name: str) -> bool | None:
        value = self.optional(name)
        if value is not None and str(value).lower() not in _TRUTHS:
            raise ValueError(f"{name} must be true or false, yes or no, 1 or 0, not {value!r:.40}.")
        return None if value is None else _TRUTHS[str(value).lower()]


def id_text(value: object) -> str:
    """A table may have turned 12 into 12.0."""
    return "" if value is None else re.sub(r"^(\d+)\.0$", r"\1", str(value).strip())


def lacking(columns: Iterable[Column], header: Container[str]) -> list[str]:
    """The usual name of each column that isn't there."""
    spellings = ((column,) if isinstance(column, str) else column for column in columns)
    return [names[0] for names in spellings if not any(name in header for name in names)]


def _python_list(text: str) -> Any:
    if len(text) > _MAX_PYTHON_LIST_CHARACTERS:
        raise ValueError("It is too long.")
    items = ast.literal_eval(text)
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    kinds = (token.type for token in tokens if token.type != tokenize.NL)
    # NumPy prints ['a' 'b'], which Python would silently read as ['ab'].
    if (tokenize.STRING, tokenize.STRING) in pairwise(kinds):
        raise ValueError("The items have no commas between them.")
    return items


@lru_cache(maxsize=1024)  # asked for every field of every row
def column_name(heading: str) -> str:
    """One spelling for "Answer Logprob", "answer-logprob" and "answerLogprob"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", heading.strip())
    return re.sub(r"[\s_-]+", "_", words).lower()


def parse_rows[Parsed](
    rows: Iterable[Row | BadRow], parse: Callable[[Row], Parsed]
) -> Iterator[Parsed | BadRow]:
    """Parses each row. A `ValueError` costs only its own row."""
    for row in rows:
        try:
            yield row if isinstance(row, BadRow) else parse(row)
        except ValueError as error:
            yield BadRow(row.line, str(error))


def telling_faults[Parsed](
    rows: Iterable[Parsed | BadRow], tell: Callable[[str], object]
) -> Iterator[Parsed | BadRow]:
    """Passes the rows on. A fault that repeats row after row is told only the first few times."""
    for cause, run in groupby(rows, lambda row: isinstance(row, BadRow) and row.cause):
        for times, row in enumerate(run, start=1):
            if cause and times <= _MAX_REPEATS:
                last = " Rows that follow with this fault are only counted."
                tell(f"{row}{last if times == _MAX_REPEATS else ''}")
            yield row


def numbered_lines(file: TextIO, start: int = 1) -> Iterator[tuple[int, str]]:
    """The file's lines, of which none can fill the memory."""
    return map(checked_line, count(start), iter(lambda: file.readline(MAX_ROW_CHARACTERS), ""))


def checked_line(number: int, line: str) -> tuple[int, str]:
    if len(line) >= MAX_ROW_CHARACTERS:
        raise ValueError(f"Line {number} is over {MAX_ROW_CHARACTERS:,} characters long.")
    if number == 1 and line.startswith(("\udcff\udcfe", "\udcfe\udcff")):
        raise ValueError("This is not UTF-8 text but UTF-16: save it as UTF-8.")
    return number, line.removeprefix("\ufeff")  # where two files were joined


def undecodable(line: int, text: str) -> BadRow | None:
    if not text.isascii() and _STRAY_BYTE.search(text):
        return BadRow(line, "The text is not UTF-8: save the file as UTF-8.")
    return None


def finite_number(name: str, value: object, examples: str) -> float:
    text = str(value).strip().replace("\u2212", "-")
    try:
        number = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{name} must be a number such as {examples}, not {value!r:.40}.")
    return number
