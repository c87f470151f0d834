"""Engines composed at random: a guess gets out nowhere, and a right answer arrives."""

import random
import re
from collections.abc import Callable

import pytest
from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.base.response.schema import Response
from llama_index.core.chat_engine import CondenseQuestionChatEngine, ContextChatEngine
from llama_index.core.query_engine import CustomQueryEngine
from llama_index.core.schema import NodeWithScore, TextNode

from semantic_entropy_guard import SetupError, ToolRule
from tests.llamaindex.parts import (
    GUESS,
    POLICY,
    QUESTION,
    REPLY,
    SHIPPING,
    Scripted,
    Shelf,
    call,
    engine_of,
    guessing,
    listening,
    steady,
    tokens_of,
)


class Custom(CustomQueryEngine):
    ask: Callable

    def custom_query(self, query_str):
        return self.ask(query_str)


def then(change):
    return lambda engine: Custom(ask=lambda query: change(str(engine.query(query))))


def translated(text):
    model = Scripted(reply=lambda prompt, _: f"Die Frist: {re.search(r'\d+ days', prompt)[0]}")
    return model.complete(f"Say this in German: {text}").text


def joined(engine):
    other = engine_of(Scripted(reply=lambda *_: "It ships from Leeds."), SHIPPING)
    return Custom(ask=lambda query: f"{other.query('From where?')} {engine.query(query)}")


def with_copies(text):
    return Response(text, [NodeWithScore(node=TextNode(text=text))], {"preview": text.lower()})


SOURCES = [
    engine_of,
    lambda llm: engine_of(llm, streaming=True),
    lambda llm: engine_of(llm, POLICY, POLICY.upper(), response_mode="tree_summarize"),
    lambda llm: Custom(ask=lambda query: llm.complete(f"{POLICY}\n{query}").text),
]
STEPS = [then(str.title), then("{}\n\nWas this helpful?".format), then(with_copies), joined]
LAST_STEPS = [lambda engine: engine, then(with_copies)]


def composed(rng, llm):
    engine = rng.choice(SOURCES)(llm)
    if rng.random() < 0.4:
        engine = then(translated)(engine)
    for step in [*rng.sample(STEPS, rng.randint(0, 2)), rng.choice(LAST_STEPS)]:
        engine = step(engine)
    return engine


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("seed", range(16))
async def test_any_engine(seed, is_right):
    rng, (guard, _) = random.Random(seed), listening()
    llm = Scripted(reply=steady if is_right else guessing)
    if seed % 4:
        engine, methods = composed(rng, llm), ["query", "aquery"]
    else:
        chats = [
            CondenseQuestionChatEngine.from_defaults(then(str)(composed(rng, llm)), llm=llm),
            ContextChatEngine.from_defaults(Shelf(POLICY), llm=llm),
        ]
        engine, methods = rng.choice(chats), ["chat", "achat", "stream_chat", "astream_chat"]
    response = await call(guard.wrap(engine), rng.choice(methods), QUESTION)
    is_stream = hasattr(response, "response_gen") and not hasattr(response, "is_dummy_stream")
    text = "".join(await tokens_of(response)) if is_stream else str(response)
    everything = [text, vars(response), getattr(engine, "chat_history", None)]
    assert GUESS not in repr(everything).casefold()
    assert "30 days" in text.casefold() if is_right else text == REPLY


def test_an_error_does_not_quote_the_model():
    with pytest.raises(ValueError, match=GUESS) as caught:  # in a note
        listening()[0].wrap(then(float)(engine_of(Scripted(reply=guessing)))).query(QUESTION)
    assert GUESS not in repr(caught.value)


def test_an_unguarded_agent_inside_a_tool_is_refused():
    guard, llm = listening()[0], Scripted()

    def around(inner):
        async def billing(request: str) -> str:
            """Ask the billing agent."""
            return str(await inner.run(request))

        return ReActAgent(llm=llm, tools=[billing])

    inner = ReActAgent(llm=llm, tools=[translated])
    with pytest.raises(SetupError, match="'billing' runs an agent"):
        guard.wrap(around(inner))
    guard.wrap(around(guard.wrap(inner)))
    guard.wrap(around(inner), tools={"billing": ToolRule(skip=True)})
