"""Shadow mode's one rule, in any framework: every answer gets a verdict, and nothing raises."""

import logging
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from weakref import WeakSet

from semantic_entropy_guard.sampling.background import Background
from semantic_entropy_guard.sampling.failures import without_keys

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 25  # Kubernetes kills a process 30 seconds after SIGTERM
_queues = WeakSet[Background]()


def check_later(
    background: Background, judge: Callable[[], object], give_up: Callable[[str], object]
) -> None:
    """`give_up` takes the cause, and records the answer as unverified."""

    def check(_: Background) -> None:  # which outlives its guard while it has work
        try:
            judge()
        except Exception as error:
            give_up(f"{type(error).__name__}: {without_keys(str(error)).rstrip('.')}")

    if not background.submit(partial(check, background)):
        give_up("too many checks were already waiting")


def finish_at_sigterm(background: Background) -> None:
    """SIGTERM ends a process without its exit handlers. The application's own handler is kept."""
    _queues.add(background)
    is_main = threading.current_thread() is threading.main_thread()  # no other may set one
    if is_main and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _finish)


def _finish(number: int, frame: object) -> None:
    if signal.getsignal(number) is not _finish:  # a later handler called this one, and goes on
        return
    signal.signal(number, signal.SIG_DFL)  # a second one ends the wait
    deadline = time.monotonic() + _GRACE_SECONDS
    if not all(queue.flush(max(0, deadline - time.monotonic())) for queue in list(_queues)):
        logger.warning("Terminated: some background checks have no verdict.")
    signal.raise_signal(number)
