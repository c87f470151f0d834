"""OpenAI, Azure and compatible servers, through the real client."""

from itertools import cycle

import pytest
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAI
from pydantic import BaseModel

from semantic_entropy_guard import Sampling, SetupError
from semantic_entropy_guard.integrations.langchain.replay.resampler import read_generation
from tests.sampling import harness
from tests.sampling.harness import GUESSES, QUESTION, Scripted, text_of
from tests.stand_in import Refusal


def chat(server, model="gpt-4o", **settings):
    return ChatOpenAI(model=model, base_url=server.url, api_key="dummy-key", **settings)


def completions(server, **settings):
    return OpenAI(model="davinci-002", base_url=server.url, api_key="dummy-key", **settings)


def azure(server, **settings):
    place = {"azure_endpoint": server.url, "azure_deployment": "prod", "api_version": "2024-10-21"}
    return AzureChatOpenAI(api_key="dummy-key", **place, **settings)


def refusing(condition, *refusal):
    def before(body):
        if condition(body):
            raise Refusal(*refusal)

    return before


@pytest.mark.parametrize(
    ("build", "path"),
    [
        (chat, "/chat/completions"),
        (completions, "/completions"),
        (azure, "/openai/deployments/prod/chat/completions?api-version=2024-10-21"),
    ],
)
def test_a_round_is_one_request_without_the_seed(check, server, build, path):
    server.answers = cycle(["30 days", "30 days."])
    model = build(server, temperature=0, seed=42, top_p=0.01, streaming=True)
    verdict = check(model)
    [sent] = server.requests
    assert (server.paths, sent["n"], sent["temperature"]) == ([path], 3, 1.0)
    assert not any(map(sent.get, ["seed", "stream", "logprobs", "timeout"]))
    assert sent.get("top_p", 1) > 0.9
    assert (verdict.status, verdict.temperatures) == ("passed", (1.0, 1.0, 1.0))
    assert (verdict.usage.llm_calls, verdict.usage.tokens) == (1, 115)
    assert (model.temperature, model.seed, model.streaming) == (0, 42, True)


def test_explicit_temperatures_share_a_request_only_where_equal(check, server):
    verdict = check(chat(server), temperatures=[0.5, 1, 1])
    assert sorted((r["temperature"], r.get("n", 1)) for r in server.requests) == [(0.5, 1), (1, 2)]
    assert verdict.temperatures == (0.5, 1, 1)


def test_extra_body_does_not_override_the_samples_settings(server):
    extra = {"temperature": 0, "top_k": 1, "seed": 1, "repetition_penalty": 1.1}
    model = chat(server, "qwen", extra_body=dict(extra))
    harness.check(model.bind(stop=["\n"]), temperatures=[0.8])
    [sent] = server.requests
    assert (sent["temperature"], sent["repetition_penalty"], sent["stop"]) == (0.8, 1.1, ["\n"])
    assert not {"top_k", "seed"} & set(sent)
    assert model.extra_body == extra


@pytest.mark.parametrize("place", ["model_kwargs", "extra_body"])
def test_stream_options_are_left_out_of_samples(check, server, place):
    message = "The 'stream_options' parameter is only allowed when 'stream' is enabled."
    server.before = refusing(lambda body: "stream_options" in body, 400, message)
    model = chat(server, **{place: {"stream_options": {"include_usage": True}}})
    assert check(model).status == "passed"
    assert "stream_options" in getattr(model, place)


def test_the_users_own_n_is_not_paid_for_again(server):
    harness.check(chat(server, n=5), temperatures=[0.8])
    assert [sent["n"] for sent in server.requests] == [1]


@pytest.mark.parametrize("settings", [{"use_responses_api": True}, {"truncation": "auto"}], ids=str)
def test_the_responses_api_gets_one_request_a_sample(check, server, settings):
    verdict = check(chat(server, temperature=0, **settings))
    assert set(server.paths) == {"/responses"}
    assert sorted(sent["temperature"] for sent in server.requests) == [0.9, 1, 1]
    assert (verdict.status, verdict.samples) == ("passed", ("30 days",) * 3)


@pytest.mark.parametrize("responses", [False, True])
@pytest.mark.parametrize("name", ["o1", "o4-mini", "gpt-5-mini"])
def test_reasoning_models_are_sent_no_temperature(server, name, responses):
    verdict = harness.check(chat(server, name, use_responses_api=responses))
    assert not any("temperature" in sent for sent in server.requests)
    assert (verdict.status, verdict.temperature_control) == ("passed", "fixed")
    assert verdict.temperatures == ()


def test_a_rejected_temperature_is_dropped_and_remembered(check, server):
    message = "Unsupported parameter: 'temperature' is not supported with this model."
    server.before = refusing(lambda body: "temperature" in body, 400, message)
    verdicts = [check(azure(server)), check(azure(server))]
    assert [(v.status, v.temperature_control) for v in verdicts] == [("passed", "fixed")] * 2
    assert ["temperature" in sent for sent in server.requests] == [True, False, False]
    assert len(server.probes) == 2


@pytest.mark.parametrize(
    "before",
    [
        lambda body: body.pop("n", None),
        refusing(lambda body: body.get("n", 1) > 1, 400, "Bad request."),
        refusing(lambda body: body.get("n", 1) > 1, 500, "Only one completion choice is allowed"),
    ],
    ids=["ignored", "400", "500"],
)
def test_a_server_without_n_is_asked_one_by_one_from_then_on(check, server, before):
    server.before = before
    verdicts = [check(chat(server, "llama")), check(chat(server, "llama"))]
    assert [(v.status, len(v.samples)) for v in verdicts] == [("passed", 3)] * 2
    assert sum("n" in sent for sent in server.requests + server.probes) == 1


