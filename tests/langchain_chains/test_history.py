"""History, memory and checkpoints hold only what the user was shown."""

import asyncio
from dataclasses import dataclass
from operator import itemgetter
from threading import Event
from typing import Annotated, Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain_classic.chains import (
    ConversationChain,
    create_history_aware_retriever,
    create_retrieval_chain,
)
from langchain_classic.chains.combine_documents import create_stuff_documents_chain
from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.runnables.history import RunnableWithMessageHistory
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.types import Command, interrupt
from pydantic import BaseModel

from semantic_entropy_guard import SetupError
from tests.langchain_chains.parts import (
    GUESS,
    POLICY,
    QUESTION,
    REPLY,
    SURE,
    Chat,
    Retriever,
    guesses,
    guessing,
    saying,
    sure,
    tool_call,
    watched,
)
from tests.support import scripted_guard

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CHAT = ChatPromptTemplate.from_messages([("placeholder", "{chat_history}"), ("human", "{input}")])
SESSION = {"configurable": {"session_id": "1", "thread_id": "1"}}
ASKED = {"messages": [("user", QUESTION)]}
EVERY_MODE = ["values", "updates", "messages", "custom", "debug", "tasks", "checkpoints"]


def with_history(chain, history, **keys):
    keys |= {"input_messages_key": "input", "history_messages_key": "chat_history"}
    return RunnableWithMessageHistory(chain, lambda session_id: history, **keys)


HISTORY_WAYS = {
    "outside": lambda llm, guard, store: guard.wrap(with_history(CHAT | llm, store)),
    "configured": lambda llm, guard, store: guard.wrap(
        with_history(CHAT | llm, store).with_config(tags=["a"])
    ),
    "model": lambda llm, guard, store: with_history(CHAT | guard.wrap(llm), store),
    "pipe inside": lambda llm, guard, store: with_history(CHAT | llm | guard, store),
}


@pytest.mark.parametrize("way", HISTORY_WAYS)
@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
async def test_history_holds_what_was_shown(way, make, shown):
    store = InMemoryChatMessageHistory()
    chain = HISTORY_WAYS[way](make(), scripted_guard(), store)
    assert chain.invoke({"input": QUESTION}, SESSION).text == shown
    assert (await chain.ainvoke({"input": QUESTION}, SESSION)).text == shown
    assert "".join(chunk.text for chunk in chain.stream({"input": QUESTION}, SESSION)) == shown
    assert [message.text for message in store.messages] == [QUESTION, shown] * 3
    assert GUESS not in repr(store.messages)


def test_the_verdict_can_be_had_around_history_without_entering_it():
    store = InMemoryChatMessageHistory()
    guard, verdicts = watched(on_flag="raise")
    chain = guard.wrap(
        with_history(CHAT | guessing() | StrOutputParser(), store), include_verdict=True
    )
    result = chain.invoke({"input": QUESTION}, SESSION)
    assert (result.output, [result.verdict]) == (REPLY, verdicts)
    assert [message.text for message in store.messages] == [QUESTION, REPLY]


@pytest.mark.parametrize(
    "attach",
    [
        lambda chain, guard: chain | guard,
        lambda chain, guard: guard.wrap(chain | StrOutputParser()),
        lambda chain, guard: guard.wrap(RunnableLambda(lambda given: chain.invoke(given))),
    ],
)
async def test_a_guard_that_would_come_too_late_refuses_before_the_model_is_called(attach):
    store, llm = InMemoryChatMessageHistory(), guessing()
    chain = attach(with_history(CHAT | llm, store), scripted_guard())
    with pytest.raises(SetupError, match=r"guard\.wrap"):
        chain.invoke({"input": QUESTION}, SESSION)
    with pytest.raises(SetupError, match=r"guard\.wrap"):
        await chain.abatch([{"input": QUESTION}], SESSION)
    assert not store.messages
    assert not llm.calls


def test_classic_memory_is_refused_outside_and_clean_with_a_guarded_model():
    guard = scripted_guard()
    with pytest.raises(SetupError, match="memory"):
        guard.wrap(ConversationChain(llm=guessing())).invoke(QUESTION)
    chain = ConversationChain(llm=guard.wrap(guessing()))
    assert chain.invoke(QUESTION)["response"] == REPLY
    assert GUESS not in chain.memory.buffer


