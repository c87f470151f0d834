"""The time that one verdict has left, wherever its work is waiting or running."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_current: ContextVar[Deadline | None] = ContextVar("semantic_entropy_deadline", default=None)


class Deadline:
    """Only waiting for a model uses it up. Loading one doesn't, and nor does a rate limiter.

    Args:
        length: The answer's, by which a queue lets short answers go first.
    """

    def __init__(self, limit: float = math.inf, length: float = math.inf) -> None:
        self.limit, self.length, self.started = limit, length, time.monotonic()
        self._seconds, self._ends = limit, math.inf

    @staticmethod
    def current() -> Deadline:
        """That of the verdict that this code is working for. Outside one, there is no limit."""
        return _current.get() or Deadline()

    @property
    def left(self) -> float:
        return max(0.0, min(self._seconds, self._ends - time.monotonic()))

    def cut_to(self, seconds: float) -> None:
        """Waits that overlap, as samples' do, count once."""
        self._seconds = min(self._seconds, seconds)

    def missed(self) -> TimeoutError:
        return TimeoutError(f"the guard's models took longer than max_seconds={self.limit:g}")

    @contextmanager
    def applied(self) -> Iterator[None]:
        """For all of a verdict. Work that is still queued at its end is dropped."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)
            self.cut_to(0)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Runs the clock. A verifier may wait for the judge in its turn."""
        before, self._ends = self._ends, time.monotonic() + self.left
        try:
            yield
        finally:
            self.cut_to(self.left)
            self._ends = before
