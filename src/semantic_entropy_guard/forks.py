"""A forked worker inherits its parent's pools, queues and locks, but none of their threads."""

import os
from collections.abc import Callable
from threading import Lock


def per_process[Made](make: Callable[[], Made]) -> Callable[[], Made]:
    """Calls `make` once in each process, on first use, and from then on returns its result."""
    made: dict[int, Made] = {}
    locks: dict[int, Lock] = {}

    def get() -> Made:
        if (process := os.getpid()) not in made:
            with locks.setdefault(process, Lock()):
                if process not in made:
                    made[process] = make()
        return made[process]

    return get
