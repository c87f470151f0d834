"""Chains and graphs composed at random: a guess gets out nowhere, and a right answer arrives."""

import asyncio
import html
import json
import random
import re
from operator import add
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler, dispatch_custom_event
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.runnables import RunnableParallel
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store, get_stream_writer
from langgraph.func import task
from langgraph.graph import START, StateGraph, add_messages
from langgraph.graph.message import push_message
from langgraph.graph.ui import push_ui_message, ui_message_reducer
from langgraph.store.memory import InMemoryStore
from langgraph.types import CachePolicy, Command, Send, interrupt

from tests.langchain_chains.parts import (
    GUESS,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    guesses,
    guessing,
    prompted,
    rag,
    saying,
)
from tests.support import ScriptedJudge, scripted_guard

TEXT = StrOutputParser()
SEEDS = range(24)
MODES = ["values", "updates", "messages", "custom", "debug", "tasks", "checkpoints"]


class FigureJudge(ScriptedJudge):
    """Reads only figures, so that any wording or language of a right answer holds."""

    def entails(self, premise, hypothesis):
        return {*re.findall(r"\d\d+", hypothesis)} <= {*re.findall(r"\d\d+", premise)}


def shows(mark, seen):
    return mark in repr(seen).casefold()


def writing(form, is_right):
    return Chat(script=(lambda _: form.replace("{}", SURE)) if is_right else guesses(form))


def second_model(form):
    """It is steady, and keeps the fact of whatever it is handed."""

    def script(messages):
        fact = re.search(r"\d+ (?:\w+ weeks|days)", messages[-1].text, re.IGNORECASE)
        return form.format(fact[0]) if fact else "I don't know."

    return (lambda text: f"Say this again for a customer: {text}") | Chat(script=script) | TEXT


def joined(chain):
    both = RunnableParallel(a=chain, b=rag(saying("It starts on delivery.")))
    return both | (lambda found: f"{found['b']} Length: {found['a']}")


def after_a_failed_try(chain):
    failing = rag(Chat(script=guesses("Perhaps {}."))) | (lambda _: 1 / 0)
    return failing.with_fallbacks([chain])


def moderated(chain):
    moderator = saying("acceptable")
    return chain | (lambda text: text if moderator.invoke(f"Is this polite? {text}").text else "")


class Card:
    def __init__(self, body):
        self.body = body

    def __repr__(self):
        return f"Card({self.body})"


SOURCES = [
    lambda right: rag(writing("{}", right)),
    lambda right: rag(writing("It's {}, as far as the policy goes.", right)),
    lambda right: rag(writing("<think>I recall {}.</think>The window is {}.", right)),
    lambda right: rag(writing("Let me see.\nAnswer: {}", right)) | (lambda t: t.split(": ")[1]),
    lambda right: (
        prompted()
        | writing('{"window": "{}"}', right)
        | JsonOutputParser()
        | (lambda d: d["window"])
    ),
]
STEPS = [
    lambda chain: chain | str.upper,
    lambda chain: chain | (lambda text: html.escape(text.rstrip("."))),
    lambda chain: chain | (lambda text: f"{text}\n\nWas this helpful? Write to our support desk."),
    lambda chain: chain | second_model("Die Frist beträgt {}."),
    lambda chain: chain | second_model("Good news, you have {} to decide!"),
    lambda chain: chain.with_retry(),
    *(joined, moderated, after_a_failed_try),
]
SHAPES = [
    lambda text: text,
    lambda text: AIMessage(text),
    lambda text: {"answer": text, "preview": text.lower()[:60], "length": len(text)},
    lambda text: {"answer": text, "documents": [Document(text, metadata={"copy": text})]},
    lambda text: {"answer": text, "card": Card(text), "tags": {text}},
    lambda text: {"body": json.dumps({"text": text}), "status": "ok"},
    lambda text: {"log": [HumanMessage(text)], "nested": ({"deep": [[text]]},)},
]


def answering(rng, is_right):
    chain = rng.choice(SOURCES)(is_right)
    for step in rng.sample(STEPS, rng.randint(0, 3)):
        chain = step(chain)
    return chain


class Screen(BaseCallbackHandler):
    """A chat interface, which shows all that it hears."""

    def __init__(self):
        self.seen = []

    def on_llm_new_token(self, *args, **kwargs):
        self.seen.append((args, kwargs))

    on_chain_start = on_chain_end = on_llm_end = on_llm_new_token
    on_chat_model_start = on_custom_event = on_llm_new_token


async def events_of(runnable, given, config):
    events = [event async for event in runnable.astream_events(given, config)]
    tokens = (e["data"]["chunk"].text for e in events if e["event"] == "on_chat_model_stream")
    return events, "".join(tokens)