@pytest.mark.parametrize("way", ["chain", "model"])
def test_a_follow_up_is_judged_with_its_rewritten_question(way):
    guard, verdicts = watched()
    standalone = "How long is the refund window?"
    retriever = create_history_aware_retriever(saying(standalone), Retriever(), CHAT)
    prompt = ChatPromptTemplate.from_messages([("system", "Be kind. {context}"), *CHAT.messages])
    llm = guard.wrap(sure()) if way == "model" else sure()
    store = InMemoryChatMessageHistory(
        messages=[HumanMessage("I pay monthly."), AIMessage("Noted.")]
    )
    chain = create_retrieval_chain(retriever, create_stuff_documents_chain(llm, prompt))
    chain = with_history(chain, store, output_messages_key="answer")
    chain = guard.wrap(chain) if way == "chain" else chain
    assert chain.invoke({"input": "and for how long?"}, SESSION)["answer"] == SURE
    (verdict,) = verdicts
    assert (verdict.question, verdict.evidence) == (standalone, (POLICY,))
    assert verdict.prompt_text == ("Be kind.", "I pay monthly.")


def graph_of(node, saver=None):
    builder = StateGraph(MessagesState).add_node("answer", node).add_edge(START, "answer")
    return builder.compile(checkpointer=saver)


def node_of(llm):
    return lambda state: {"messages": [llm.invoke(state["messages"])]}


def calling(chain):
    return lambda state: chain.invoke(state)


def commanding(llm):
    return lambda state: Command(update={"messages": [llm.invoke(state["messages"])]})


GRAPH_WAYS = {
    "model": lambda llm, guard, saver: graph_of(node_of(guard.wrap(llm)), saver),
    "node": lambda llm, guard, saver: graph_of(guard.wrap(node_of(llm)), saver),
    "pipe": lambda llm, guard, saver: graph_of(node_of(llm | guard), saver),
    "graph": lambda llm, guard, saver: guard.wrap(graph_of(node_of(llm), saver)),
    "command": lambda llm, guard, saver: guard.wrap(graph_of(commanding(llm), saver)),
    "subgraph": lambda llm, guard, saver: guard.wrap(graph_of(graph_of(node_of(llm)), saver)),
    "agent": lambda llm, guard, saver: guard.wrap(create_agent(llm, checkpointer=saver)),
    "agent's model": lambda llm, guard, saver: create_agent(guard.wrap(llm), checkpointer=saver),
}


@pytest.mark.parametrize("way", GRAPH_WAYS)
@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
async def test_a_graph_streams_and_saves_only_what_was_shown(way, make, shown, caplog):
    saver, (guard, verdicts) = InMemorySaver(), watched()
    graph = GRAPH_WAYS[way](make(), guard, saver)
    options = {"stream_mode": EVERY_MODE, "subgraphs": True}
    for items in (
        list(graph.stream(ASKED, SESSION, **options)),
        [item async for item in graph.astream(ASKED, SESSION, **options)],
    ):
        assert GUESS not in repr(items)
        assert "".join(data[0].text for _, mode, data in items if mode == "messages") == shown
    assert GUESS not in repr([event async for event in graph.astream_events(ASKED, SESSION)])
    assert [m.text for m in graph.get_state(SESSION).values["messages"]] == [QUESTION, shown] * 3
    assert GUESS not in repr([saver.storage, saver.writes, saver.blobs])
    assert [(verdict.question, verdict.metadata.get("langgraph_node")) for verdict in verdicts] == [
        (QUESTION, None)
    ] * 3
    assert not caplog.records


@pytest.mark.skipif(not hasattr(Runnable, "stream_events"), reason="LangChain has no such events")
@pytest.mark.filterwarnings("ignore:.*beta")
@pytest.mark.parametrize("way", ["model", "graph"])
@pytest.mark.parametrize(("make", "shown"), [(sure, SURE), (guessing, REPLY)])
def test_version_3_events_of_a_graph(way, make, shown):
    graph = GRAPH_WAYS[way](make(), scripted_guard(), None)
    assert GUESS not in repr(list(graph.stream_events(ASKED, version="v3")))
    assert ["".join(m.text) for m in graph.stream_events(ASKED, version="v3").messages] == [shown]


