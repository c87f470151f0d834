"""Runs shadow checks off the request's path."""

# Both register exit handlers when first imported, which Python refuses once it is exiting, and
# a check that loads its models during the last flush would import them then.
import concurrent.futures.process
import concurrent.futures.thread
import logging
import threading
from collections.abc import Callable

from semantic_entropy_guard.forks import per_process

logger = logging.getLogger(__name__)
Jobs = set[concurrent.futures.Future[None]]

MAX_WAITING = 1000

_unfinished = per_process(Jobs)  # of every guard, for the exit
_lock = per_process(threading.Lock)


class Background:
    """A bounded queue of jobs, all of which finish before the process that queued them exits."""

    def __init__(self, workers: int = 16) -> None:
        self._pool = per_process(
            lambda: concurrent.futures.ThreadPoolExecutor(workers, "seguard-background")
        )
        self._jobs = per_process(Jobs)

    def submit(self, job: Callable[[], object]) -> bool:
        """Queue a job without waiting. False means that the queue is full and it won't run."""
        with _lock():
            if len(self._jobs()) >= MAX_WAITING:
                return False
            future = self._pool().submit(_run, job)
            self._jobs().add(future)
            _unfinished().add(future)
        future.add_done_callback(self._jobs().discard)
        future.add_done_callback(_unfinished().discard)
        return True

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for the jobs queued so far. False means that the time ran out."""
        return not concurrent.futures.wait(self._jobs().copy(), timeout).not_done


def _run(job: Callable[[], object]) -> None:
    try:
        job()
    except Exception:
        logger.exception("A background check failed")


def _drain() -> None:
    # A check may queue an ablation.
    while jobs := [job for job in _unfinished().copy() if not job.done()]:
        try:
            concurrent.futures.wait(jobs)
        except KeyboardInterrupt:
            dropped = sum(job.cancel() or not job.done() for job in jobs)
            logger.warning("Interrupted: %d background checks have no verdict.", dropped)
            raise


# `atexit` is too late: by then thread pools refuse work, and samples are drawn in them.
threading._register_atexit(_drain)  # type: ignore[attr-defined]
