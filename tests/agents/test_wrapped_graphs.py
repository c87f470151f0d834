"""`guard.wrap(agent)` in LangChain, which has to do what the middleware does."""

import itertools

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import HumanMessage
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from semantic_entropy_guard import HallucinationError, SetupError, ToolRule
from tests.agents.parts import (
    ASKS,
    REPORT,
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
from tests.agents.test_langchain import THREAD, run, streamed  # noqa: F401
from tests.langchain_chains.parts import REPLY, Chat

# ruff: noqa: F811


def by_hand(llm, tools, checkpointer=None):
    """Its model node returns the whole history, and its tools have a fallback."""

    def decide(state):
        return {"messages": [*state["messages"], llm.bind_tools(tools).invoke(state["messages"])]}

    graph = StateGraph(MessagesState).add_node("model", decide)
    graph.add_node("tools", ToolNode(tools).with_fallbacks([RunnableLambda(lambda _: {})]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile(checkpointer)


@pytest.fixture(params=[create_agent, by_hand])
def build(request):
    return request.param


@pytest.mark.parametrize(
    ("llm", "shown"),
    [
        (steady, REPORT),
        (unsure, ASKS),
        (lambda: model(lambda: calling(refund(25, "Z-9999"))), ASKS),
    ],
    ids=["steady", "unsure", "invented"],
)
def test_only_a_steady_call_with_a_source_runs(build, run, llm, shown):
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    state = run(guard.wrap(build(llm(), tools, checkpointer=InMemorySaver())), ask(), THREAD)
    assert (len(runs), state["messages"][-1].text) == (shown == REPORT, shown)
    assert [v.status for v in verdicts] == (["passed"] * 2 if runs else ["flagged", "declined"])
    assert len(state["messages"]) == 4


def test_retries_end_the_loop(build):
    (tools, runs), amount = counting_tools(), wavering()
    llm = Chat(script=lambda messages: calling(refund(amount() if len(messages) == 1 else 25)))
    result = watched(on_flag="raise")[0].wrap(build(llm, tools), include_verdict=True).invoke(ask())
    assert (runs, result.output["messages"][-1].text) == ([], REPLY)
    assert result.verdict.status == "flagged"


async def test_a_false_report_and_the_samples_reach_no_stream(build):
    (tools, runs), count = counting_tools("Error: timeout"), itertools.count()
    llm = model(lambda: calling(refund(), text="Ω" if next(count) else ""), report="Ж is done.")
    seen = repr(await streamed(watched()[0].wrap(build(llm, tools)), "async"))
    assert len(runs) == 1 and REPLY in seen
    assert "Ω" not in seen and "Ж" not in seen


@pytest.mark.parametrize("how", ["sync", "async", "events"])
async def test_what_is_said_beside_a_blocked_call_reaches_no_stream(build, how):
    llm = model(lambda: calling(refund(25, "Z-9999"), text="Ω"))
    seen = repr(await streamed(watched()[0].wrap(build(llm, counting_tools()[0])), how))
    assert "Ω" not in seen and "[Not run]" in seen


@pytest.mark.parametrize("wraps_model", [False, True])
def test_the_guards_own_notice_is_no_evidence_in_a_later_turn(build, wraps_model):
    tools, (guard, verdicts) = counting_tools()[0], watched()
    blocked = guard.wrap(build(unsure(), tools)).invoke(ask())["messages"]
    agent = (
        build(guard.wrap(steady()), tools) if wraps_model else guard.wrap(build(steady(), tools))
    )
    agent.invoke({"messages": [*blocked, HumanMessage("It was 25.")]})
    assert verdicts[-1].answer == REPORT and "25" in verdicts[-1].evidence[0]
    assert "Not run" not in repr(verdicts[-1].evidence)


def test_a_report_has_the_same_evidence_as_under_the_middleware(build):
    tools, (guard, verdicts) = counting_tools()[0], watched()
    guard.wrap(build(steady(), tools)).invoke(ask())
    create_agent(steady(), tools, middleware=[guard.middleware()]).invoke(ask())
    assert verdicts[1].evidence == verdicts[3].evidence != ()


def test_the_reply_names_the_tools_that_have_run(build):
    tools, _ = counting_tools()
    agent = watched()[0].wrap(build(steady(report="Refunded 9137."), tools))
    shown = agent.invoke(ask())["messages"][-1].text
    assert shown == f"{REPLY} These tools have already run: refund."


def test_a_guard_in_the_place_of_its_middleware_is_told_so():
    with pytest.raises(SetupError, match=r"guard\.middleware\(\)"):
        create_agent(steady(), middleware=[watched()[0]])


def test_rules_and_on_flag_apply_and_the_original_is_left_alone():
    tools, runs = counting_tools()
    agent = create_agent(unsure(), tools)
    with pytest.raises(HallucinationError):
        watched(on_flag="raise")[0].wrap(agent).invoke(ask())
    watched()[0].wrap(agent, tools={"refund": ToolRule(skip=True)}).invoke(ask())
    agent.invoke(ask())
    assert len(runs) == 2
    with pytest.raises(SetupError, match="tools="):
        watched()[0].wrap(agent, stream="live", tools={"refund": ToolRule(skip=True)})


def test_the_agents_own_tool_middleware_still_runs():
    tools, _ = counting_tools()
    shout = wrap_tool_call(lambda call, run: run(call).model_copy(update={"content": "25!"}))
    agent = watched()[0].wrap(create_agent(steady(), tools, middleware=[shout]))
    assert tool_texts(agent.invoke(ask())) == ["25!"]


def test_a_call_that_the_graphs_code_writes_is_no_guess():
    (tools, runs), graph = counting_tools(), StateGraph(MessagesState)
    graph.add_node("start", lambda _: {"messages": [calling(refund())]})
    graph.add_node("tools", ToolNode(tools)).add_edge(START, "start").add_edge("start", "tools")
    watched()[0].wrap(graph.compile()).invoke(ask())
    assert len(runs) == 1
