"""Finds the documents that the questions' gold ids name."""

import re
from array import array
from collections.abc import Collection, Container, Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from semantic_entropy_guard.capture.passages import as_text
from semantic_entropy_guard.files.reader import read_rows
from semantic_entropy_guard.files.row import BadRow, Row, parse_rows
from semantic_entropy_guard.rag.inputs.questions import Question, Source


class _Ids:
    """Keeps only a hash of each, so that a corpus of any size fits in memory."""

    def __init__(self, hashes: Collection[int]) -> None:
        self._hashes = np.sort(np.asarray(hashes, dtype=np.int64))

    def __contains__(self, name: object) -> bool:
        place = np.searchsorted(self._hashes, hash(name))
        return bool(place < len(self._hashes) and self._hashes[place] == hash(name))


def gold_ids(questions: Iterable[Question]) -> set[str]:
    """Without a corpus to check them in, several ids in one cell would look like a miss."""
    ids = {gold_id for question in questions for gold_id in question.gold.ids}
    for gold_id in sorted(ids):
        parts = re.split(r"\s*[,;|\n]\s*", gold_id)
        if len(parts) > 1 and not ids.isdisjoint(parts):
            raise ValueError(
                f'The gold id {gold_id!r:.80} looks like several. Write them as ["a", "b"] or, if '
                "it is one, give the corpus."
            )
    return ids


def with_documents(
    questions: list[Question], corpus: Source
) -> tuple[list[Question], Container[str]]:
    """The questions with their gold documents, and all the ids of the corpus."""
    wanted = {gold_id for question in questions for gold_id in question.gold.ids}
    parts: dict[str, dict[str, None]] = {}  # a document may come in several rows
    hashes, example = array("q"), ""

    def add(row: Row) -> None:
        nonlocal example
        example = document_id = as_text(row.required("_id" if "_id" in row.fields else "id"))
        if "text" not in row.fields:
            row.required("text")
        hashes.append(hash(document_id))
        if document_id in wanted:
            # BEIR indexes a document's title with its text, and it may hold the answer.
            for name in ("title", "text"):
                parts.setdefault(document_id, {})[as_text(row.optional(name) or "")] = None

    for bad in filter(None, parse_rows(_rows(corpus), add)):
        raise ValueError(f"In the corpus, {bad}")
    if not hashes:
        raise ValueError("The corpus has no documents.")
    if missing := sorted(wanted - parts.keys()):
        raise ValueError(
            f"{len(missing)} of {len(wanted)} gold ids match no document of the corpus, such as "
            f"{missing[0]!r}. Its ids look like {example!r}."
        )
    texts = {name: "\n".join(filter(None, some)) for name, some in parts.items()}
    if blank := [name for name, text in texts.items() if not text]:
        raise ValueError(f"In the corpus, the gold document {blank[0]!r} has no text.")
    filled = [replace(q, documents={i: texts[i] for i in q.gold.ids}) for q in questions]
    return filled, _Ids(hashes)


def _rows(corpus: Source) -> Iterable[Row | BadRow]:
    if isinstance(corpus, str | PathLike):
        return read_rows(Path(corpus).expanduser(), ("text",))
    if isinstance(corpus, Mapping):
        corpus = ({"id": key, "text": text} for key, text in corpus.items())
    return (Row.of(number, item) for number, item in enumerate(corpus, 1))
