"""The other providers, through their real clients."""

import gc
from itertools import cycle

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_aws import ChatBedrock, ChatBedrockConverse
from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAI
from langchain_google_genai.chat_models import (
    _FIXED_SAMPLING_AND_NO_PREFILL_MODELS,
    _REROUTED_GEMINI_25_MODELS,
)
from langchain_groq import ChatGroq
from langchain_huggingface import ChatHuggingFace, HuggingFaceEndpoint
from langchain_mistralai import ChatMistralAI
from langchain_ollama import ChatOllama, OllamaLLM

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import read_generation
from tests.sampling import harness
from tests.sampling.harness import QUESTION, text_of
from tests.stand_in import OPENAI_FORMATS, Refusal, StandIn

THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
FUNCTION = {"name": "look_up", "description": "Finds a policy.", "parameters": {"type": "object"}}


def anthropic_message(server, body):
    thought = {"type": "thinking", "thinking": "Maybe 14 days?", "signature": "s"}
    return {
        "id": server.new_id(),
        "type": "message",
        "role": "assistant",
        "model": "claude",
        "content": [thought] * ("thinking" in body) + [{"type": "text", "text": server.text(body)}],
        "stop_reason": "max_tokens" if server.is_cut_off else "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": 5},
    }


def gemini_content(server, body):
    candidates = [
        {
            "content": {"role": "model", "parts": [{"text": server.text(body)}]},
            "finishReason": "MAX_TOKENS" if server.is_cut_off else "STOP",
        }
        for _ in range(body["generationConfig"].get("candidateCount", 1))
    ]
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 5, "totalTokenCount": 105}
    return {"candidates": candidates, "usageMetadata": usage, "responseId": server.new_id()}


def bedrock_converse(server, body):
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": server.text(body)}]}},
        "stopReason": "max_tokens" if server.is_cut_off else "end_turn",
        "usage": {"inputTokens": 100, "outputTokens": 5, "totalTokens": 105},
        "metrics": {"latencyMs": 1},
    }


def ollama_reply(server, body):
    text = server.text(body)
    return {
        "model": body["model"],
        "message": {"role": "assistant", "content": text},
        "response": text,
        "done": True,
        "done_reason": "length" if server.is_cut_off else "stop",
        "logprobs": [{"token": "x", "logprob": -0.5}] if body.get("logprobs") else None,
        "prompt_eval_count": 100,
        "eval_count": 5,
    }


FORMATS = OPENAI_FORMATS | {
    "/v1/messages": anthropic_message,
    ":generateContent": gemini_content,
    "/converse": bedrock_converse,
    "/invoke": anthropic_message,
    "/api/chat": ollama_reply,
    "/api/generate": ollama_reply,
    "/": lambda server, body: [{"generated_text": server.text(body)}],
}


@pytest.fixture
def server():
    with StandIn(formats=FORMATS) as stand_in:
        yield stand_in


def anthropic(server, model="claude-sonnet-4-5", **settings):
    return ChatAnthropic(model=model, base_url=server.url, api_key="dummy", **settings)


def gemini(server, model="gemini-3-flash-preview", cls=ChatGoogleGenerativeAI, **settings):
    return cls(model=model, base_url=server.url, api_key="dummy", vertexai=False, **settings)


def gemini_llm(server, **settings):
    return gemini(server, cls=GoogleGenerativeAI, **settings)


def bedrock(server, model="anthropic.claude-sonnet-4-5", cls=ChatBedrockConverse, **settings):
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    return cls(model=model, endpoint_url=server.url, region_name="us-east-1", **keys, **settings)


def bedrock_invoke(server, **settings):
    return bedrock(server, cls=ChatBedrock, **settings)


def groq(server, model="llama-3.3-70b-versatile", **settings):
    return ChatGroq(model=model, base_url=server.url, api_key="dummy", **settings)


def mistral(server, **settings):
    return ChatMistralAI(model="mistral-large", base_url=server.url, api_key="dummy", **settings)


