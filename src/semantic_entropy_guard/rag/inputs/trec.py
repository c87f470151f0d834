"""Reads runs and relevance judgements, as TREC and BEIR write them."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO
from unicodedata import normalize

from semantic_entropy_guard.files.csv_rows import csv_rows
from semantic_entropy_guard.files.json_rows import (
    MAX_DOCUMENT_CHARACTERS,
    json_document,
    json_lines,
)
from semantic_entropy_guard.files.row import BadRow, Row, finite_number, numbered_lines, undecodable

MAX_GRADE = 10_000  # trec_eval keeps a counter for every grade up to the highest
_RUN = ("query", "Q0", "document", "rank", "score", "name")
_QRELS = ("query", "iteration", "document", "score")
_BEIR = ("query_id", "corpus_id", "score")
_BEIR_HEADER = re.compile(r"corpus[-_ ]?id", re.IGNORECASE)
Entry = tuple[str, str, str, object]  # where in the file, the query, the document, its number


def read_run(path: Path) -> dict[str, dict[str, float]]:
    """A document that is listed twice keeps its better score."""
    run: dict[str, dict[str, float]] = {}
    for _, query, document, score in _numbered(path, _RUN):
        scores = run.setdefault(query, {})
        scores[document] = max(score, scores.get(document, score))
    return run


def read_qrels(path: Path) -> dict[str, dict[str, int]]:
    """A negative grade, which marks spam or an unjudged document, is read as 0."""
    qrels: dict[str, dict[str, int]] = {}
    for place, query, document, number in _numbered(path, _QRELS):
        if not number.is_integer() or number > MAX_GRADE:
            raise ValueError(
                f"{path}: {place}: A grade must be a whole number up to {MAX_GRADE:,}, "
                f"not {number:g}."
            )
        grade = max(0, int(number))
        if qrels.setdefault(query, {}).setdefault(document, grade) != grade:
            raise ValueError(f"{path}: {place}: {document!r} already has another grade.")
    return qrels


def _numbered(path: Path, layout: tuple[str, ...]) -> Iterator[tuple[str, str, str, float]]:
    """A line that was left out would change every figure, so any fault ends the reading."""
    is_empty = True
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        try:
            for place, query, document, value in _entries(file, path.suffix.lower(), layout):
                is_empty = False
                # Ids are often file names, whose accents macOS spells in another way.
                query, document = normalize("NFC", query), normalize("NFC", document)
                yield place, query, document, finite_number(f"{place}: A score", value, "1 or 0.5")
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
    if is_empty:
        raise ValueError(f"{path} lists no documents.")


def _entries(file: TextIO, suffix: str, layout: tuple[str, ...]) -> Iterator[Entry]:
    start = "".join(line for _, line in islice(numbered_lines(file), 20))
    file.seek(0)
    if "\0" in start:
        raise ValueError("This is not UTF-8 text: unpack the file, or save it as UTF-8.")
    has_names = _BEIR_HEADER.search(start)
    if start.lstrip().startswith("{") or suffix in (".json", ".jsonl"):
        read = json_document if suffix == ".json" else json_lines
        return _from_rows(read(file)) if has_names else _from_mapping(file)
    if has_names or suffix == ".csv":
        return _from_rows(csv_rows(file, _BEIR))
    return _from_columns(file, layout)


def _from_columns(file: TextIO, layout: tuple[str, ...]) -> Iterator[Entry]:
    score = layout.index("score")
    for number, line in numbered_lines(file):
        if bad := undecodable(number, line):
            raise ValueError(bad)
        cells = line.lstrip("\ufeff").split()  # files that were joined have a mark in the middle
        if not cells or cells[0].startswith("#"):
            continue
        if len(cells) != len(layout):
            raise ValueError(
                f"line {number}: There are {len(cells)} columns, but TREC's "
                f"{'runs' if layout is _RUN else 'judgements'} have {len(layout)} "
                f"({', '.join(layout)}). A BEIR table needs the header query-id, corpus-id, score."
            )
        yield f"line {number}", cells[0], cells[2], cells[score]


def _from_rows(rows: Iterator[Row | BadRow]) -> Iterator[Entry]:
    for row in rows:
        if isinstance(row, BadRow):
            raise ValueError(row)
        query, document, value = values = [row.optional(name) for name in _BEIR]
        if None in values:
            raise ValueError(f"line {row.line}: There is no {_BEIR[values.index(None)]}.")
        yield f"line {row.line}", str(query), str(document), value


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
            yield f"query {query!r}", query.strip(), document.strip(), value
