import pytest
from llama_index.core import MockEmbedding, Settings
from llama_index.core.llms import MockLLM

from tests.providers.conftest import _on_its_own  # noqa: F401


@pytest.fixture(autouse=True)
def _no_hosted_defaults(monkeypatch):
    monkeypatch.setattr(Settings, "_llm", MockLLM())
    monkeypatch.setattr(Settings, "_embed_model", MockEmbedding(embed_dim=2))
