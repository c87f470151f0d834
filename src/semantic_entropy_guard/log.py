"""The verdict log: JSON Lines that several processes can share."""

import json
import os
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from semantic_entropy_guard.files.row import BadRow, Row
from semantic_entropy_guard.verdict import Verdict

FORMAT_VERSION = 1
_LOCK_SECONDS = 10


def append(path: Path, verdict: Verdict) -> None:
    stamp = {"format_version": FORMAT_VERSION, "time": datetime.now(UTC).isoformat()}
    line = json.dumps(stamp | verdict.to_dict()).encode() + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock", timeout=_LOCK_SECONDS), path.open("a+b") as log:
        if log.tell():
            log.seek(-1, os.SEEK_END)
            if log.read(1) != b"\n":  # a writer died mid-line: don't let it take this line too
                line = b"\n" + line
        log.write(line)


def is_entry(row: Row) -> bool:
    return "format_version" in row.fields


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
