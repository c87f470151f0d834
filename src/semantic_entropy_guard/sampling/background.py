"""Runs shadow checks off the request's path."""

# Both register exit handlers when first imported, which Python refuses once it is exiting, and
# a check that loads its models during the last flush would import them then.
import concurrent.futures.process
import concurrent.futures.thread
import logging
import threading
from collections.abc import Callable

logger = logging.getLogger(__name__)

WORKERS = 4
MAX_WAITING = 1000

_unfinished: set[concurrent.futures.Future[None]] = set()  # of every guard, for the exit
_lock = threading.Lock()


class Background:
    """A bounded queue of jobs, all of which finish before the process exits."""

    def __init__(self) -> None:
        self._pool = concurrent.futures.ThreadPoolExecutor(WORKERS, "semantic-entropy-guard")
        self._jobs: set[concurrent.futures.Future[None]] = set()

    def submit(self, job: Callable[[], object]) -> bool:
        """Queue a job without waiting. False means that the queue is full and it won't run."""
        with _lock:
            if len(self._jobs) >= MAX_WAITING:
                return False
            future = self._pool.submit(_run, job)
            self._jobs.add(future)
            _unfinished.add(future)
        future.add_done_callback(self._forget)
        return True

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the jobs queued so far. False means that the time ran out."""
        return _wait(self._jobs, timeout)

    def _forget(self, future: concurrent.futures.Future[None]) -> None:
        with _lock:
            self._jobs.discard(future)
            _unfinished.discard(future)


def _run(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception:
        logger.exception("A background check failed")


def _wait(jobs: set[concurrent.futures.Future[None]], timeout: float | None = None) -> bool:
    with _lock:
        waiting = list(jobs)
    return not concurrent.futures.wait(waiting, timeout).not_done


def _drain() -> None:
    while not all(job.done() for job in _unfinished.copy()):  # a check may queue an ablation
        _wait(_unfinished)


# `atexit` is too late: by then thread pools refuse work, and samples are drawn in them.
threading._register_atexit(_drain)  # type: ignore[attr-defined]