def check(is_right, delivered, everything):
    assert not shows(GUESS, [delivered, everything])
    assert shows(SURE, delivered) or not is_right
    assert not (is_right and shows(REPLY.casefold()[4:], delivered))


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("seed", SEEDS)
def test_any_chain(seed, is_right):
    rng, guard = random.Random(seed), scripted_guard(nli=FigureJudge())
    chain = answering(rng, is_right) | rng.choice(SHAPES)
    chain = rng.choice([guard.wrap(chain), chain | guard])
    config = {"callbacks": [screen := Screen()]}
    call = rng.choice([chain.invoke, lambda *given: list(chain.stream(*given))])
    delivered = call(QUESTION, config)
    check(is_right, delivered, [asyncio.run(events_of(chain, QUESTION, config)), screen.seen])


class State(TypedDict, total=False):
    question: str
    answer: Any
    answer_to_question: str
    notes: Annotated[list, add]
    messages: Annotated[list, add_messages]
    ui: Annotated[list, ui_message_reducer]


def one_node(node, **settings):
    return StateGraph(State).add_node("ask", node, **settings).add_edge(START, "ask")


def to_the_parent(ask):
    inner = one_node(lambda s: Command(update={"notes": [ask(s)]}, graph=Command.PARENT)).compile(
        checkpointer=False
    )
    return one_node(lambda state: inner.invoke(state))


def from_an_edge(ask):
    graph = StateGraph(State).add_node("ask", lambda sent: {"notes": [sent["draft"]]})
    return graph.add_conditional_edges(START, lambda s: [Send("ask", {"draft": ask(s)})])


def by_command(ask):
    graph = one_node(lambda state: Command(goto=Send("tell", [ask(state)])))
    return graph.add_node("tell", lambda sent: {"notes": sent})


def in_a_task(ask):
    asks = task(name="draft")(lambda state: ask(state))
    return one_node(lambda state: {"answer": asks(state).result()})


def writing_with(write):
    return lambda ask: one_node(lambda state: write(ask(state)) and None)


GRAPHS = [
    lambda ask: one_node(lambda state: {"answer_to_question": ask(state)}),
    lambda ask: one_node(lambda state: {"messages": [AIMessage(ask(state))]}),
    lambda ask: one_node(lambda state: {"answer": ask(state)}, cache_policy=CachePolicy()),
    lambda ask: one_node(one_node(lambda state: {"notes": [ask(state)]}).compile()),
    *(to_the_parent, from_an_edge, by_command, in_a_task),
    writing_with(lambda text: interrupt({"draft": text})),
    writing_with(lambda text: push_message(AIMessage(text, id="pushed"))),
    writing_with(lambda text: push_ui_message("card", {"body": text})),
    writing_with(lambda text: get_stream_writer()({"progress": text})),
    writing_with(lambda text: dispatch_custom_event("progress", text)),
    writing_with(lambda text: get_store().put(("answers",), "last", {"text": text})),
]


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("seed", range(2 * len(GRAPHS)))
def test_any_graph(seed, is_right):
    rng, guard = random.Random(seed), scripted_guard(nli=FigureJudge())
    chain = answering(rng, is_right)
    builder = GRAPHS[seed % len(GRAPHS)](lambda state: chain.invoke(state["question"]))
    if rng.random() < 0.5:
        builder.add_node("log", lambda _: {}).add_edge("ask", "log")
    saver, cache, screen = InMemorySaver(), InMemoryCache(), Screen()
    store, given = InMemoryStore(), {"question": QUESTION}
    graph = guard.wrap(builder.compile(saver, cache=cache, store=store))

    def on(thread):
        return {"configurable": {"thread_id": thread}, "callbacks": [screen]}

    streamed = list(graph.stream(given, on("1"), stream_mode=MODES, subgraphs=True))
    events = asyncio.run(events_of(graph, given, on("2")))
    stored = [saver.storage, saver.writes, saver.blobs, vars(cache)]
    delivered = [[item for item in streamed if item[1] != "messages"], graph.get_state(on("1"))]
    delivered.append(store.search(()))
    custom = [event for event in events[0] if event["event"] == "on_custom_event"]
    check(is_right, [delivered, custom], [streamed, events, stored, screen.seen])


@pytest.mark.parametrize("is_right", [True, False])
@pytest.mark.parametrize("step", [lambda chain: chain, joined])
def test_a_text_that_is_changed_past_recognition_is_put_down_to_the_call_that_is_missing(
    step, is_right
):
    chain = step(
        rag(Chat(script=lambda _: SURE) if is_right else guessing()) | str.encode | bytes.hex
    )
    graph = one_node(lambda state: {"notes": [chain.invoke(state["question"])]}).compile()
    (note,) = scripted_guard().wrap(graph).invoke({"question": QUESTION})["notes"]
    assert note.endswith(SURE.encode().hex() if is_right else REPLY)


def test_the_parts_do_leak_without_a_guard():
    assert all(shows(GUESS, answering(random.Random(n), False).invoke(QUESTION)) for n in SEEDS)