def test_a_server_that_copies_one_choice_never_passes_a_guess(server):
    def copy_one_choice(body):
        server.is_random = "n" not in body
        server.answers = guesses if server.is_random else cycle(["30 days"])

    guesses, server.before = cycle(GUESSES), copy_one_choice
    assert [harness.check(chat(server)).status for _ in range(2)] == ["unverified", "flagged"]


def test_a_server_that_ignores_the_temperature_is_found_out(check, server):
    server.is_random = False
    verdict = check(chat(server, "llama"))
    assert (verdict.status, verdict.temperature_control) == ("unverified", "unknown")


def test_a_caching_proxy_is_found_out_by_its_ids(check, server):
    server.fixed_id = "chatcmpl-cached"
    model = chat(server)
    verdict = check(model, read_generation(model.invoke(QUESTION), text_of))
    assert (verdict.status, verdict.samples) == ("unverified", ())
    assert "repeated ids" in verdict.reason


@pytest.mark.parametrize("build", [chat, completions, azure])
def test_retries_do_not_multiply_the_clients(check, server, build):
    server.before = refusing(bool, 429)
    model = build(server, max_retries=5)
    verdict = check(model)
    assert (verdict.status, verdict.usage.llm_calls, len(server.requests)) == ("unverified", 3, 3)
    assert model.client._client.max_retries == 5


def test_a_retry_after_beyond_the_deadline_is_not_waited_for(check, server):
    server.before = refusing(bool, 429, "Slow down.", {"Retry-After": 3600})
    assert (check(chat(server)).status, len(server.requests)) == ("unverified", 1)


def test_a_bad_key_is_not_retried_or_quoted(check, server):
    server.before = refusing(bool, 401, "Incorrect API key provided: dummy-key")
    verdict = check(chat(server))
    assert (verdict.status, len(server.requests)) == ("unverified", 1)
    assert "HTTP 401" in verdict.reason
    assert "dummy-key" not in verdict.reason


def test_a_silent_server_ends_at_the_deadline(check, server, release):
    server.before = lambda body: release.wait()
    assert "max_seconds" in check(chat(server), sampling=Sampling(max_seconds=0.3)).reason


@pytest.mark.parametrize(("build", "logprobs"), [(chat, True), (completions, 1)])
def test_log_probabilities_are_used_where_the_user_asked_for_them(server, build, logprobs):
    model = build(server, logprobs=logprobs)
    answer = read_generation(chat(server, logprobs=True).invoke(QUESTION), text_of)
    assert (answer.logprob, answer.tokens, answer.response_id) == (-1.5, 105, "resp_1")
    assert harness.check(model, answer).weighted_entropy == 0


def test_a_server_that_ignores_log_probabilities_is_still_checked(server):
    server.before = lambda body: body.pop("logprobs")
    verdict = harness.check(chat(server, logprobs=True))
    assert (verdict.status, verdict.weighted_entropy) == ("passed", None)


@pytest.mark.parametrize("responses", [False, True])
def test_cut_off_samples_are_not_agreement(server, responses):
    server.is_cut_off = True
    assert "cut off" in harness.check(chat(server, use_responses_api=responses)).reason


def test_a_structured_sample_that_the_client_cannot_parse_costs_only_itself(check, server):
    class Period(BaseModel):
        days: int

    server.answers = cycle(['{"days": "many"}', '{"days": 30}', '{"days": 30}'])
    verdict = check(chat(server).bind(response_format=Period), '{"days": 30}')
    assert (verdict.status, len(verdict.samples), len(server.requests)) == ("passed", 2, 3)
    assert "response_format" not in server.probes[0]


def test_function_tools_are_sent_again(server):
    tool = {"name": "look_up", "description": "Finds a policy.", "parameters": {"type": "object"}}
    harness.check(chat(server).bind_tools([tool]))
    assert server.requests[0]["tools"] == [{"type": "function", "function": tool}]


@pytest.mark.parametrize(
    ("fields", "arguments", "named"),
    [
        ({"use_previous_response_id": True}, {}, "use_previous_response_id"),
        ({}, {"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"model_kwargs": {"conversation": "conv_1"}}, {}, "conversation"),
        ({}, {"tools": [{"type": "web_search"}]}, "web_search"),
        ({}, {"tools": [{"type": "mcp", "server_label": "crm"}]}, "mcp"),
        ({}, {"web_search_options": {}}, "web_search_options"),
        ({"extra_body": {"data_sources": [{"type": "azure_search"}]}}, {}, "data_sources"),
        ({"model": "gpt-4o-search-preview"}, {}, "gpt-4o-search-preview"),
    ],
)
def test_server_side_tools_and_state_are_refused(server, fields, arguments, named):
    with pytest.raises(SetupError, match=f"`{named}`.*provider's server.*(Remove|Run that tool)"):
        harness.check(chat(server, **fields).bind(**arguments))
    assert server.requests == []


def test_server_side_state_inside_a_wrapper_is_refused(server):
    class Wrapper(Scripted):
        inner: ChatOpenAI

    with pytest.raises(SetupError, match="use_previous_response_id"):
        harness.check(Wrapper(inner=chat(server, use_previous_response_id=True)))
