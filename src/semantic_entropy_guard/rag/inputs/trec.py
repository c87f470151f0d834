"""Reads runs and relevance judgements, as TREC and BEIR write them."""

import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from semantic_entropy_guard.capture.passages import as_text
from semantic_entropy_guard.files.csv_rows import csv_rows
from semantic_entropy_guard.files.json_rows import (
    MAX_DOCUMENT_CHARACTERS,
    json_document,
    json_lines,
)
from semantic_entropy_guard.files.row import BadRow, Row, finite_number, numbered_lines, undecodable

MAX_GRADE = 10_000  # trec_eval keeps a counter for every grade up to the highest
MAX_BYTES, MAX_ENTRIES = 1_000_000_000, 20_000_000
_TELLING_STEPS = 100  # from one rank to the next; a shorter run may be in any order by chance
_RUN = ("query", "Q0", "document", "rank", "score", "name")
_QRELS = ("query", "iteration", "document", "score")
_BEIR = ("query_id", "corpus_id", "score")
_BEIR_HEADER = re.compile(r"\bcorpus[-_ ]?id\b", re.IGNORECASE)
# Its line (0 in a JSON mapping), the query, the document, its number, and its rank if it has one.
Entry = tuple[int, object, object, object, str]


def read_run(path: Path) -> dict[str, dict[str, float]]:
    """A document that is listed twice keeps its better score."""
    run: dict[str, dict[str, float]] = {}
    steps: Counter[bool] = Counter()  # by whether the score fell as the rank rose
    last_query, last_rank, last_score = "", 0, 0.0
    for _, query, document, score, rank in _numbered(path, _RUN):
        scores = run.setdefault(query, {})
        scores[document] = max(score, scores.get(document, score))
        if not steps[True] and rank.isdecimal():
            if query == last_query and int(rank) != last_rank:
                steps[(score - last_score) * (int(rank) - last_rank) < 0] += 1
            last_query, last_rank, last_score = query, int(rank), score
    if not steps[True] and steps[False] >= _TELLING_STEPS:
        raise ValueError(
            f"{path}: Its scores never fall from one rank to the next, but documents are ranked by "
            "score, highest first. For distances or placeholders, write minus the rank."
        )
    return run


def read_qrels(path: Path) -> dict[str, dict[str, int]]:
    """A negative grade, which marks spam or an unjudged document, is read as 0."""
    qrels: dict[str, dict[str, int]] = {}
    for line, query, document, number, _ in _numbered(path, _QRELS):
        if not number.is_integer() or number > MAX_GRADE:
            raise ValueError(
                f"{path}: {_place(line, query)}: A grade must be a whole number up to "
                f"{MAX_GRADE:,}, not {number:g}."
            )
        grade = max(0, int(number))
        if qrels.setdefault(query, {}).setdefault(document, grade) != grade:
            raise ValueError(
                f"{path}: {_place(line, query)}: {document!r} already has another grade."
            )
    return qrels


def _numbered(path: Path, layout: tuple[str, ...]) -> Iterator[tuple[int, str, str, float, str]]:
    """A line that was left out would change every figure, so any fault ends the reading."""
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"{path} has over {MAX_BYTES:,} bytes: keep fewer results a query.")
    count = 0
    try:
        for count, (line, query, document, value, rank) in enumerate(_entries(path, layout), 1):
            if count > MAX_ENTRIES:
                raise ValueError(f"It has over {MAX_ENTRIES:,} results: keep fewer a query.")
            try:
                number = finite_number("A score", value, "1 or 0.5")
            except ValueError as error:
                raise ValueError(f"{_place(line, query)}: {error}") from None
            yield line, as_text(query), as_text(document), number, rank
    except (ValueError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path}: {error}") from error
    if not count:
        raise ValueError(f"{path} lists no documents.")


def _place(line: int, query: object) -> str:
    return f"line {line}" if line else f"query {query!r}"


def _entries(path: Path, layout: tuple[str, ...]) -> Iterator[Entry]:
    is_packed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_packed else path).suffix.lower()
    with gzip.open(path) if is_packed else path.open("rb") as raw:
        start = raw.peek(4096).decode("utf-8-sig", "replace")  # a pipe can be read only once
        file = io.TextIOWrapper(raw, "utf-8-sig", "surrogateescape")
        if "\0" in start:
            raise ValueError("This is not UTF-8 text: unpack the file, or save it as UTF-8.")
        has_names = _BEIR_HEADER.search(start)
        if start.lstrip().startswith("{") or suffix in (".json", ".jsonl"):
            read = json_document if suffix == ".json" else json_lines
            yield from _from_rows(read(file)) if has_names else _from_mapping(file)
        elif has_names or suffix == ".csv":
            yield from _from_rows(csv_rows(file, _BEIR))
        else:
            yield from _from_columns(file, layout)


def _from_columns(file: TextIO, layout: tuple[str, ...]) -> Iterator[Entry]:
    score = layout.index("score")
    for number, line in numbered_lines(file):
        if bad := undecodable(number, line):
            raise ValueError(bad)
        cells = line.lstrip("\ufeff").split()  # files that were joined have a mark in the middle
        if not cells or cells[0].startswith("#"):
            continue
        # trec_eval ignores what follows a run's name. In judgements it shows swapped files.
        if len(cells) < len(layout) or (len(cells) > len(layout) and layout is _QRELS):
            raise ValueError(
                f"line {number}: There are {len(cells)} columns, but TREC's "
                f"{'runs' if layout is _RUN else 'judgements'} have {len(layout)} "
                f"({', '.join(layout)}). A BEIR table needs the header query-id, corpus-id, score."
            )
        yield number, cells[0], cells[2], cells[score], cells[3]


def _from_rows(rows: Iterator[Row | BadRow]) -> Iterator[Entry]:
    for row in rows:
        if isinstance(row, BadRow):
            raise ValueError(row)
        query, document, value = values = [row.optional(name) for name in _BEIR]
        if None in values:
            raise ValueError(f"line {row.line}: There is no {_BEIR[values.index(None)]}.")
        yield row.line, query, document, value, ""


def _from_mapping(file: TextIO) -> Iterator[Entry]:
    text = file.read(MAX_DOCUMENT_CHARACTERS)
    if len(text) == MAX_DOCUMENT_CHARACTERS:
        raise ValueError(f"JSON must be under {MAX_DOCUMENT_CHARACTERS:,} characters: use TREC's.")
    try:
        # As pairs, so that a key that comes twice loses nothing.
        queries = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"Torn or invalid JSON ({error}).") from None
    for query, documents in queries if isinstance(queries, tuple) else [("", None)]:
        if not isinstance(documents, tuple):
            raise ValueError('JSON must be {"query id": {"document id": score}}.')
        for document, value in documents:
            if undecodable(1, query + document):
                raise ValueError("The text is not UTF-8: save the file as UTF-8.")
            yield 0, query, document, value, ""
