"""A file of verdicts that a later run can continue.

The file is its own record of progress: each line starts with the key of its row and settings, and
lines are only ever appended, in the rows' order. So there is nothing for a kill to put out of step.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from semantic_entropy_guard.files.answers import RecordedAnswer
from semantic_entropy_guard.files.row import BadRow
from semantic_entropy_guard.offline.job import KEY, Job, Scored
from semantic_entropy_guard.record.appending import open_private

_OPENING = f'{{"{KEY}": "'.encode()


class Output:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file

    def done(self, job: Job, rows: Iterator[RecordedAnswer | BadRow]) -> Iterator[Scored | BadRow]:
        """Takes from `rows` those that the file already has. Changes no file of another job's."""
        self._file.seek(0)
        for number, line in enumerate(self._file, start=1):
            if not line.endswith(b"\n") and _OPENING.startswith(line.lstrip()[: len(_OPENING)]):
                self._file.truncate(self._file.tell() - len(line))  # torn by the kill
                return
            if line.isspace():
                continue
            key, status = self._key_and_status(number, line)
            while isinstance(row := next(rows, None), BadRow):
                yield row
            if row is None:
                raise self._mismatch(f"has more verdicts than {job.file} has rows")
            expected = job.key(row)
            if key.partition("-")[0] != expected.partition("-")[0]:
                raise self._mismatch("was scored with other models or settings")
            if key != expected:
                raise self._mismatch(f"is for other rows than {job.file} has, from line {number}")
            yield Scored.of(row, "", status, earlier=True)

    def write(self, line: str) -> None:
        self._file.write(line.encode() + b"\n")
        self._file.flush()

    def _key_and_status(self, number: int, line: bytes) -> tuple[str, str]:
        try:
            verdict = json.loads(line)
            if line.endswith(b"\n"):
                return str(verdict[KEY]), str(verdict["status"])
        except ValueError, LookupError, TypeError, RecursionError:
            pass
        raise self._mismatch(f"has something on line {number} that --out did not write")

    def _mismatch(self, fault: str) -> ValueError:
        return ValueError(
            f"{self._path} {fault}, so it can't be continued. Name another file, or delete it."
        )


@contextmanager
def opened(path: Path) -> Iterator[Output]:
    if path.suffix.lower() in (".parquet", ".csv", ".tsv", ".xlsx", ".gz"):
        raise ValueError(f"--out writes JSON Lines: give it a .jsonl name, not {path.suffix}.")
    if path.exists() and not path.is_file():
        raise ValueError(f"--out must name an ordinary file, which {path} is not.")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{path.resolve()}.lock").acquire(blocking=False)
    except Timeout:
        raise ValueError(f"Another run is writing to {path}.") from None
    with lock, open_private(path) as file:
        yield Output(path, file)
