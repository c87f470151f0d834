"""Appends whole lines to a file that threads and processes share."""

import os
import threading
import time
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

_LOCK_SECONDS = 10
_POLL_SECONDS = 0.002


def append_line(path: Path, line: bytes) -> None:
    """Raises `OSError` where it can't be written, or its turn doesn't come."""
    deadline = time.monotonic() + _LOCK_SECONDS
    threads, processes = _locks(os.getpid(), path)
    if not threads.acquire(timeout=_LOCK_SECONDS):
        raise TimeoutError(f"it was busy for {_LOCK_SECONDS} seconds")
    try:
        _write(path, line, processes, max(deadline - time.monotonic(), 0))
    finally:
        threads.release()


def open_private(path: Path) -> BinaryIO:
    """For reading and appending. A new file is its owner's alone; an old one keeps its mode."""
    return open(path, "a+b", opener=partial(os.open, mode=0o600))


@lru_cache(maxsize=1024)
def _locks(process_id: int, path: Path) -> tuple[threading.Lock, FileLock]:
    """Threads queue at their own, since a file's lock polls. A fork must inherit neither."""
    return threading.Lock(), FileLock(f"{os.path.realpath(path)}.lock")


def _write(path: Path, line: bytes, lock: FileLock, seconds: float) -> None:
    if not path.is_file():
        if path.is_fifo() or path.is_char_device():  # /dev/stdout, beside which no lock can go
            with path.open("ab") as stream:
                stream.write(line)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
    with lock.acquire(seconds, _POLL_SECONDS), open_private(path) as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":  # a writer died mid-line: don't let it take this line too
                line = b"\n" + line
        file.write(line)