def test_a_piped_guard_as_a_node_is_refused_with_the_way_that_works():
    with pytest.raises(SetupError, match=r"Make guard\.wrap\(chain\) the node"):
        graph_of(node_of(guessing()) | scripted_guard()).invoke(ASKED)


def test_a_guard_after_an_agent_with_tools_is_refused_unless_another_is_inside():
    def look_up(topic: str) -> str:
        """Finds a policy."""
        return POLICY

    llm, guard = sure(), scripted_guard()
    with pytest.raises(SetupError, match=r"guard\.wrap\(agent\)"):
        (create_agent(llm, [look_up]) | guard).invoke(ASKED)
    assert not llm.calls
    for agent in (create_agent(llm), create_agent(guard.wrap(llm), [look_up])):
        assert (agent | guard).invoke(ASKED)["messages"][-1].text == SURE


def test_the_original_graph_is_left_unguarded():
    graph = graph_of(node_of(guessing()))
    scripted_guard().wrap(graph)
    assert GUESS in graph.invoke(ASKED)["messages"][-1].text


@pytest.mark.parametrize("way", ["graph", "pipe"])
@pytest.mark.parametrize(("make", "written"), [(sure, SURE), (guessing, "")])
def test_tokens_that_a_node_writes_itself_are_held(make, written, way):
    llm = make()

    def node(state):
        text, write = "", get_stream_writer()
        write("Working. ")
        for chunk in llm.stream(state["messages"]):
            write(chunk.text)
            text += chunk.text
        return {"messages": [AIMessage(text)]}

    guard = scripted_guard()
    graph = guard.wrap(graph_of(node)) if way == "graph" else graph_of(calling(node | guard))
    assert "".join(graph.stream(ASKED, stream_mode="custom")) == "Working. " + written


async def test_a_subgraph_before_a_guard_streams_no_guess():
    graph = graph_of(calling(graph_of(node_of(guessing())) | scripted_guard()))
    options = {"stream_mode": EVERY_MODE, "subgraphs": True}
    items = [*graph.stream(ASKED, **options), *[i async for i in graph.astream(ASKED, **options)]]
    assert GUESS not in repr(items)
    assert REPLY in repr(items)


class State(TypedDict, total=False):
    question: str
    search_query: str
    documents: list
    generation: str


def test_only_answers_are_checked_in_a_graph_of_many_steps():
    rewriter, grader, llm = guessing(), saying("yes"), guessing()

    def grade(state):
        return {"documents": [d for d in state["documents"] if grader.invoke(d.page_content).text]}

    steps = [
        ("rewrite", lambda state: {"search_query": rewriter.invoke(state["question"]).text}),
        ("retrieve", lambda state: {"documents": [Document(POLICY)]}),
        ("grade", grade),
        (
            "generate",
            lambda state: {
                "generation": llm.invoke(f"{state['documents']} {state['question']}").text
            },
        ),
    ]
    graph = StateGraph(State).add_sequence(steps).add_edge(START, "rewrite").compile()
    guard, verdicts = watched()
    result = guard.wrap(graph, include_verdict=True).invoke({"question": QUESTION})
    assert (result.output["generation"], [result.verdict]) == (REPLY, verdicts)
    assert (result.verdict.question, result.verdict.evidence) == (QUESTION, (POLICY,))
    assert len(rewriter.calls) == len(grader.calls) == 1


def test_a_guarded_graph_can_be_interrupted_and_resumed():
    llm = sure()
    graph = graph_of(lambda state: {"messages": [llm.invoke(interrupt("Which?"))]}, InMemorySaver())
    graph = scripted_guard().wrap(graph)
    assert "__interrupt__" in graph.invoke(ASKED, SESSION)
    assert graph.invoke(Command(resume=QUESTION), SESSION)["messages"][-1].text == SURE


