"""Reads the rows of a verdict log."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from semantic_entropy_guard.files.row import BadRow, Row
from semantic_entropy_guard.record.log import FORMAT_VERSION


def is_entry(row: Row) -> bool:
    return "format_version" in row.fields


def kind(row: Row) -> str:
    """What a log entry is about: "verdict", "ablation", or something that a later version adds."""
    return str(row.fields.get("kind", "verdict"))


def with_text(rows: Iterable[Row | BadRow], path: Path) -> Iterator[Row | BadRow]:
    """Passes on all but a log's other kinds of line. Raises `ValueError` for a log without text."""
    for row in rows:
        if isinstance(row, Row) and is_entry(row):
            if kind(row) != "verdict":
                continue
            if row.fields.get("text") is False:
                raise ValueError(
                    f"{path}: line {row.line} was logged with text=False, so its answer can't be "
                    "scored again. Use a log that keeps the text."
                )
        yield row


def known_versions(rows: Iterable[Row | BadRow], path: Path) -> Iterator[Row | BadRow]:
    """Passes the rows on, and raises `ValueError` at a log entry of another format."""
    for row in rows:
        if isinstance(row, Row) and is_entry(row):
            version = row.fields["format_version"]
            if str(version) != str(FORMAT_VERSION):
                raise ValueError(
                    f"{path}: line {row.line} is in log format {version!r}, and this version reads "
                    f"format {FORMAT_VERSION}: upgrade semantic-entropy-guard."
                )
        yield row
