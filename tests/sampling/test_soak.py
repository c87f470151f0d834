"""A small run of the soak, and proof that its checks catch what they are for."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context

import pytest

from benchmarks.soak import ALLOWED_GROWTH, Resources, growth, soak
from semantic_entropy_guard import Log
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.checking.inquiry import Inquiry
from semantic_entropy_guard.decision.actions import Actions

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc"),
    pytest.mark.usefixtures("quick_retries"),
]


def test_no_verdict_is_lost_or_crossed_and_nothing_unchecked_passes():
    ledger, _ = soak(200, threads=32, stages=2)
    assert ledger.breaches == []
    assert ledger.counts["verdicts logged"] >= 200
    for outcome in ("known answers passed", "guess answers flagged", "model calls that failed"):
        assert ledger.counts[outcome] > 20


def crossed(add):
    earlier = []

    def with_a_stray(self, samples, asked):
        add(self, [*samples, *earlier[-1:]], asked)
        earlier.extend(samples)

    return with_a_stray


def padded(add):
    return lambda self, samples, asked: add(self, [*samples, self.case.answer], asked)


def twice(record):
    return lambda *arguments: record(*arguments) and record(*arguments)


def lossy(add_verdict):
    return lambda self, verdict, *more: verdict.withheld or add_verdict(self, verdict, *more)


def lenient(verdict):
    return lambda *arguments, **named: replace(verdict(*arguments, **named), status="passed")


@pytest.mark.parametrize(
    ("owner", "method", "fault", "breach"),
    [
        (Inquiry, "add", crossed, "holds text of"),
        (Inquiry, "add", padded, "never gave"),
        (Inquiry, "verdict", lenient, "(guess): it was delivered"),
        (Checker, "record", twice, "got 2 verdicts"),
        (Log, "add_verdict", lossy, "the log's verdicts"),
        (Actions, "delivers", lambda _: lambda *_: True, "though the answer was withheld"),
    ],
)
def test_a_planted_fault_is_caught(monkeypatch, owner, method, fault, breach):
    monkeypatch.setattr(owner, method, fault(getattr(owner, method)))
    monkeypatch.setattr("gc.collect", int)  # slow, and memory is not the point here
    ledger, _ = soak(12, threads=2, stages=1)
    assert breach in "\n".join(ledger.breaches)


def leak_into_heap_that_was_used_before():
    with ExitStack() as held:
        # Small blocks come from the heap, and the last one keeps the rest from being given back.
        held.callback(len, [b"x" * (60_000 + n) for n in range(4_000)].pop())
        before = Resources.now()
        for _ in range(ALLOWED_GROWTH.open_files + 5):
            held.enter_context(tempfile.TemporaryFile())
        held.callback(len, b"x" * 100_000_000)
        return [fault.split()[0] for fault in growth([before, Resources.now()])]


def test_a_planted_leak_is_caught():
    # In this process, what earlier tests free meanwhile could offset the leak.
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        faults = fresh.submit(leak_into_heap_that_was_used_before).result()
    assert faults == ["memory_mb", "open_files"]