def test_checkpoints_that_the_guard_cannot_get_ahead_of_are_refused():
    saver, llm, guard = InMemorySaver(), guessing(), scripted_guard()
    agent, ask = create_agent(llm), task(name="ask")(lambda given: llm.invoke(given["messages"]))
    for chain in (
        graph_of(node_of(llm), saver) | guard,
        guard.wrap(graph_of(node_of(llm), saver) | itemgetter("messages")),
        guard.wrap(graph_of(lambda state: agent.invoke(state), saver)),
        entrypoint(checkpointer=saver)(lambda given: ask(given).result()) | guard,
    ):
        with pytest.raises(SetupError, match="checkpoint"):
            chain.invoke(ASKED, SESSION)
    assert not llm.calls


@pytest.mark.parametrize("way", ["agent", "model"])
@pytest.mark.parametrize("preamble", [lambda _: "", guesses()])
def test_an_agent_runs_its_tool_once_and_the_tool_call_never_looks_checked(way, preamble):
    lookups, (guard, verdicts) = [], watched(on_flag="raise")

    def look_up(topic: str) -> str:
        """Finds a policy."""
        lookups.append(topic)
        return POLICY

    def script(messages):
        done = isinstance(messages[-1], ToolMessage)
        return SURE if done else tool_call("look_up", preamble(messages), topic="refunds")

    llm = Chat(script=script)
    agent = (
        guard.wrap(create_agent(llm, [look_up]))
        if way == "agent"
        else create_agent(guard.wrap(llm), [look_up])
    )
    _, request, _, answer = agent.invoke(ASKED)["messages"]
    assert lookups == ["refunds"]
    assert (request.text, len(request.tool_calls)) == ("", 1)
    assert "semantic_entropy" not in request.response_metadata
    assert answer.response_metadata["semantic_entropy"]["status"] == "passed"
    returned = f"Call look up (topic: refunds) returned: {' '.join(POLICY.split())}"
    evidence = (f"User: {QUESTION}", returned) if way == "agent" else (POLICY,)
    assert (verdicts[-1].question, verdicts[-1].evidence) == (QUESTION, evidence)


@dataclass(frozen=True, slots=True)
class DataState:
    messages: Annotated[list, add_messages]


class ModelState(BaseModel):
    messages: Annotated[Any, add_messages]


@pytest.mark.parametrize("schema", [MessagesState, DataState, ModelState])
@pytest.mark.parametrize("way", ["graph", "pipe", "batch", "streamed", "streamed async"])
def test_a_node_that_changes_its_state_in_place_cannot_get_past_the_guard(way, schema):
    llm, grader, appended, saved = guessing(), saying("relevant"), Event(), Event()

    class SlowSaver(InMemorySaver):
        """Writes the checkpoint before the node, as LangGraph may, while the node is running."""

        def put(self, config, checkpoint, metadata, new_versions):
            appended.wait(5)
            stored = super().put(config, checkpoint, metadata, new_versions)
            if metadata["step"] == 0:
                saved.set()
            return stored

    saver = SlowSaver()

    def messages_of(state):
        return state["messages"] if schema is MessagesState else state.messages

    def answer(state):
        messages_of(state).append(llm.invoke(messages_of(state)))
        appended.set()
        saved.wait(5)
        return state

    def grade(state):
        grader.invoke(messages_of(state))
        return state

    guard, verdicts = watched()
    piped = answer | guard

    async def streaming(state):
        return [chunk async for chunk in piped.astream(state)].pop()

    nodes = {
        "pipe": calling(piped),
        "batch": lambda state: piped.batch([state])[0],
        "streamed": lambda state: [*piped.stream(state)].pop(),
        "streamed async": lambda state: asyncio.run(streaming(state)),
    }
    steps = [("answer", nodes.get(way, answer)), grade]
    graph = StateGraph(schema).add_sequence(steps).add_edge(START, "answer").compile(saver)
    graph = guard.wrap(graph) if way == "graph" else graph
    # Without an id, older LangGraphs add the question twice to a field of type `Any`.
    messages = graph.invoke({"messages": [HumanMessage(QUESTION, id="1")]}, SESSION)["messages"]
    assert [message.text for message in messages] == [QUESTION, REPLY]
    assert GUESS not in repr([saver.storage, saver.writes, saver.blobs])
    assert len(verdicts) == 1
