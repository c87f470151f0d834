"""Forks, Ctrl-C, and the threads that samples run in."""

import os
import subprocess
import sys
import threading

import pytest

from semantic_entropy_guard.sampling import threads
from tests.sampling.harness import PATIENCE, Scripted, check

posix = pytest.mark.skipif(os.name != "posix", reason="it needs fork and signals")

# The parent forks with idle threads in every pool, and with a background check that holds the
# model's only turn. The child must do its own checks, and not wait for that one, even at exit.
FORKING = """
import os, signal, sys, threading
from semantic_entropy_guard.sampling.background import Background
from tests.sampling.harness import Scripted, acheck, check

hangs, hung, release = [], threading.Event(), threading.Event()
model = Scripted(reply=lambda *_: (hangs and (hung.set(), release.wait()), "30 days")[1])
limited, busy, idle = {"max_concurrency": 1}, Background(), Background()

def serve():
    verdicts = [check(model, config=limited), acheck(model)]
    idle.submit(lambda: verdicts.append(check(model)))
    print(idle.flush(20), busy.flush(20), *(v.status for v in verdicts), flush=True)

serve()
hangs.append(True)
busy.submit(lambda: check(model, config=limited))
hung.wait()
hangs.clear()
if os.fork() == 0:
    signal.alarm(60)
    serve()
    sys.exit()
print(os.wait()[1])
release.set()
"""

# Ctrl-C comes while a request waits for its samples, and again while the exit waits for a check.
INTERRUPTED = """
import os, signal, threading
from semantic_entropy_guard.sampling.background import Background
from tests.sampling.harness import Scripted, check

signal.signal(signal.SIGINT, signal.default_int_handler)
main = threading.main_thread()

def interrupt(*_):
    threading.Event().wait(0.3)
    signal.pthread_kill(main.ident, signal.SIGINT)
    threading.Event().wait()

model = Scripted(reply=interrupt)
try:
    check(model, config={"max_concurrency": 1})
except KeyboardInterrupt:
    print(len(model.calls), check(Scripted()).status)
background, exiting = Background(workers=1), threading.Event()
threading._register_atexit(exiting.set)
background.submit(lambda: interrupt(exiting.wait()))
background.submit(lambda: print("never"))
"""


def run(program, pytestconfig):
    line = [sys.executable, "-c", program]
    return subprocess.run(
        line, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=120
    )


@posix
def test_a_forked_worker_has_its_own_threads_and_queues(pytestconfig):
    done = run(FORKING, pytestconfig)
    assert done.stdout.splitlines() == ["True True passed passed passed"] * 2 + ["0"], done.stderr


@posix
def test_ctrl_c_ends_a_check_and_the_wait_at_exit(pytestconfig):
    done = run(INTERRUPTED, pytestconfig)
    assert done.stdout == "1 passed\n", done.stderr
    assert "2 background checks have no verdict" in done.stderr


def test_samples_reuse_threads():
    used = set()
    model = Scripted(reply=lambda *_: used.add(threading.current_thread()) or "30 days")
    for _ in range(20):
        check(model)
    assert len(used) < len(model.calls) / 2


def test_an_idle_thread_ends(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.001)
    for _ in range(20):  # now and then, a call comes just as its thread's time is up
        thread = threads.in_thread(threading.current_thread).result(PATIENCE)
    thread.join(PATIENCE)
    assert not thread.is_alive()
