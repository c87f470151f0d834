"""One model's queue: bounded, fair to short answers, and merged into shared batches."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from semantic_entropy_guard.deadline import Deadline

Rows = NDArray[np.float32]
MAX_WAITING = 256  # requests, of which a verdict has one at a time
_CPU_BATCH, _GPU_BATCH = 8, 128  # short texts that take a fraction of a second together
_BATCHES_A_TURN = 4  # of one large request, whose texts then waste less on padding


class Overloaded(RuntimeError):
    """The queue was full."""


def batch_size(device: str) -> int:
    return _CPU_BATCH if device == "cpu" else _GPU_BATCH


@dataclass(eq=False)
class _Request[Item]:
    items: Sequence[Item]
    deadline: Deadline
    result: Future[Rows] = field(default_factory=Future)
    rows: list[Rows] = field(default_factory=list)  # of each turn so far

    def by_age(self) -> tuple[float, ...]:
        return (self.deadline.started,)

    def by_length(self) -> tuple[float, ...]:
        return self.deadline.length, self.deadline.started

    def next_items(self, count: int) -> Sequence[Item]:
        done = sum(map(len, self.rows))
        return self.items[done : done + count]

    def add(self, rows: Rows) -> None:
        self.rows.append(rows)
        if not self.next_items(1):
            with suppress(InvalidStateError):  # it was cancelled meanwhile
                self.result.set_result(np.concatenate(self.rows))

    def fail(self, error: Exception) -> None:
        with suppress(InvalidStateError):
            self.result.set_exception(error)


class Batcher[Item]:
    """Whichever caller finds the model idle runs it for all who wait, so a lone one never waits.

    Turns go alternately to the shortest answer and to the oldest, so that neither kind starves.
    With equal shares, all would miss their deadlines together under overload.

    Args:
        size: Requests are merged into a batch until it has this many items.
    """

    def __init__(
        self,
        run: Callable[[Sequence[Item]], Rows],
        size: int = _CPU_BATCH,
        max_waiting: int = MAX_WAITING,
    ) -> None:
        self._run, self._size, self._max_waiting = run, size, max_waiting
        self._waiting: list[_Request[Item]] = []
        self._orders = cycle([_Request.by_length, _Request.by_age])
        self._changed = threading.Condition()
        self._busy = False

    def __call__(self, items: Sequence[Item]) -> Rows:
        """Raises `Overloaded`, or `TimeoutError` at the current deadline."""
        result = self.enqueue(items, Deadline.current())
        try:
            self.work_until(result)
            return result.result()
        finally:
            result.cancel()

    def enqueue(self, items: Sequence[Item], deadline: Deadline) -> Future[Rows]:
        """A place in line, which some thread must `work_until`. Cancelling it spares the model."""
        request = _Request(items, deadline)
        with self._changed:
            self._waiting.append(request)
            if len(self._waiting) > self._max_waiting and len(self._wanted()) > self._max_waiting:
                longest = max(self._waiting, key=_Request.by_length)
                longest.fail(Overloaded(f"{self._max_waiting} answers are waiting for the model"))
                self._changed.notify_all()
        return request.result

    def work_until(self, result: Future[Rows]) -> None:
        deadline = Deadline.current()
        while True:
            with self._changed:
                seconds = min(deadline.left, threading.TIMEOUT_MAX)
                self._changed.wait_for(lambda: result.done() or not self._busy, seconds)
                if result.done():
                    return
                if not deadline.left:
                    raise deadline.missed()
                if self._busy:
                    continue
                self._busy, turn = True, self._next_turn()
            try:
                self._serve(turn)
            finally:  # after an interrupt, someone else serves the rest
                with self._changed:
                    self._busy = False
                    self._wanted()
                    self._changed.notify_all()

    def _wanted(self) -> list[_Request[Item]]:
        """Drops the requests that nobody waits for."""
        for request in self._waiting:
            if not request.deadline.left:
                request.fail(request.deadline.missed())
        self._waiting = [request for request in self._waiting if not request.result.done()]
        return self._waiting

    def _next_turn(self) -> dict[_Request[Item], Sequence[Item]]:
        turn: dict[_Request[Item], Sequence[Item]] = {}
        for request in sorted(self._wanted(), key=next(self._orders)):
            if sum(map(len, turn.values())) >= self._size:
                break
            turn[request] = request.next_items(self._size * _BATCHES_A_TURN)
        return turn

    def _serve(self, turn: dict[_Request[Item], Sequence[Item]]) -> None:
        if not turn:
            return
        try:
            rows = self._run([item for items in turn.values() for item in items])
            if len(rows) != sum(map(len, turn.values())):
                raise ArithmeticError("the model did not give one result for each input")
        except Exception as error:
            for request, items in turn.items():  # one bad request must not fail its neighbours
                request.fail(error) if len(turn) == 1 else self._serve({request: items})
            return
        for request, items in turn.items():
            request.add(rows[: len(items)])
            rows = rows[len(items) :]
