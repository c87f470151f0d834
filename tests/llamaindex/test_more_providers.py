"""Anthropic, Gemini and HuggingFaceLLM.

The first two need older SDKs than LangChain's clients do, so these tests are skipped unless
`.ci/oldest` has laid the packages over the environment.
"""

import asyncio

import pytest
from llama_index.core.chat_engine import SimpleChatEngine

from semantic_entropy_guard import SetupError
from tests.llamaindex.parts import POLICY, QUESTION, SHIPPING, engine_of
from tests.llamaindex.test_providers import AFTERWARDS, decoding, server  # noqa: F401
from tests.llamaindex.test_query_engines import Refund
from tests.stand_in import Refusal
from tests.support import scripted_guard

# ruff: noqa: F811


def anthropic(server, model="claude-sonnet-4-5", **settings):
    cls = pytest.importorskip("llama_index.llms.anthropic").Anthropic
    return cls(model, temperature=0, base_url=server.url, api_key="dummy", **settings)


def gemini(server, **settings):
    cls = pytest.importorskip("llama_index.llms.google_genai").GoogleGenAI
    sizes = {"max_tokens": 100, "context_window": 4000}  # so that it looks nothing up
    place = {"http_options": {"base_url": server.url}, "api_key": "dummy"}
    return cls("gemini-3-flash-preview", temperature=0, **sizes, **place, **settings)


def checked(llm, method="query", **settings):
    """Outside an event loop, since Gemini's sync client starts one of its own."""
    engine = engine_of(llm, POLICY, SHIPPING, **settings)
    safe = scripted_guard(sampling=AFTERWARDS).wrap(engine, include_verdict=True)
    result = getattr(safe, method)(QUESTION)
    return (asyncio.run(result) if method == "aquery" else result).verdict


both_clients = pytest.mark.parametrize("client", [anthropic, gemini])


@both_clients
@pytest.mark.parametrize("mode", ["compact", "refine"])
@pytest.mark.parametrize("method", ["query", "aquery"])
def test_samples_are_hot_and_counted(server, client, mode, method):
    llm, own = client(server), 2 if mode == "refine" else 1
    verdict = checked(llm, method, response_mode=mode)
    sent = [request["temperature"] for request in decoding(server)]
    assert (verdict.status, len(verdict.samples), llm.temperature) == ("passed", 3, 0)
    assert (sent[:own], min(sent[own:]) >= 0.9, len(sent)) == ([0] * own, True, 4 * own)
    assert verdict.usage.tokens == 105 * (3 * own + len(server.probes))


@both_clients
@pytest.mark.parametrize("mode", ["compact", "refine"])
def test_cut_off_samples_are_no_agreement_and_are_not_retried(server, client, mode):
    server.before = lambda _: setattr(server, "is_cut_off", decoding(server)[-1]["temperature"] > 0)
    verdict = checked(client(server), response_mode=mode)
    assert (verdict.status, verdict.samples) == ("unverified", ())
    assert "cut off" in verdict.reason


@both_clients
def test_the_clients_retries_do_not_multiply_the_guards(server, client):
    def refuse(body):
        if len(server.requests) > 1:
            raise Refusal(503, headers={"retry-after": "0"})

    server.before = refuse
    verdict = checked(client(server))
    assert verdict.status == "unverified"
    assert len(server.requests) - 1 == verdict.usage.llm_calls <= 9


@both_clients
def test_structured_samples_are_hot(server, client):
    server.answers = iter(['{"window": "30 days"}'] * 9)
    assert checked(client(server), output_cls=Refund).status == "passed"
    assert min(sample["temperature"] for sample in decoding(server)[1:]) >= 0.9


@pytest.mark.parametrize(
    ("settings", "sent"),
    [
        ({"thinking_dict": {"type": "enabled", "budget_tokens": 1024}}, 1),
        ({"model": "claude-opus-4-7"}, "none"),
    ],
)
def test_claude_gets_no_temperature_that_it_would_refuse(server, settings, sent):
    verdict = checked(anthropic(server, **settings))
    assert (verdict.status, verdict.temperature_control) == ("passed", "fixed")
    assert {request.get("temperature", "none") for request in server.requests} == {sent}


@pytest.mark.parametrize(
    "model",
    [
        lambda server: anthropic(server, tools=[{"type": "web_search_20250305", "name": "web"}]),
        lambda server: gemini(server, built_in_tool={"google_search": {}}),
    ],
)
def test_what_the_server_runs_is_refused(server, model):
    with pytest.raises(SetupError, match="_search"):
        scripted_guard().wrap(engine_of(model(server))).query(QUESTION)
    assert len(server.requests) == 1


@pytest.fixture(scope="module")
def local():
    """Builds a HuggingFaceLLM on a small real model that was set up to decode greedily."""
    cls = pytest.importorskip("llama_index.llms.huggingface").HuggingFaceLLM
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    parts = {"model": model, "tokenizer": AutoTokenizer.from_pretrained(name), "max_new_tokens": 4}
    greedy = {"do_sample": False, "top_k": 1, "min_new_tokens": 3}
    return lambda **rules: cls(**parts, generate_kwargs=greedy | rules), parts["tokenizer"]


@pytest.mark.parametrize("ending", ["none", "token", "string"])
def test_local_samples_vary_and_count_only_where_they_ended(local, ending):
    from transformers import set_seed

    build, tokenizer = local
    rules = {
        "none": {"min_new_tokens": 4},
        "token": {"forced_eos_token_id": tokenizer.eos_token_id},
        "string": {"stop_strings": list("aeiou"), "tokenizer": tokenizer},
    }
    engine = SimpleChatEngine.from_defaults(llm=build(**rules[ending]), prefix_messages=[])
    set_seed(0)
    guard = scripted_guard(temperatures=[2.0] * 3)
    verdict = guard.wrap(engine, include_verdict=True).chat("Name a town.").verdict
    assert len(set(verdict.samples)) == (0 if ending == "none" else 3)
    assert ("cut off" in verdict.reason) == (ending == "none")
