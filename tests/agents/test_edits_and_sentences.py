"""An agent's final answer: edited by `on_flag`, and sent sentence by sentence."""

import asyncio

import pytest
from llama_index.core.agent.workflow import AgentStream, FunctionAgent
from llama_index.core.llms import ChatMessage, ChatResponse

from tests.agents.test_llamaindex import Planted
from tests.langchain_chains.test_actions import (
    ANSWER,
    FIRST,
    LAST,
    RIGHT,
    VERIFIER,
    agent_saying,
    correcting,
)
from tests.llamaindex.parts import POLICY, QUESTION
from tests.llamaindex.test_sentences import policy
from tests.support import scripted_guard


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    ("settings", "shown"),
    [({"on_flag": "redact"}, RIGHT), ({"on_flag": "repair"}, RIGHT), ({"reply": "Nein."}, "Nein.")],
)
def test_an_agents_answer(settings, shown, is_wrapped):
    guard = scripted_guard(verifier=VERIFIER, **settings)
    agent = agent_saying(correcting(RIGHT), middleware=[] if is_wrapped else [guard.middleware()])
    state = (guard.wrap(agent) if is_wrapped else agent).invoke({"messages": [QUESTION]})
    assert state["messages"][-1].text == shown


class Streaming(Planted):
    async def astream_chat(self, messages, tools=None):
        async def pieces():
            whole = self.chat(messages, tools)
            for end in range(len(text := whole.message.content or "")):
                message = ChatMessage(role="assistant", content=text[:end])
                yield await asyncio.sleep(0, ChatResponse(message=message))
            yield whole

        return pieces()


@pytest.mark.parametrize(("answer", "rest"), [(RIGHT, LAST), (ANSWER, "Nein.")])
async def test_a_function_agent_sends_sentences(answer, rest):
    llm = Streaming(script=lambda last: answer if POLICY in last else ("policy", {}))
    guard = scripted_guard(verifier=VERIFIER, reply="Nein.")
    handler = guard.wrap(FunctionAgent(llm=llm, tools=[policy]), stream="sentences").run(QUESTION)
    events = [event async for event in handler.stream_events() if isinstance(event, AgentStream)]
    assert [event.delta for event in events if event.delta] == [f"{FIRST} ", rest]
    assert str(await handler) == f"{FIRST} {rest}"
