"""Many threads share one guard while the model fails one call in ten: python -m benchmarks.soak

Each request is held to what the stand-in model itself said (see soak_ledger.py). A request whose
own call raises must get no verdict, and is asked again. After a warm-up, memory, threads and open
files must stay flat. The exit status is 1 after any breach. It needs Linux with glibc.
"""

import argparse
import asyncio
import ctypes
import gc
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.harness import print_table
from benchmarks.soak_ledger import Ledger, Planted
from benchmarks.soak_ways import ways
from benchmarks.stand_in_judge import WordEmbedder, WordJudge
from semantic_entropy_guard import SemanticEntropyGuard

_PROCESS = Path("/proc/self")


class Resources(NamedTuple):
    memory_mb: float
    threads: int
    open_files: int

    @classmethod
    def now(cls):
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # a leak into free but resident heap would not show
        resident, of_files = map(int, (_PROCESS / "statm").read_text().split()[1:3])
        pages = resident - of_files  # the system takes those back as it likes, which hides growth
        threads, files = (len(list((_PROCESS / name).iterdir())) for name in ("task", "fd"))
        return cls(pages * os.sysconf("SC_PAGE_SIZE") / 1e6, threads, files)


# Over 80,000 calls, that is 125 bytes a call. The threads are one round of samples for 32 callers.
ALLOWED_GROWTH = Resources(memory_mb=10, threads=96, open_files=2)
WARM_UP = 0.2


def soak(calls, threads, *, stages=10, seed=0, **settings):
    """Returns the ledger, and the resources in use after each stage. `settings` go to the guard."""
    ledger, readings = Ledger(calls, seed), []
    with (
        tempfile.TemporaryDirectory() as folder,
        _running_loop() as loop,
        ThreadPoolExecutor(threads) as pool,
    ):
        log = Path(folder, "verdicts.jsonl")
        models = {"nli": WordJudge(), "embedder": WordEmbedder()}
        # A guess shares the request's mark with its samples, which halves their dissent.
        guard = SemanticEntropyGuard(
            **models | {"max_risk": 0.3} | settings, log=log, on_verdict=ledger.hear
        )
        turns = [way for way in ways(guard, ledger, loop).values() for _ in range(way.share)]
        np.random.default_rng(seed).shuffle(order := np.arange(len(turns)))

        def work(numbers):
            for number in numbers:
                _ask(ledger, number, turns[order[number % len(order)]])

        for stage in range(stages):
            numbers = iter(range(calls * stage // stages, calls * (stage + 1) // stages))
            list(pool.map(work, [numbers] * threads))
            guard.flush()
            readings.append(Resources.now())
        ledger.compare(log)
    for fault in growth(readings):
        ledger.breach(fault)
    return ledger, readings


def growth(readings):
    """Idle threads come and go, and their stacks with them. A leak raises the lowest reading."""
    warm, *later = readings[max(0, round(len(readings) * WARM_UP) - 1) :]
    for name, allowed in ALLOWED_GROWTH._asdict().items():
        before = getattr(warm, name)
        after = min((getattr(reading, name) for reading in later[-3:]), default=before)
        if after > before + allowed:
            yield f"{name} grew from {before:.0f} to {after:.0f} after the warm-up"


def _ask(ledger, number, way):
    for attempt in count():
        request, output = ledger.open(number, attempt), None
        try:
            output = way.ask(request.question, {"metadata": {"request": request.mark}})
        except Exception as error:
            if not isinstance(error, Planted) or request.answer is not None:
                ledger.breach(f"{request.mark} raised {error!r}")
                return
        ledger.close(request, output, **way.traits)
        if output is not None:
            return


@contextmanager
def _running_loop():
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--threads", type=int, default=32)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    started, cpu_started = time.perf_counter(), time.process_time()
    ledger, readings = soak(options.calls, options.threads, seed=options.seed)
    figures = [
        *sorted(({"breaches": 0} | ledger.counts).items()),
        ("seconds", round(time.perf_counter() - started)),
        ("CPU ms a call, all included", (time.process_time() - cpu_started) / options.calls * 1e3),
    ]
    print_table(f"{options.calls:,} calls from {options.threads} threads", ["", "count"], figures)
    stages = [(f"{n / len(readings):.0%}", *one) for n, one in enumerate(readings, 1)]
    print_table("Resources", ["after", *Resources._fields], stages)
    if ledger.breaches:
        raise SystemExit("\n".join(["Breaches:", *ledger.breaches]))


if __name__ == "__main__":
    main()
