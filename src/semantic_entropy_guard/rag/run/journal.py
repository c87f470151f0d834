"""What an unfinished audit has paid for, so that it never pays again."""

import hashlib
import json
import sqlite3
from pathlib import Path
from threading import Lock
from typing import Any

_APPLICATION_ID = 0x53454731  # "SEG1": marks the file as ours, and gives its format
_ADD = """INSERT INTO paid VALUES (?, ?, ?, ?) ON CONFLICT (key) DO UPDATE
    SET value = excluded.value, calls = calls + excluded.calls, tokens = tokens + excluded.tokens"""


class Journal:
    """Each entry is on disk once `put` returns. Without a path it lasts as long as the object."""

    def __init__(self, path: Path | None) -> None:
        self.path, self._lock = path, Lock()
        is_new = path is None or not path.exists() or not path.stat().st_size
        if path is not None and is_new:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)  # it holds the model's answers
        try:
            self._db = sqlite3.connect(path or ":memory:", timeout=60, check_same_thread=False)
            if is_new:
                self._db.executescript(
                    f"BEGIN; PRAGMA application_id = {_APPLICATION_ID};"
                    "CREATE TABLE paid (key TEXT PRIMARY KEY, value, calls, tokens); COMMIT;"
                )
            checks = ("PRAGMA application_id", "PRAGMA quick_check")
            is_ours = [self._db.execute(c).fetchone()[0] for c in checks] == [_APPLICATION_ID, "ok"]
        except sqlite3.DatabaseError:
            is_ours = False
        if not is_ours:
            raise ValueError(
                f"{path} is not an audit's progress file, or is damaged. Resume from another name, "
                "or pass --fresh to the command."
            )

    def get(self, key: object) -> Any:
        with self._lock:
            query = self._db.execute("SELECT value FROM paid WHERE key = ?", [digest(key)])
            row = query.fetchone()
        return row and json.loads(row[0])

    def put(self, key: object, value: object, llm_calls: int, tokens: int) -> None:
        """Set the key's value, and add to what it has cost."""
        row = [digest(key), json.dumps(value), llm_calls, tokens]
        with self._lock, self._db:
            self._db.execute(_ADD, row)

    def spent(self) -> tuple[int, int]:
        """The model calls and the tokens of all entries."""
        with self._lock:
            query = self._db.execute("SELECT TOTAL(calls), TOTAL(tokens) FROM paid")
            calls, tokens = query.fetchone()
        return int(calls), int(tokens)

    def discard(self) -> None:
        """The next audit may be of a repaired pipeline, and must not find these results."""
        self._db.close()
        if self.path is not None:
            self.path.unlink(missing_ok=True)


def digest(key: object) -> str:
    return hashlib.sha256(ascii(key).encode()).hexdigest()