def ollama(server, **settings):
    return ChatOllama(model="llama3.2", base_url=server.url, **settings)


def ollama_llm(server, **settings):
    return OllamaLLM(model="llama3.2", base_url=server.url, **settings)


def endpoint(server, **settings):
    return HuggingFaceEndpoint(
        endpoint_url=f"{server.url}/", huggingfacehub_api_token="hf_dummy", **settings
    )


def endpoint_chat(server, **settings):
    return ChatHuggingFace(llm=endpoint(server, **settings), model_id="tgi")


def decoding(server):
    """The settings of each request, from wherever its protocol keeps them."""
    places = ("generationConfig", "inferenceConfig", "options", "parameters")
    return [next((sent[key] for key in places if key in sent), sent) for sent in server.requests]


@pytest.mark.parametrize(
    ("build", "greedy"),
    [
        (anthropic, {"top_k": 1, "top_p": 0.9}),
        (gemini, {"top_k": 1, "top_p": 0.01, "seed": 42}),
        (gemini_llm, {"top_k": 1, "top_p": 0.01, "seed": 42}),
        (bedrock, {"top_p": 0.9, "additional_model_request_fields": {"top_k": 1}}),
        (bedrock_invoke, {"model_kwargs": {"top_k": 1}}),
        (ollama, {"top_k": 1, "top_p": 0.01, "seed": 42}),
        (ollama_llm, {"top_k": 1, "top_p": 0.01, "seed": 42}),
        (endpoint, {"top_k": 1, "seed": 42, "do_sample": False}),
        (endpoint_chat, {"top_k": 1, "seed": 42}),
    ],
)
def test_samples_get_the_temperature_and_nothing_greedy(check, server, build, greedy):
    model = build(server, temperature=0.01, **greedy)
    verdict = check(model)
    assert (verdict.status, verdict.temperature_control) == ("passed", "unknown")
    assert sorted(sent["temperature"] for sent in decoding(server)) == [0.9, 1, 1]
    for sent in decoding(server):
        assert not any(map(sent.get, ["top_k", "topK", "topP"]))
        assert sent.get("top_p") in (None, 0.95)  # the endpoint's default
        assert sent.get("seed") != 42
        assert sent.get("do_sample", True)
    assert not any(sent.get("additionalModelRequestFields") for sent in server.requests)
    gc.collect()  # a discarded copy must not close the user's connections
    assert text_of(model.invoke(QUESTION)) == "30 days"
    assert decoding(server)[-1]["temperature"] == 0.01


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (anthropic, THINKING),
        (anthropic, {"model": "claude-opus-4-7"}),
        (anthropic, {"model": "claude-sonnet-5-5"}),
        (bedrock, {"additional_model_request_fields": THINKING}),
        (bedrock, {"model": "us.anthropic.claude-opus-4-7"}),
        (gemini, {"model": "gemini-3.6-flash"}),
        (gemini, {"model": "gemini-2.5-pro"}),
        (gemini, {"model": "gemini-flash-latest"}),
        (gemini, {"model": "gemini-not-yet-named"}),
    ],
)
def test_models_with_a_fixed_temperature_are_sent_none(server, build, settings):
    verdict = harness.check(build(server, **settings))
    assert not any("temperature" in sent for sent in decoding(server))
    assert (verdict.samples, verdict.temperature_control) == (("30 days",) * 3, "fixed")


def test_the_table_knows_every_gemini_model_whose_temperature_the_client_drops(server):
    model = gemini(server)
    controls = {
        harness.resampler(model.model_copy(update={"model": name})).traits.temperature_control
        for name in (*_FIXED_SAMPLING_AND_NO_PREFILL_MODELS, *_REROUTED_GEMINI_25_MODELS)
    }
    assert controls == {"fixed"}


@pytest.mark.parametrize("build", [anthropic, bedrock])
def test_a_temperature_above_the_providers_range_is_lowered_and_reported(server, build):
    verdict = harness.check(build(server), temperatures=[1.5])
    assert verdict.temperatures == (decoding(server)[0]["temperature"],) == (1,)


