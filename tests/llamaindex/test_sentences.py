"""`stream="sentences"` and the edits of `on_flag`, in engines and agents."""

import asyncio

import pytest
from llama_index.core.agent.workflow import AgentStream, ReActAgent
from llama_index.core.chat_engine import CondenseQuestionChatEngine, ContextChatEngine
from llama_index.core.llms import ChatMessage, ChatResponse

from tests.langchain_chains.test_actions import ANSWER, FALSE, FIRST, LAST, RIGHT, VERIFIER
from tests.llamaindex.parts import (
    POLICY,
    QUESTION,
    REPLY,
    Scripted,
    Shelf,
    call,
    engine_of,
    listening,
    status_of,
    tokens_of,
)

answers = pytest.mark.parametrize(("answer", "rest"), [(RIGHT, LAST), (ANSWER, REPLY)])


def guarded(target, **settings):
    return listening(verifier=VERIFIER, **settings)[0].wrap(target, stream="sentences")


@answers
@pytest.mark.parametrize("method", ["query", "aquery"])
async def test_a_query_engine(method, answer, rest):
    engine = guarded(engine_of(Scripted(reply=lambda *_: answer), streaming=True))
    response = await call(engine, method, QUESTION)
    assert [node.text for node in response.source_nodes] == [POLICY]
    assert await tokens_of(response) == [f"{FIRST} ", rest]
    assert status_of(response) == ("flagged" if rest == REPLY else "passed")


@answers
@pytest.mark.parametrize("method", ["stream_chat", "astream_chat"])
@pytest.mark.parametrize(
    "build",
    [
        lambda llm: ContextChatEngine.from_defaults(Shelf(POLICY), llm=llm),
        lambda llm: CondenseQuestionChatEngine.from_defaults(
            engine_of(llm, streaming=True), llm=llm
        ),
    ],
)
async def test_a_chat_engine_stores_what_it_sent(build, method, answer, rest):
    engine = guarded(build(Scripted(reply=lambda *_: answer)))
    assert await tokens_of(await call(engine, method, QUESTION)) == [f"{FIRST} ", rest]
    assert [m.content for m in engine.chat_history] == [QUESTION, f"{FIRST} {rest}"]


def policy() -> str:
    """Look up the refund policy."""
    return POLICY


def reacting(answer, second=None):
    def reply(prompt, _):
        if POLICY not in prompt:
            return "Thought: I need a tool.\nAction: policy\nAction Input: {}"
        return f"Thought: I know.\nAnswer: {second if f'- {FALSE}' in prompt else answer}"

    return reply


@answers
async def test_an_agent_sends_a_sentence_before_its_model_goes_on(answer, rest):
    was_read = asyncio.Event()

    class Waiting(Scripted):
        async def astream_chat(self, messages, **kwargs):
            async def letters():
                for end, letter in enumerate(text := self.chat(messages).message.content, 1):
                    message = ChatMessage(role="assistant", content=text[:end])
                    yield ChatResponse(message=message, delta=letter)
                    if text[:end].endswith(f"{FIRST} "):
                        await asyncio.wait_for(was_read.wait(), 20)

            return letters()

    agent = ReActAgent(llm=Waiting(reply=reacting(answer)), tools=[policy])
    handler, deltas = guarded(agent, reply="Nein.").run(QUESTION), []
    async for event in handler.stream_events():
        if isinstance(event, AgentStream) and "Action" not in event.delta:
            deltas.append(event.delta)
            was_read.set()
    rest = "Nein." if rest == REPLY else rest
    assert (deltas, str(await handler)) == ([f"{FIRST} ", rest], f"{FIRST} {rest}")


@pytest.mark.parametrize("action", ["redact", "repair"])
async def test_edits(action):
    guard, _ = listening(verifier=VERIFIER, on_flag=action)
    llm = Scripted(reply=lambda prompt, _: RIGHT if f"- {FALSE}" in prompt else ANSWER)
    chat = guard.wrap(ContextChatEngine.from_defaults(Shelf(POLICY), llm=llm))
    agent = guard.wrap(ReActAgent(llm=Scripted(reply=reacting(ANSWER, RIGHT)), tools=[policy]))
    shown = [guard.wrap(engine_of(llm)).query(QUESTION), await chat.achat(QUESTION)]
    shown += [chat.chat_history[-1].content, await agent.run(QUESTION)]
    assert list(map(str, shown)) == [RIGHT] * 4
