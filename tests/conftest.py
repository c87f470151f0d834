import os
import signal

import pytest
from hypothesis import settings

from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models

os.environ["LANGSMITH_TRACING"] = "false"
# A shell's background job starts out ignoring Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def default_judge():
    return Models(DEFAULT_NLI, DEFAULT_EMBEDDER).load()[0]
