import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.deadline import Deadline
from semantic_entropy_guard.nli.backend import run_bucketed
from semantic_entropy_guard.nli.batching import Batcher, Overloaded


def run_behind_a_busy_model(requests, lengths=None, before_release=lambda _: None, **settings):
    """The batches that the model saw, and each request's future. The first is the oldest."""
    deadlines = [Deadline(30, length) for length in lengths or [1] * len(requests)]
    busy, release, batches = threading.Event(), threading.Event(), []

    def model(items):
        batches.append(list(items))
        busy.set()
        release.wait(30)
        return np.array([1 / item for item in items])

    def is_queued(future, items):
        return future.done() or any(one.items is items for one in batcher._waiting)

    def ask(items, deadline):
        with deadline.applied():
            return batcher(items)

    batcher = Batcher(model, **settings)
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(ask, [1], Deadline(30, 1))
        busy.wait(30)
        futures = list(map(pool.submit, repeat(ask), requests, deadlines))
        while not all(map(is_queued, futures, requests, strict=True)):
            time.sleep(0.001)
        before_release(deadlines)
        release.set()
    return batches[1:], futures


def test_waiting_requests_share_one_batch():
    batches, futures = run_behind_a_busy_model([[2], [4, 5], [10]])
    assert [sorted(batch) for batch in batches] == [[2, 4, 5, 10]]
    assert [future.result().tolist() for future in futures] == [[0.5], [0.25, 0.2], [0.1]]


def test_a_failing_request_fails_alone():
    _, (good, bad) = run_behind_a_busy_model([[2], [0]])
    assert good.result().tolist() == [0.5]
    assert isinstance(bad.exception(), ZeroDivisionError)


def test_turns_go_to_the_oldest_answer_and_the_shortest_alternately():
    requests = [[2] * 10, [3] * 4, [4]]
    batches, futures = run_behind_a_busy_model(requests, [900, 900, 20], size=1)
    assert batches == [[2] * 4, [4], [2] * 4, [2] * 2, [3] * 4]
    assert [len(future.result()) for future in futures] == [10, 4, 1]


def test_a_full_queue_turns_the_longest_answer_away():
    batches, (long, _) = run_behind_a_busy_model([[2], [4]], [900, 20], max_waiting=2)
    assert batches == [[4]] and isinstance(long.exception(), Overloaded)


def test_work_that_nobody_waits_for_is_dropped():
    batches, (late, _) = run_behind_a_busy_model([[2], [4]], None, lambda d: d[0].cut_to(0))
    assert batches == [[4]] and isinstance(late.exception(), TimeoutError)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40))
def test_buckets_keep_the_order_and_the_limits(lengths):
    def logits(tokens):
        assert tokens[0].size <= 100
        assert (tokens[1] == 0).sum() <= 8
        return np.stack([tokens[0, :, 0], tokens[1].sum(axis=1)], axis=1)

    backend = SimpleNamespace(logits=logits, max_batch_tokens=100, max_padding_tokens=8)
    pairs = [SimpleNamespace(ids=[i] * n, type_ids=[0] * n) for i, n in enumerate(lengths)]
    assert run_bucketed(backend, pairs, pad_id=0).tolist() == [list(p) for p in enumerate(lengths)]
