from threading import Event

import pytest

from semantic_entropy_guard.sampling import calls
from tests.sampling import harness


@pytest.fixture(params=[harness.check, harness.acheck], ids=["sync", "async"])
def check(request):
    return request.param


@pytest.fixture
def release():
    """An event for calls to hang on until the test is over."""
    event = Event()
    yield event
    event.set()


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(calls, "_BACKOFF", lambda _: 0)