def test_gemini_2_gives_a_round_in_one_request(check, server):
    server.answers = cycle(["30 days", "30 days."])
    verdict = check(gemini(server, "gemini-2.5-flash-lite"))
    assert [sent["candidateCount"] for sent in decoding(server)] == [3]
    assert (len(verdict.samples), verdict.usage.tokens) == (3, 105)


@pytest.mark.parametrize(
    ("build", "argument", "kept"),
    [
        (ollama, "options", {"num_ctx": 8192}),
        (bedrock, "inferenceConfig", {"maxTokens": 50}),
        (gemini, "generation_config", {"temperature": 0}),
    ],
)
def test_an_argument_that_overrides_the_models_settings_gets_the_temperature(
    server, build, argument, kept
):
    model = build(server).bind(**{argument: dict(kept)})
    harness.check(model, temperatures=[0.8])
    assert (kept | {"temperature": 0.8}).items() <= decoding(server)[0].items()
    assert model.kwargs == {argument: kept}


def test_ollama_samples_override_a_seed_in_the_modelfile(server):
    harness.check(ollama(server))
    assert len({sent["seed"] for sent in decoding(server)}) == 3


def test_ollamas_log_probabilities_are_read(server):
    assert read_generation(ollama(server, logprobs=True).invoke(QUESTION), text_of).logprob == -0.5


@pytest.mark.parametrize("build", [anthropic, gemini, gemini_llm, bedrock, bedrock_invoke, ollama])
def test_a_cut_off_sample_is_noticed(server, build):
    server.is_cut_off = True
    assert "cut off" in harness.check(build(server), temperatures=[1]).reason


@pytest.mark.parametrize(("status", "attempts"), [(429, 3), (401, 1)])
@pytest.mark.parametrize("build", [anthropic, gemini, gemini_llm, mistral, ollama, endpoint_chat])
def test_only_the_guard_retries(server, build, status, attempts):
    def refuse(body):
        raise Refusal(status)

    model = build(server)
    model.invoke(QUESTION)  # some build their client, with its retries, at first use
    server.before, server.requests = refuse, []
    verdict = harness.check(model, temperatures=[1])
    assert verdict.usage.llm_calls == len(server.requests) == attempts
    assert f"HTTP {status}" in verdict.reason


def test_bedrock_keeps_its_own_retries_and_gets_none_added(server):
    def refuse(body):
        raise Refusal(429)

    server.before = refuse
    verdict = harness.check(bedrock(server, max_retries=1), temperatures=[1])
    assert (verdict.usage.llm_calls, len(server.requests)) == (1, 2)
    assert "HTTP 429" in verdict.reason


@pytest.mark.parametrize(
    ("build", "tool"),
    [
        (anthropic, {"type": "web_search_20250305", "name": "web_search"}),
        (gemini, {"google_search": {}}),
        (gemini, {"code_execution": {}}),
        (bedrock, "nova_grounding"),
    ],
)
def test_server_side_tools_are_refused(server, build, tool):
    with pytest.raises(SetupError, match="runs on the provider's server"):
        harness.check(build(server).bind_tools([FUNCTION, tool]))
    assert server.requests == []


@pytest.mark.parametrize(
    "setting", [{"mcp_servers": [{"name": "crm"}]}, {"reuse_last_container": True}], ids=str
)
def test_anthropics_server_side_settings_are_refused(server, setting):
    with pytest.raises(SetupError, match=next(iter(setting))):
        harness.check(anthropic(server, **setting))


@pytest.mark.parametrize("build", [anthropic, gemini, bedrock, ollama])
def test_the_applications_own_tools_are_sent_again(server, build):
    tool = FUNCTION | {"parameters": {"type": "object", "properties": {"q": {"type": "string"}}}}
    assert harness.check(build(server).bind_tools([tool])).status == "passed"
    assert all("look_up" in str(sent) for sent in server.requests)
