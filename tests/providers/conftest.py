import pytest

from semantic_entropy_guard.sampling.habits import habits_of
from tests.sampling.conftest import check, release  # noqa: F401
from tests.stand_in import StandIn


@pytest.fixture(autouse=True)
def _on_its_own(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    habits_of.cache_clear()  # a later server may get the same port


@pytest.fixture
def server():
    with StandIn() as stand_in:
        yield stand_in
