"""An answer that the guard didn't see being written, or can't trace, never passes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import pytest
from langchain_core.messages import AIMessage, ChatMessage, HumanMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.runnables import RunnableParallel
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send

from semantic_entropy_guard import SetupError
from semantic_entropy_guard.integrations.langchain import internals
from tests.langchain_chains.parts import (
    POLICY,
    QUESTION,
    REPLY,
    SURE,
    Completion,
    guessing,
    prompted,
    rag,
    saying,
    sure,
    watched,
)
from tests.support import scripted_guard

ASKED = {"messages": [("user", QUESTION)]}
TEXT = StrOutputParser()


def graph_of(node):
    return StateGraph(MessagesState).add_node("answer", node).add_edge(START, "answer").compile()


GUARDED = {
    "pipe": lambda llm, guard: rag(llm) | guard,
    "wrap": lambda llm, guard: guard.wrap(rag(llm)),
    "model": lambda llm, guard: rag(guard.wrap(llm)),
    "graph": lambda llm, guard: (
        (lambda _: ASKED) | guard.wrap(graph_of(lambda _: {"messages": [llm.invoke(QUESTION)]}))
    ),
}


@pytest.mark.parametrize("way", GUARDED)
@pytest.mark.parametrize(
    "blind", [(internals, "_MAX_FRAMES", 0), (internals.Setup, "prompts", [])], ids=["far", "names"]
)
async def test_a_langchain_whose_frames_have_changed_is_refused(way, blind, monkeypatch):
    monkeypatch.setattr(*blind)
    for llm in (guessing(), guessing(Completion)):
        chain = GUARDED[way](llm, scripted_guard())
        with pytest.raises(SetupError, match=r"can't see|no chain before it"):
            chain.invoke(QUESTION)
        with pytest.raises(SetupError, match=r"can't see|no chain before it"):
            await chain.ainvoke(QUESTION)


@pytest.mark.parametrize(
    "build", [lambda guard: guard | rag(guessing()), lambda guard: prompted() | guard | guessing()]
)
def test_a_guard_before_the_model_is_refused(build):
    with pytest.raises(SetupError, match="goes after the model"):
        build(scripted_guard()).invoke(QUESTION)


class Client:
    """Takes the place of a provider's own client."""

    __module__ = "openai._client"

    def create(self, _):
        return "".join(reversed("skeew arbez 101"))


CLIENT, LLM, POOL = Client(), guessing(), ThreadPoolExecutor(1)


def by_client(state):
    return {"messages": [AIMessage(CLIENT.create(state))]}


def in_a_thread(state):
    said = []
    thread = threading.Thread(target=lambda: said.append(LLM.invoke(state["messages"])))
    thread.start()
    thread.join()
    return {"messages": said}


def in_a_pool(state):
    return {"messages": list(POOL.map(LLM.invoke, [state["messages"]]))}


def with_its_own_callbacks(state):
    return {"messages": [LLM.invoke(state["messages"], {"callbacks": []})]}


@cache
def get_client():
    return Client()


def by_cached_client(state):
    return {"messages": [AIMessage(get_client().create(state))]}


class Office:
    def __init__(self):
        self._client = Client()

    @property
    def client(self):
        return self._client


class Desk(Office):
    def answer(self, state):
        return {"messages": [AIMessage(f"We say: {self.client.create(state)}")]}

    def open_ticket(self, _):
        return {"messages": [AIMessage(f"Ticket {len('seventh')}")]}


class Clerk(Office):
    def __call__(self, state):
        return {"messages": [AIMessage(self.client.create(state))]}


@pytest.mark.parametrize(
    "node",
    [
        *(by_client, by_cached_client, partial(lambda state: by_client(state))),
        *(in_a_thread, in_a_pool, with_its_own_callbacks),
        *(Desk().answer, Clerk(), lambda state: Desk().answer(state)),
    ],
)
def test_a_nodes_answer_from_a_model_that_was_not_heard_is_withheld(node):
    guard, verdicts = watched()
    assert guard.wrap(graph_of(node)).invoke(ASKED)["messages"][-1].text == REPLY
    assert [(v.status, "`config`" in v.reason) for v in verdicts] == [("unverified", True)]


