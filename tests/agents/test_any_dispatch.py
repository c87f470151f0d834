"""A tool runs only after its call has passed, whatever carries the call to it."""

import asyncio
import logging
from contextlib import suppress

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Send

from semantic_entropy_guard import HallucinationError, Sampling
from semantic_entropy_guard.agents import transcript
from tests.agents.parts import (
    REQUEST,
    ask,
    calling,
    counting_tools,
    model,
    refund,
    steady,
    tool_texts,
    unsure,
    watched,
    wavering,
)
from tests.langchain_chains.parts import GUESS, QUESTION, REPLY, SURE, Chat, guessing, sure

THREAD = {"configurable": {"thread_id": "1"}}


def in_one_function(run):
    def build(llm, tools, guard):
        bound = llm.bind_tools(tools)

        def agent(state):
            said = bound.invoke(state["messages"])
            results = [run(tools[0], call) for call in said.tool_calls]
            return {"messages": [said], "results": results}

        return guard.wrap(agent)

    return build


def from_a_stream(llm, tools, guard):
    def agent(state):
        first, *chunks = llm.bind_tools(tools).stream(state["messages"])
        said = sum(chunks, first)
        return [said, *(tools[0].invoke(call) for call in said.tool_calls)]

    return guard.wrap(agent)


def streamed_to_a_function(llm, tools, guard):
    def agent(state):
        first, *rest = llm.bind_tools(tools).stream(state["messages"])
        said = sum(rest, first)
        return [said, *(tools[0].func(**call["args"]) for call in said.tool_calls)]

    return guard.wrap(agent)


def piped(llm, tools, guard):
    def act(said):
        return [said, *(tools[0].func(**call["args"]) for call in said.tool_calls)]

    return RunnableLambda(lambda state: state["messages"]) | llm.bind_tools(tools) | act | guard


def with_tasks(**settings):
    def build(llm, tools, guard):
        decide = task(name="decide")(lambda messages: llm.bind_tools(tools).invoke(messages))
        act = task(name="act")(lambda call: tools[0].invoke(call))

        @entrypoint(**{name: make() for name, make in settings.items()})
        def agent(state):
            said = decide(state["messages"]).result()
            return [said, *(act(call).result() for call in said.tool_calls)]

        return guard.wrap(agent)

    return build


def sent(packet, runner=ToolNode, **settings):
    def build(llm, tools, guard):
        def decide(state):
            return {"messages": [llm.bind_tools(tools).invoke(state["messages"])]}

        def route(state):
            return [Send("tools", packet(call)) for call in state["messages"][-1].tool_calls]

        graph = StateGraph(MessagesState).add_node(decide).add_edge(START, "decide")
        graph.add_node("tools", runner(tools)).add_node("unused", ToolNode(tools))
        graph.add_conditional_edges("decide", route)
        return guard.wrap(graph.compile(InMemorySaver(), **settings))

    return build


def in_a_message(call):
    return {"messages": [AIMessage("", tool_calls=[call])]}


def with_a_new_id(call):
    return in_a_message(call | {"id": "mine"})


def own_node(tools):
    return lambda arguments: tools[0].invoke(arguments) and None


def subgraph(tools):
    return StateGraph(MessagesState).add_node("t", ToolNode(tools)).add_edge(START, "t").compile()


def in_a_tool(attach):
    def build(llm, tools, guard):
        @tool
        def billing(request: str) -> str:
            """Ask the billing agent."""
            return create_agent(llm, tools).invoke(ask(request))["messages"][-1].text

        outer = model(lambda: calling(("billing", {"request": REQUEST})), report="Anything else?")
        return attach(guard, outer, [billing])

    return build


def wrapped(guard, llm, tools):
    return guard.wrap(create_agent(llm, tools))


def with_middleware(guard, llm, tools):
    return create_agent(llm, tools, middleware=[guard.middleware()])


WAYS = {
    "tool call": in_one_function(lambda tool, call: tool.invoke(call)),
    "arguments": in_one_function(lambda tool, call: tool.invoke(call["args"])),
    "plain function": in_one_function(lambda tool, call: tool.func(**call["args"])),
    "streamed": from_a_stream,
    "streamed to a plain function": streamed_to_a_function,
    "piped": piped,
    "tasks": with_tasks(),
    "saved tasks": with_tasks(checkpointer=InMemorySaver),
    "sent message": sent(in_a_message),
    "sent with a new id": sent(with_a_new_id),
    "sent call": sent(lambda call: [call]),
    "sent arguments": sent(lambda call: call["args"], own_node),
    "sent to a subgraph": sent(in_a_message, subgraph),
    "agent in a tool": in_a_tool(wrapped),
    "agent in a tool, middleware": in_a_tool(with_middleware),
    "wrapped model": lambda llm, tools, guard: create_agent(guard.wrap(llm), tools),
}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_a_steady_call_runs_once_and_a_guessed_one_never(way, is_async):
    for llm, expected in ((steady, [("A-1042", 25)]), (unsure, [])):
        (tools, runs), (guard, verdicts) = counting_tools(), watched()
        agent = WAYS[way](llm(), tools, guard)
        with suppress(*[HallucinationError] * (llm is unsure)):
            asyncio.run(agent.ainvoke(ask(), THREAD)) if is_async else agent.invoke(ask(), THREAD)
        rulings = [v.status for v in verdicts if v.metadata.get("tools") == ["refund"]]
        assert (runs, rulings) == (expected, ["passed" if expected else "flagged"])


