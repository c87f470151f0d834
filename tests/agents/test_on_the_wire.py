"""Both frameworks' real OpenAI clients, against a stand-in server."""

import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI

from tests.agents.parts import ASKS, REPORT, REQUEST, ask, watched
from tests.stand_in import OPENAI_FORMATS, StandIn

PATH = "/chat/completions"


def refunds(server, body):
    """The server's answers are amounts, which it puts into calls until a tool has replied."""
    response, last = OPENAI_FORMATS[PATH](server, body), body["messages"][-1]
    for choice in response["choices"] if body.get("tools") else ():
        message = choice["message"]
        if last["role"] == "tool":
            message["content"] = ASKS if "[Not run]" in str(last) else REPORT
        else:
            arguments = f'{{"order_id": "A-1042", "amount": {message["content"]}}}'
            function = {"name": "refund", "arguments": arguments}
            calls = [{"id": "call_1", "type": "function", "function": function}]
            message |= {"content": None, "tool_calls": calls}
    return response


async def in_langchain(url, guard, tool):
    llm = ChatOpenAI(model="gpt-4o", base_url=url, api_key="dummy", temperature=0)
    state = await create_agent(llm, [tool], middleware=[guard.middleware()]).ainvoke(ask())
    return state["messages"][-1].text


async def in_llamaindex(url, guard, tool):
    llm = OpenAI(model="gpt-4o", api_base=url, api_key="dummy", temperature=0)
    return str(await guard.wrap(FunctionAgent(llm=llm, tools=[tool])).run(REQUEST))


@pytest.mark.parametrize("framework", [in_langchain, in_llamaindex])
@pytest.mark.parametrize(("sampled", "runs"), [("25", [25]), ("30", []), ("oops", [])])
async def test_samples_are_hot_and_only_a_steady_call_runs(framework, sampled, runs):
    amounts = []

    def refund(order_id: str, amount: float) -> str:
        """Refund an order."""
        amounts.append(amount)
        return json.dumps({"refunded": amount})

    with StandIn(itertools.chain(["25"], itertools.repeat(sampled)), {PATH: refunds}) as server:
        answer = await framework(server.url, watched()[0], refund)
    assert (amounts, answer) == (runs, REPORT if runs else ASKS)
    first, sample, *_ = server.requests
    assert (sample["messages"], sample["tools"]) == (first["messages"], first["tools"])
    assert sample["temperature"] > first["temperature"]
