"""One model's queue: bounded, merged into batches, and run off the event loop."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.nli.batching import Batcher, Rows
from semantic_entropy_guard.nli.tei import MAX_REQUEST_BYTES
from semantic_entropy_guard.serving.messages import Refusal
from semantic_entropy_guard.serving.metrics import Metrics

logger = logging.getLogger(__name__)
_BYTES_AN_INPUT = 4000  # twice what fills a model's window


class Room:
    """So much of something, shared by all requests. Only the event loop uses it."""

    def __init__(self, size: int) -> None:
        self._size, self.taken = size, 0

    @contextmanager
    def holding(self, amount: int) -> Iterator[None]:
        if self.taken + amount > self._size:
            raise Refusal(429, "The server's queue is full: try again shortly.")
        self.taken += amount
        try:
            yield
        finally:
            self.taken -= amount


class Lane:
    def __init__(
        self,
        route: str,
        model: Callable[[Sequence[Any]], ArrayLike],
        max_queue: int,
        metrics: Metrics,
        batch_size: int,
    ) -> None:
        self.bytes = Room(max(max_queue * _BYTES_AN_INPUT, 2 * MAX_REQUEST_BYTES))
        self._inputs = Room(max_queue)
        self._model, self._batches = model, metrics.batches.labels(route)
        self._batcher = Batcher(self._run_merged, batch_size, max_waiting=max_queue)
        self._thread = ThreadPoolExecutor(1, "seguard-model")
        metrics.queued.labels(route).set_function(lambda: self._inputs.taken)

    async def run(self, items: Sequence[Any], length: float) -> Rows:
        """`length` is that of their answer. Cancelling spares the model the rest of them."""
        with self._inputs.holding(len(items)):
            waiting = list(items)
            result = self._batcher.enqueue(waiting, Deadline(length=length))
            self._thread.submit(self._batcher.work_until, result)
            try:
                return await asyncio.wrap_future(result)
            except ValueError as error:
                raise Refusal(422, f"The model can't take an input: {error}.") from None
            except Exception as error:
                logger.error("The model failed", exc_info=error)
                raise Refusal(424, f"The model failed with {type(error).__name__}.") from None
            finally:
                if result.cancel():  # it stays in line, but must not hold memory there
                    waiting.clear()

    def _run_merged(self, items: Sequence[Any]) -> Rows:
        self._batches.observe(len(items))
        rows = np.asarray(self._model(items))
        if len(rows) != len(items) or not (rows.dtype == object or np.isfinite(rows).all()):
            raise ArithmeticError("it did not give finite numbers for each input")
        return rows
