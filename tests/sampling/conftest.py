from threading import Event

import pytest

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
