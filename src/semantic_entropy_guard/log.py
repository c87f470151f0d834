"""The verdict log: JSON Lines that several processes can share."""

import json
import os
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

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
