"""A sample never repeats what the provider's server did for the answer."""

import pytest
from langchain_perplexity import ChatPerplexity

from semantic_entropy_guard import SetupError
from tests.providers.test_hosted import gemini, groq
from tests.providers.test_openai import chat
from tests.sampling import harness
from tests.sampling.harness import Scripted


@pytest.fixture(autouse=True)
def _perplexity_on_loopback(server, monkeypatch):
    monkeypatch.setenv("PERPLEXITY_BASE_URL", server.url)


def perplexity(server, model="sonar-pro", **settings):
    return ChatPerplexity(model=model, api_key="dummy", **settings)


@pytest.mark.parametrize(
    ("build", "settings", "named"),
    [
        (gemini, {"agent": "support-agent"}, "agent"),
        (gemini, {"environment": "remote"}, "environment"),
        (gemini, {"model": "antigravity-preview-09-2026"}, "antigravity-preview-09-2026"),
        (gemini, {"use_previous_interaction_id": True}, "use_previous_interaction_id"),
        (gemini, {"model_kwargs": {"continuation_token": "t"}}, "continuation_token"),
        (gemini, {"model_kwargs": {"webhook_config": {"uris": []}}}, "webhook_config"),
        (groq, {"model": "groq/compound"}, "groq/compound"),
        (groq, {"model": "compound-beta-mini"}, "compound-beta-mini"),
        (perplexity, {}, "sonar-pro"),
        (perplexity, {"model": "openai/gpt-5", "model_kwargs": {"preset": "fast"}}, "preset"),
        # OpenRouter, through OpenAI's client.
        (chat, {"model": "perplexity/sonar"}, "perplexity/sonar"),
        (chat, {"model": "openai/gpt-4o:online"}, "openai/gpt-4o:online"),
        (chat, {"model": "openrouter/fusion"}, "openrouter/fusion"),
        (chat, {"model": "@preset/support"}, "@preset/support"),
        (chat, {"extra_body": {"models": ["a/b", "c/d:online"]}}, "c/d:online"),
        (chat, {"extra_body": {"plugins": [{"id": "response-healing"}, {"id": "web"}]}}, "web"),
        (chat, {"extra_body": {"plugins": [{"id": "not-yet-named"}]}}, "not-yet-named"),
    ],
)
def test_a_call_that_acts_on_the_server_is_refused(server, build, settings, named):
    with pytest.raises(SetupError, match=f"`{named}`.*provider's server"):
        harness.resampler(build(server, **settings))


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (perplexity, {"disable_search": True}),
        (chat, {"model": "acme/compounding-7b"}),
        (chat, {"extra_body": {"plugins": [{"id": "file-parser"}, {"id": "auto-router"}]}}),
        (chat, {"extra_body": {"plugins": [{"id": "web", "enabled": False}]}}),
    ],
)
def test_a_call_that_only_answers_is_sampled(server, build, settings):
    assert harness.check(build(server, **settings)).status == "passed"


def test_an_ordinary_name_means_nothing_on_another_class():
    class Staged(Scripted):
        environment: str = "production"

    assert harness.check(Staged()).status == "passed"


def test_the_provider_is_not_asked_to_keep_samples(server):
    model = chat(server, store=True)
    harness.check(model)
    assert {sent["store"] for sent in server.requests + server.probes} == {False}
    assert model.store
