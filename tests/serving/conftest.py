import pytest

from tests.command.harness import seguard as seguard


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv("SEGUARD_TOKEN", raising=False)
