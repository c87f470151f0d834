"""Reads the rows of a verdict log."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from semantic_entropy_guard.files.row import BadRow, Row
from semantic_entropy_guard.files.versioned import is_version
from semantic_entropy_guard.record.log import FORMAT_VERSION
from semantic_entropy_guard.verdict import Status


def is_entry(row: Row) -> bool:
    return "format_version" in row.fields


def is_verdict(row: Row) -> bool:
    """A log's entry, or what `Verdict.to_dict` and `seguard score` give."""
    return is_entry(row) or row.fields.keys() >= {"status", "clusters", "usage"}


def fixed_outcome(verdict: Row) -> tuple[Status, str] | None:
    """The status and reason of a verdict that its samples can't decide again."""
    status, metadata = verdict.optional("status"), verdict.optional("metadata")
    # The samples of an unverified answer may be copies from a cache, which would all agree.
    if status in (Status.DECLINED, Status.SKIPPED, Status.UNVERIFIED):
        return Status(status), str(verdict.optional("reason") or f"It was {status} at the time.")
    is_step = isinstance(metadata, dict) and "agent_step" in metadata
    if is_step and (metadata.get("tools") or not verdict.listed("samples")):
        return Status.UNVERIFIED, "Could not be checked: it needs the agent's tools and history."
    return None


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
            if not is_version(version, FORMAT_VERSION):
                raise ValueError(
                    f"{path}: line {row.line} is in log format {version!r:.40}, and this version "
                    f"reads format {FORMAT_VERSION}: upgrade semantic-entropy-guard."
                )
        yield row
