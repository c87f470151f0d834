"""Where sampling runs, so that one piece of code serves sync and async callers.

One private event loop keeps every queue and deadline. It never runs a model's code: that goes to
a thread or to the caller's loop, so a call that hangs or ignores cancellation stops no clock.
Those threads are daemons, since a pool's would make the process wait for such a call at exit.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar, copy_context
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any
from weakref import WeakValueDictionary

from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.forks import per_process

Inbox = SimpleQueue[Callable[[], None]]

IDLE_SECONDS = 10.0  # that a thread waits for another call, before it ends
_GRACE_SECONDS = 0.25  # for a model that keeps the deadline itself, and can say what went wrong
_gates: WeakValueDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakValueDictionary()
_caller_loop = ContextVar[asyncio.AbstractEventLoop | None]("semantic_entropy_loop", default=None)


def on_private_loop[Result](work: Coroutine[Any, Any, Result]) -> Future[Result]:
    """Cancelling the future leaves `work` running, so that a call in a thread keeps its turn."""

    async def shielded() -> Result:
        return await asyncio.shield(work)

    return asyncio.run_coroutine_threadsafe(shielded(), _private_loop())


def on_loop[Result](
    loop: asyncio.AbstractEventLoop, work: Callable[[], Coroutine[Any, Any, Result]]
) -> Future[Result]:
    """Run `work` on the caller's loop, where its async clients live."""

    async def paced() -> Result:
        # Building a request takes milliseconds: hundreds in one pass would stall the loop.
        async with _gates.setdefault(loop, asyncio.Lock()):
            await asyncio.sleep(0)
        return await work()

    return asyncio.run_coroutine_threadsafe(paced(), loop)


def in_thread[Result](work: Callable[[], Result]) -> Future[Result]:
    """Starts at once: in an idle thread, or else in a new one."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration:  # an asyncio future can't carry it
            future.set_exception(LookupError("The model has run out of answers."))
        except BaseException as error:
            future.set_exception(error)

    try:
        inbox, _ = _idle().popitem()  # the newest, so that the spare ones run out their time
    except KeyError:
        inbox = Inbox()
        Thread(target=_serve, args=(inbox,), name="seguard-sample", daemon=True).start()
    inbox.put(partial(copy_context().run, run))
    return future


async def off_loop[Result](work: Callable[..., Result], *arguments: object) -> Result:
    """`asyncio.to_thread`, but in no pool: a check that waits must not keep another waiting."""
    context = copy_context()
    context.run(_caller_loop.set, asyncio.get_running_loop())
    return await asyncio.wrap_future(context.run(in_thread, partial(work, *arguments)))


def in_time[Result](work: Callable[..., Result], *arguments: object) -> Result:
    """Call a model within the verdict's deadline. One that overruns it finishes unheard."""
    deadline = Deadline.current()
    if math.isinf(deadline.limit):
        return work(*arguments)
    if not deadline.left:
        raise deadline.missed()
    with deadline.waiting():
        call = in_thread(partial(work, *arguments))
        if not wait([call], deadline.left + _GRACE_SECONDS).done:
            raise deadline.missed()
    return call.result()


def caller_loop() -> asyncio.AbstractEventLoop | None:
    """The loop that is waiting for this thread, under `off_loop`."""
    loop = _caller_loop.get()
    return loop if loop and loop.is_running() and asyncio._get_running_loop() is None else None


def wait_for[Result](work: Awaitable[Result]) -> Result:
    """Await from sync code: on the caller's loop, where its clients live, or else on a new one."""

    async def awaiting() -> Result:
        return await work

    if loop := caller_loop():
        return asyncio.run_coroutine_threadsafe(awaiting(), loop).result()
    return in_thread(lambda: asyncio.run(awaiting())).result()


def _serve(inbox: Inbox) -> None:
    while True:
        try:
            inbox.get(timeout=IDLE_SECONDS)()
            _idle()[inbox] = True
        except Empty:
            if _idle().pop(inbox, False):  # or else it was just taken, and a call is on its way
                return


@per_process
def _idle() -> dict[Inbox, bool]:
    return {}


@per_process
def _private_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def run() -> None:
        while True:
            with suppress(KeyboardInterrupt, SystemExit):  # one call's; its caller gets it too
                loop.run_forever()

    Thread(target=run, name="seguard-sampling", daemon=True).start()
    return loop
