import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from semantic_entropy_guard.nli.backend import run_bucketed
from semantic_entropy_guard.nli.batching import Batcher


def run_behind_a_busy_model(requests):
    """The batches that the model saw, and each request's future."""
    busy, release, batches = threading.Event(), threading.Event(), []

    def model(items):
        batches.append(list(items))
        busy.set()
        release.wait(30)
        return np.array([1 / item for item in items])

    batcher = Batcher(model)
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        pool.submit(batcher, [1])
        busy.wait(30)
        futures = [pool.submit(batcher, request) for request in requests]
        while len(batcher._waiting) < len(requests):
            time.sleep(0.001)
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


@given(st.lists(st.integers(1, 60), min_size=1, max_size=40))
def test_buckets_keep_the_order_and_the_limits(lengths):
    def logits(tokens):
        assert tokens[0].size <= 100
        assert (tokens[1] == 0).sum() <= 8
        return np.stack([tokens[0, :, 0], tokens[1].sum(axis=1)], axis=1)

    backend = SimpleNamespace(logits=logits, max_batch_tokens=100, max_padding_tokens=8)
    pairs = [SimpleNamespace(ids=[i] * n, type_ids=[0] * n) for i, n in enumerate(lengths)]
    assert run_bucketed(backend, pairs, pad_id=0).tolist() == [list(p) for p in enumerate(lengths)]
