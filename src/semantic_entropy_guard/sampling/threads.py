"""Where sampling runs, so that one piece of code serves sync and async callers.

One private event loop keeps every queue and deadline. It never runs a model's code: that goes to
a thread or to the caller's loop, so a call that hangs or ignores cancellation stops no clock.
Those threads are daemons, since a pool's would make the process wait for such a call at exit.
"""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from threading import Lock, Thread
from typing import Any, TypeVar
from weakref import WeakValueDictionary

Result = TypeVar("Result")

_starting = Lock()
_gates: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakValueDictionary()


def on_private_loop(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    """Cancelling the future leaves `work` running, so that a call in a thread keeps its turn."""

    async def shielded() -> Result:
        return await asyncio.shield(work)

    with _starting:
        loop = _private_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(shielded(), loop)


def on_loop(
    loop: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, Result]]
) -> Future[Result]:
    """Run `work` on the caller's loop, where its async clients live."""

    async def paced() -> Result:
        # Building a request takes milliseconds: hundreds in one pass would stall the loop.
        async with _gates.setdefault(loop, asyncio.Lock()):
            await asyncio.sleep(0)
        return await work()

    return asyncio.run_coroutine_threadsafe(paced(), loop)


def in_thread(work: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:  # an asyncio future can't carry it
            future.set_exception(LookupError("The model has run out of answers."))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), name="seguard-sample", daemon=True).start()
    return future


async def off_loop(work: Callable[..., Result], *arguments: object) -> Result:
    """`asyncio.to_thread`, leaving the loop's few threads to the application and its clients."""
    workers = _workers(os.getpid())
    return await asyncio.wrap_future(workers.submit(copy_context().run, work, *arguments))


@cache
def _workers(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(8, "seguard-check")


@cache
def _private_loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One for each process, because a fork doesn't inherit the thread."""
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # one call's; its caller gets it too
                loop.run_forever()

    Thread(target=run, name="seguard-sampling", daemon=True).start()
    return loop
