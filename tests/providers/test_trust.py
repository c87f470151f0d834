"""Only a known model at its own address is trusted to vary. Any other is tested."""

import json
from itertools import cycle

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_groq import ChatGroq
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI

from tests.providers import test_hosted as hosted
from tests.providers.test_hosted import server  # noqa: F401
from tests.providers.test_openai import chat
from tests.sampling import harness
from tests.sampling.harness import Scripted
from tests.stand_in import StandIn

# ruff: noqa: F811

KEY = {"api_key": "dummy"}
AWS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy", "region_name": "us-east-1"}
GEMINI = KEY | {"vertexai": False}


@pytest.mark.parametrize(
    ("cls", "name", "settings", "control", "variable"),
    [
        (ChatOpenAI, "gpt-4o", KEY, "applied", "OPENAI_BASE_URL"),
        (ChatOpenAI, "o3", KEY, "fixed", "OPENAI_BASE_URL"),
        (ChatAnthropic, "claude-sonnet-4-5", KEY, "applied", "ANTHROPIC_BASE_URL"),
        (ChatAnthropic, "claude-opus-4-7", KEY, "fixed", "ANTHROPIC_BASE_URL"),
        (ChatBedrockConverse, "anthropic.claude-sonnet-4-5", AWS, "applied", "AWS_ENDPOINT_URL"),
        (ChatGoogleGenerativeAI, "gemini-3.5-flash", GEMINI, "applied", "GOOGLE_GEMINI_BASE_URL"),
        (ChatGoogleGenerativeAI, "gemini-helium", GEMINI, "fixed", "GOOGLE_GEMINI_BASE_URL"),
        (ChatOllama, "llama3.2", {}, "applied", "OLLAMA_HOST"),
    ],
)
def test_trust_ends_when_the_environment_names_another_address(
    monkeypatch, cls, name, settings, control, variable
):
    monkeypatch.delenv(variable, raising=False)
    own = harness.resampler(cls(model=name, **settings)).traits
    assert (own.temperature_control, own.needs_probe) == (control, False)
    monkeypatch.setenv(variable, "http://127.0.0.1:9")
    assert harness.resampler(cls(model=name, **settings)).traits.needs_probe


def test_an_unlisted_model_or_provider_is_not_trusted_at_its_own_address():
    for model in (ChatBedrockConverse(model="meta.llama3", **AWS), ChatGroq(model="llama", **KEY)):
        assert harness.resampler(model).traits.needs_probe


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (hosted.groq, {}),
        (hosted.mistral, {}),
        (hosted.anthropic, {}),
        (hosted.anthropic, hosted.THINKING),
        (hosted.bedrock, {}),
        (hosted.gemini, {"model": "gemini-helium"}),
        (hosted.ollama, {}),
        (chat, {"model": "o3"}),
    ],
)
@pytest.mark.parametrize(("is_random", "status"), [(True, "passed"), (False, "unverified")])
def test_a_server_that_cannot_vary_never_looks_certain(server, build, settings, is_random, status):
    server.is_random = is_random
    assert harness.check(build(server, **settings)).status == status


def test_the_applications_own_class_is_tested_if_it_calls_something_else():
    class Remote(Scripted):
        base_url: str = "http://127.0.0.1:9"

    class Wrapper(Scripted):
        inner: Scripted

    statuses = [harness.check(m).status for m in (Scripted(), Remote(), Wrapper(inner=Scripted()))]
    assert statuses == ["passed", "unverified", "unverified"]


class CachingGateway(StandIn):
    """Keeps one response for each request body, and gives every reply an id of its own."""

    def __init__(self, answers):
        super().__init__(answers, hosted.FORMATS)
        self._kept = {}

    def respond(self, path, body):
        fresh = super().respond(path, body)
        return self._kept.setdefault(json.dumps(body), fresh) | {"id": self.new_id()}


@pytest.mark.parametrize("build", [chat, hosted.anthropic, hosted.groq])
def test_a_cache_that_gives_new_ids_is_found(check, build):
    with CachingGateway(["30 days"]) as gateway:
        verdict = check(build(gateway))
    assert verdict.status == "unverified"
    assert "turn off its cache" in verdict.reason


def test_a_cache_is_found_when_it_repeats_only_some_samples():
    with CachingGateway(cycle(["30 days", "30 days.", "30 Days"])) as gateway:
        verdict = harness.check(hosted.groq(gateway), config={"max_concurrency": 1})
    assert (verdict.status, len(set(verdict.samples))) == ("unverified", 2)
