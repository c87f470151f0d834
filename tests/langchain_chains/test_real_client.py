"""Guarded chains with OpenAI's real client, against a server on loopback."""

import pytest
from langchain.chat_models import init_chat_model
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from semantic_entropy_guard import HallucinationError
from tests.langchain_chains.parts import GUESS, QUESTION, REPLY, SURE, rag, watched
from tests.stand_in import StandIn

GUESSES = [f"{number} {GUESS} weeks" for number in range(101, 130)]


class Refund(BaseModel):
    window: str


def settings(server):
    return {"model": "gpt-4o", "base_url": server.url, "api_key": "dummy", "temperature": 0}


@pytest.mark.parametrize("api", [{}, {"use_responses_api": True}, {"logprobs": True, "seed": 1}])
@pytest.mark.parametrize(("answers", "shown"), [([SURE], SURE), (GUESSES, REPLY)])
async def test_a_chain_and_a_model(api, answers, shown):
    guard, _ = watched()
    with StandIn(answers) as server:
        llm = ChatOpenAI(**settings(server), **api)
        assert (rag(llm) | guard).invoke(QUESTION) == shown
        assert await guard.wrap(rag(llm)).ainvoke(QUESTION) == shown
        message = guard.wrap(llm).invoke(QUESTION)
    assert message.text == shown
    assert GUESS not in message.model_dump_json()
    assert guard.wrap(llm).model_name == "gpt-4o"


@pytest.mark.parametrize("method", ["json_schema", "json_mode"])
@pytest.mark.parametrize("include_raw", [False, True])
def test_structured_output(method, include_raw):
    guard, verdicts = watched()

    def extract(windows):
        with StandIn([Refund(window=window).model_dump_json() for window in windows]) as server:
            llm = guard.wrap(ChatOpenAI(**settings(server)))
            chain = llm.with_structured_output(Refund, method=method, include_raw=include_raw)
            output = chain.invoke(QUESTION)
        assert all(
            r["response_format"] == server.requests[0]["response_format"] for r in server.requests
        )
        return output["parsed"] if include_raw else output

    assert extract([SURE]) == Refund(window=SURE)
    with pytest.raises(HallucinationError):
        extract(GUESSES)
    assert [verdict.status for verdict in verdicts] == ["passed", "flagged"]


def test_a_model_chosen_at_run_time_is_the_one_resampled():
    guard, _ = watched()
    with StandIn(GUESSES) as server:
        llm = init_chat_model(
            model_provider="openai", configurable_fields=["model"], **settings(server)
        )
        chain = rag(guard.wrap(llm))
        assert chain.invoke(QUESTION, {"configurable": {"model": "gpt-4o-mini"}}) == REPLY
    assert {request["model"] for request in server.requests} == {"gpt-4o-mini"}
    assert len(server.requests) > 1