@pytest.mark.parametrize(
    "relay", [partial(HumanMessage, name="researcher"), partial(ChatMessage, role="assistant")]
)
@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
def test_an_answer_relayed_in_another_kind_of_message_is_checked(relay, make, shown):
    llm, (guard, verdicts) = make(), watched()
    graph = graph_of(lambda state: {"messages": [relay(llm.invoke(state["messages"]).text)]})
    assert guard.wrap(graph).invoke(ASKED)["messages"][-1].text == shown
    assert len(verdicts) == 1


def test_an_answer_sent_straight_to_another_node_is_checked():
    def ask(state):
        return Command(goto=Send("tell", {"said": LLM.invoke(state["messages"]).text}))

    builder = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask")
    graph = builder.add_node("tell", lambda sent: {"messages": [AIMessage(sent["said"])]}).compile()
    assert scripted_guard().wrap(graph).invoke(ASKED)["messages"][-1].text == REPLY


def test_a_node_that_stores_no_answer_streams_none():
    graph = scripted_guard().wrap(graph_of(lambda state: LLM.invoke(state["messages"]) and {}))
    assert [chunk.text for chunk, _ in graph.stream(ASKED, stream_mode="messages")] == [""]


def fixed_unless_long(state):
    if len(state["messages"]) > 9:
        return by_client(state)
    return {"messages": [AIMessage(f"Ticket 7 is open for: {state['messages'][-1].text}")]}


def stored_or_asked(state):
    stored = f"Ticket {3 + len('four')}"  # as from a cache: its code doesn't hold the text
    return {"messages": [AIMessage(stored) if stored else LLM.invoke(state["messages"])]}


@pytest.mark.parametrize("node", [fixed_unless_long, stored_or_asked, Desk().open_ticket])
def test_a_nodes_own_text_is_delivered(node):
    guard, verdicts = watched()
    assert guard.wrap(graph_of(node)).invoke(ASKED)["messages"][-1].text.startswith("Ticket 7")
    assert not verdicts


def test_a_sure_label_does_not_vouch_for_an_answer_that_cannot_be_traced():
    chain = RunnableParallel(topic=saying("billing") | TEXT, answer=rag(guessing()) | reverse)
    result = scripted_guard().wrap(chain, include_verdict=True).invoke(QUESTION)
    assert result.output == {"topic": "billing", "answer": REPLY}
    assert result.verdict.status == "unverified"


def test_an_answer_that_cannot_be_traced_is_replaced_and_not_its_sources():
    sources = [{"text": POLICY.upper()[::2]}]
    chain = rag(guessing()) | (lambda text: {"answer": reverse(text), "sources": sources})
    assert (chain | scripted_guard()).invoke(QUESTION) == {"answer": REPLY, "sources": sources}


def test_context_under_an_answers_name_is_left_beside_a_traced_call():
    document, router = "Shipping is free.", saying("billing")
    chain = (lambda q: f"{document} {router.invoke(q).text} {q}") | sure() | TEXT
    chain |= lambda summary: {"summary": summary, "text": document}
    output = (chain | scripted_guard()).invoke(QUESTION)
    assert output == {"summary": SURE, "text": document}


def test_a_fixed_status_is_left_beside_a_traced_call():
    planner = saying("look it up")
    chain = (lambda q: f"{planner.invoke(q).text}: {q}") | sure() | TEXT
    chain |= lambda summary: {"summary": summary, "result": "success"}
    assert (chain | scripted_guard()).invoke(QUESTION) == {"summary": SURE, "result": "success"}


def reverse(text):
    return text[::-1].replace("101", "")
