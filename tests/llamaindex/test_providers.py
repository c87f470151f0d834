"""What LlamaIndex's real clients send for samples."""

import pytest
from llama_index.core.rate_limiter import BaseRateLimiter
from llama_index.llms.azure_openai import AzureOpenAI
from llama_index.llms.bedrock_converse import BedrockConverse
from llama_index.llms.ollama import Ollama
from llama_index.llms.openai import OpenAI, OpenAIResponses
from llama_index.llms.openai_like import OpenAILike

from semantic_entropy_guard import Sampling, SetupError
from tests.llamaindex.parts import POLICY, QUESTION, SHIPPING, call, engine_of
from tests.llamaindex.test_query_engines import Refund
from tests.providers.test_hosted import decoding, server  # noqa: F401
from tests.stand_in import Refusal
from tests.support import scripted_guard

# ruff: noqa: F811
AFTERWARDS = Sampling(when=lambda case: True)  # so that the user's call is the first request


def openai(server, model="gpt-4o", cls=OpenAI, **settings):
    return cls(model=model, api_base=server.url, api_key="dummy", temperature=0, **settings)


def responses(server, **settings):
    return openai(server, cls=OpenAIResponses, **settings)


def compatible(server, **settings):
    return openai(server, "local", OpenAILike, is_chat_model=True, **settings)


def completions(server, **settings):
    return openai(server, "local", OpenAILike, **settings)


def azure(server, **settings):
    place = {"azure_endpoint": server.url, "engine": "mine", "api_version": "2024-10-21"}
    return AzureOpenAI(model="gpt-4o", api_key="dummy", temperature=0, **place, **settings)


def ollama(server, **settings):
    return Ollama("llama3.2", server.url, temperature=0, context_window=4000, **settings)


def bedrock(server, model="anthropic.claude-sonnet-4-5-20250929-v1:0", **settings):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    place = {"endpoint_url": server.url, "region_name": "us-east-1"}
    return BedrockConverse(model, temperature=0, **keys, **place, **settings)


every_client = pytest.mark.parametrize(
    "client", [openai, responses, compatible, completions, azure, ollama, bedrock]
)


async def check(llm, method="query", **settings):
    engine = engine_of(llm, POLICY, SHIPPING, **settings)
    safe = scripted_guard(sampling=AFTERWARDS).wrap(engine, include_verdict=True)
    return (await call(safe, method, QUESTION)).verdict


@every_client
@pytest.mark.parametrize("method", ["query", "aquery"])
@pytest.mark.parametrize("mode", ["compact", "refine"])
async def test_samples_are_hot_and_counted(server, client, method, mode):
    llm, own = client(server), 2 if mode == "refine" else 1
    verdict = await check(llm, method, response_mode=mode)
    sent = decoding(server)
    assert (verdict.status, len(verdict.samples), llm.temperature) == ("passed", 3, 0)
    assert [request["temperature"] for request in sent[:own]] == [0] * own
    assert all(request["temperature"] >= 0.9 for request in sent[own:])
    uses_n = mode == "compact" and client not in (responses, ollama, bedrock)
    assert [request.get("n") for request in sent[own:]] == ([3] if uses_n else [None] * 3 * own)
    assert verdict.usage.tokens >= 105 * len(sent[own:])


@every_client
async def test_cut_off_samples_are_no_agreement(server, client):
    server.is_cut_off = True
    assert (await check(client(server))).status == "unverified"


@pytest.mark.parametrize("client", [openai, ollama])
async def test_greedy_settings_in_additional_kwargs_are_overridden(server, client):
    greedy = {"temperature": 0, "seed": 7, "top_p": 0.1}
    llm = client(server, additional_kwargs=dict(greedy))
    await check(llm)
    for sample in decoding(server)[1:]:
        assert (sample["temperature"] >= 0.9, sample.get("top_p")) == (True, None)
        assert sample.get("seed") not in ((7, None) if client is ollama else (7,))
    assert llm.additional_kwargs == greedy


@pytest.mark.parametrize("client", [openai, responses, azure])
@pytest.mark.parametrize("method", ["query", "aquery"])
async def test_the_clients_retries_do_not_multiply_the_guards(server, client, method):
    def refuse(body):
        if body["temperature"]:
            raise Refusal(503)

    server.before = refuse
    llm = client(server)
    verdict = await check(llm, method)
    assert (verdict.status, llm.max_retries) == ("unverified", 3)
    assert len(server.requests) - 1 == verdict.usage.llm_calls <= 9


@pytest.mark.parametrize(
    "model",
    [
        lambda server: openai(server, "o3"),
        lambda server: responses(server, reasoning_options={"effort": "low"}),
        lambda server: bedrock(server, thinking={"type": "enabled", "budget_tokens": 1024}),
    ],
)
async def test_reasoning_models_get_no_temperature(server, model):
    verdict = await check(model(server))
    assert (verdict.status, verdict.temperature_control) == ("passed", "fixed")
    assert {request.get("temperature") for request in decoding(server)[1:]} == {None}


@pytest.mark.parametrize(
    "state",
    [
        {"track_previous_responses": True},
        {"previous_response_id": "resp_0"},
        {"built_in_tools": [{"type": "web_search"}]},
    ],
)
def test_what_the_server_keeps_or_runs_is_refused(server, state):
    with pytest.raises(SetupError, match=r"previous_response|built_in_tools"):
        scripted_guard().wrap(engine_of(responses(server, **state))).query(QUESTION)
    assert len(server.requests) == 1


async def test_a_server_that_cannot_vary_proves_nothing(server):
    server.is_random = False
    assert (await check(compatible(server))).status == "unverified"


@pytest.mark.parametrize(
    ("client", "key"), [(openai, "response_format"), (responses, "text"), (ollama, "format")]
)
async def test_structured_samples_keep_the_schema(server, client, key):
    server.answers = iter(['{"window": "30 days"}'] * 2 + ["{"] + ['{"window": "30 days"}'] * 9)
    verdict = await check(client(server), output_cls=Refund)
    assert (verdict.status, len(verdict.samples)) == ("passed", 2)
    assert all(request[key] == server.requests[0][key] for request in server.requests)
    assert all(sample["temperature"] >= 0.9 for sample in decoding(server)[1:])


async def test_logprobs_are_read(server):
    verdict = await check(openai(server, logprobs=True))
    assert (verdict.answer_logprob, verdict.weighted_entropy) == (-1.5, 0)


@pytest.mark.parametrize("method", ["query", "aquery"])
async def test_each_request_takes_one_permit(server, method):
    permits = []

    class Counting(BaseRateLimiter):
        def acquire(self, num_tokens=0):
            permits.append(1)

        async def async_acquire(self, num_tokens=0):
            self.acquire()

    await check(ollama(server, rate_limiter=Counting()), method)
    assert len(permits) == len(server.requests + server.probes) == 6