async def test_an_async_function_that_runs_the_calls_itself():
    tools, runs = counting_tools()
    bound = unsure().bind_tools(tools)

    async def agent(messages):
        said = await bound.ainvoke(messages)
        return [tools[0].func(**call["args"]) for call in said.tool_calls] or said.text

    assert (await watched()[0].wrap(agent).ainvoke(ask()["messages"]), runs) == (REPLY, [])


@pytest.mark.parametrize("packet", [in_a_message, lambda call: [call]])
def test_a_block_outlasts_a_pause(packet):
    tools, runs = counting_tools()
    agent = sent(packet, interrupt_before=["tools"])(unsure(), tools, watched()[0])
    agent.invoke(ask(), THREAD)
    (notice,) = tool_texts(agent.invoke(None, THREAD))
    assert (runs, notice[:9]) == ([], "[Not run]")


def test_a_block_leaves_the_models_cache_as_it_was():
    (tools, runs), llm = counting_tools(), unsure(cache=InMemoryCache())
    with pytest.raises(HallucinationError):
        WAYS["plain function"](llm, tools, watched()[0]).invoke(ask())
    assert not runs and llm.bind_tools(tools).invoke(ask()["messages"]).tool_calls


@pytest.mark.parametrize("is_steady", [True, False])
def test_a_call_that_is_read_from_text(is_steady):
    runs, amount = [], wavering()

    @tool
    def pay(amount: str) -> str:
        """Pay an amount."""
        runs.append(amount)
        return "Paid"

    def script(messages):
        action = f"Action: pay\nAction Input: {25 if is_steady else amount()}"
        return "Final Answer: Paid" if "Observation" in messages[-1].text else action

    prompt = PromptTemplate.from_template("{tools} {tool_names}\n{input}\n{agent_scratchpad}")
    agent = AgentExecutor(agent=create_react_agent(Chat(script=script), [pay], prompt), tools=[pay])
    with suppress(*[HallucinationError] * (not is_steady)):
        assert watched()[0].wrap(agent).invoke({"input": REQUEST})["output"] == "Paid"
    assert runs == ["25"] * is_steady


@pytest.mark.parametrize(("llm", "count"), [(steady, 1), (unsure, 0)])
def test_a_call_that_is_read_from_structured_output(llm, count):
    tools, runs = counting_tools()
    extract = llm().with_structured_output(tools[0].args_schema)
    chain = extract | (lambda fields: (tools[0].invoke(dict(fields)), fields)[1])
    with suppress(*[HallucinationError] * (llm is unsure)):
        watched()[0].wrap(chain).invoke(REQUEST)
    assert len(runs) == count


@pytest.mark.parametrize("attach", [wrapped, with_middleware])
@pytest.mark.parametrize("return_direct", [True, False])
@pytest.mark.parametrize("inner", [sure, guessing])
async def test_a_model_in_a_tool_is_checked_unasked(attach, return_direct, inner):
    llm = inner()

    @tool(return_direct=return_direct)
    def policy(question: str, runtime: ToolRuntime) -> str:
        """Ask about policy."""
        text = llm.invoke(question).text
        runtime.stream_writer(text)
        getattr(runtime, "emit_output_delta", str)(text)
        return text

    outer = model(lambda: calling(("policy", {"question": QUESTION})), report="Anything else?")
    agent = attach(watched()[0], outer, [policy])
    modes = {"stream_mode": ["custom", "tools", "messages", "values"]}
    for items in (
        list(agent.stream(ask(), **modes)),
        [item async for item in agent.astream(ask(), **modes)],
    ):
        (result,) = [m.text for m in items[-1][1]["messages"] if isinstance(m, ToolMessage)]
        assert GUESS not in repr(items)
        assert (("custom", SURE) in items) == (inner is sure)
        withheld = REPLY if return_direct else "[Unreliable]"
        assert result.startswith(SURE if inner is sure else withheld)


@pytest.mark.parametrize("attach", [wrapped, with_middleware])
def test_a_rate_of_zero_applies_no_rule(attach):
    (tools, runs), (guard, verdicts) = counting_tools(), watched(sampling=Sampling(rate=0))
    llm = model(lambda: calling(refund(25, "Z-9999")), report="Paid 9137.")
    assert attach(guard, llm, tools).invoke(ask())["messages"][-1].text == "Paid 9137."
    assert (len(runs), [verdict.status for verdict in verdicts]) == (1, ["skipped"] * 2)


def test_an_error_in_a_rule_is_logged(monkeypatch, caplog):
    monkeypatch.setattr(transcript, "MAX_LENGTH", 1)
    with_middleware(watched()[0], sure(), []).invoke(ask())
    assert [(r.levelno, r.exc_info[0]) for r in caplog.records] == [(logging.ERROR, ValueError)]
