"""Merges concurrent requests for one model into shared batches."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.float32]
MAX_MERGED = 512  # items; keeps the first in line from waiting for everyone behind


class Batcher[Item]:
    """Whichever caller finds the model idle runs it for all who wait, so a lone one never waits."""

    def __init__(self, run: Callable[[Sequence[Item]], Rows], max_merged: int = MAX_MERGED) -> None:
        self._run, self._max_merged = run, max_merged
        self._waiting: deque[tuple[Sequence[Item], Future[Rows]]] = deque()
        self._changed = threading.Condition()
        self._busy = False

    def __call__(self, items: Sequence[Item]) -> Rows:
        result = self.enqueue(items)
        self.work_until(result)
        return result.result()

    def enqueue(self, items: Sequence[Item]) -> Future[Rows]:
        """A place in line, which some thread must `work_until`. Cancelling it spares the model."""
        result: Future[Rows] = Future()
        self._waiting.append((items, result))
        return result

    def work_until(self, result: Future[Rows]) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: result.done() or not self._busy)
                if result.done():
                    return
                self._busy = True
            try:
                self._serve_waiting()
            finally:
                with self._changed:
                    self._busy = False
                    self._changed.notify_all()

    def _serve_waiting(self) -> None:
        requests, size = [], 0
        while self._waiting and size < self._max_merged:
            items, result = self._waiting.popleft()
            if result.running() or result.set_running_or_notify_cancel():
                requests.append((items, result))
                size += len(items)
        try:
            if requests:
                self._serve(requests)
        finally:  # after an interrupt, someone else must serve the rest
            self._waiting.extendleft(request for request in requests if not request[1].done())

    def _serve(self, requests: list[tuple[Sequence[Item], Future[Rows]]]) -> None:
        try:
            rows = self._run([item for items, _ in requests for item in items])
        except Exception as error:
            if len(requests) == 1:
                requests[0][1].set_exception(error)
            else:  # one bad request must not fail its neighbours
                for request in requests:
                    self._serve([request])
            return
        for items, result in requests:
            result.set_result(rows[: len(items)])
            rows = rows[len(items) :]
