import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from semantic_entropy_guard.nli.models import DEFAULT_EMBEDDER, DEFAULT_NLI, Models

os.environ["LANGSMITH_TRACING"] = "false"
# A shell's background job starts out ignoring Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The quick run keeps to the way of one answer through the guard. It leaves out the offline tools,
# and whatever starts servers or processes, exports a model or has a real one write.
SLOW = (
    *("audit", "calibration", "command", "findings", "protocols", "report"),
    *("nli", "providers", "real_server", "serving", "test_examples.py"),
    *("langchain_chains/test_shadow.py", "llamaindex/test_providers.py"),
    *("sampling/test_processes.py", "sampling/test_soak.py", "sampling/test_turns.py"),
    *("scoring/test_long_answers.py", "verifier/test_choice.py"),
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Leave out the slow test files.")


def pytest_ignore_collect(collection_path, config):
    is_slow = any(collection_path == Path(__file__).parent / name for name in SLOW)
    return True if is_slow and config.getoption("quick") else None


@pytest.fixture(scope="session")
def default_judge():
    return Models(DEFAULT_NLI, DEFAULT_EMBEDDER).load()[0]
