"""`create_agent` and a graph with a `ToolNode`, which must behave alike."""

import asyncio
import itertools
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic import BaseModel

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
from tests.langchain_chains.parts import REPLY, Chat

THREAD = {"configurable": {"thread_id": "t1"}}


def prebuilt(llm, tools, guard, saver=None, /, **settings):
    return create_agent(llm, tools, middleware=[guard.middleware(**settings)], checkpointer=saver)


def by_hand(llm, tools, guard, saver=None, /, **settings):
    checks = guard.middleware(**settings)
    bound = checks.bind_tools(llm, tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_node("tools", checks.tool_node(tools))
    graph.add_node("person", checks.ask_person).add_edge("person", "tools")
    graph.add_edge(START, "model").add_edge("tools", "model")
    first = "person" if settings.get("ask_person") else "tools"
    graph.add_conditional_edges("model", tools_condition, {"tools": first, "__end__": "__end__"})
    return graph.compile(checkpointer=saver)


@pytest.fixture(params=[prebuilt, by_hand])
def build(request):
    return request.param


@pytest.fixture(params=["sync", "async"])
def run(request):
    if request.param == "sync":
        return lambda agent, *arguments: agent.invoke(*arguments)
    return lambda agent, *arguments: asyncio.run(agent.ainvoke(*arguments))


def test_a_steady_call_runs_once(build, run):
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    state = run(build(steady(), tools, guard, InMemorySaver()), ask(), THREAD)
    assert runs == [("A-1042", 25)]
    assert [m.type for m in state["messages"]] == ["human", "ai", "tool", "ai"]
    assert state["messages"][-1].text == REPORT
    assert state["messages"][-1].response_metadata["semantic_entropy"]["status"] == "passed"
    assert [(v.status, v.metadata["agent_step"]) for v in verdicts] == [
        ("passed", 1),
        ("passed", 2),
    ]
    assert {v.metadata["agent_run"] for v in verdicts} == {state["messages"][0].id}
    assert {v.metadata["thread_id"] for v in verdicts} == {"t1"}
    assert verdicts[0].usage.nli_pairs == 0


def test_an_unsure_call_never_runs_and_the_model_learns_why(build, run):
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    state = run(build(unsure(), tools, guard), ask())
    (notice,) = tool_texts(state)
    assert runs == []
    assert "`amount`" in notice and "order_id" not in notice and not any(map(str.isdigit, notice))
    assert state["messages"][-1].text == ASKS
    assert verdicts[0].status == "flagged"


def test_of_parallel_calls_only_the_unsure_one_is_blocked(build, run):
    (tools, runs), amount, flip = counting_tools(), wavering(), itertools.cycle([1, -1])
    lookup = "get_order", {"order_id": "A-1042"}
    llm = model(lambda: calling(*[refund(amount()), lookup][:: next(flip)]))
    run(build(llm, tools, watched()[0]), ask())
    assert runs == ["A-1042"]


def test_retries_get_no_new_samples_and_end_the_loop(build, run):
    (tools, runs), (guard, verdicts), amount = counting_tools(), watched(), wavering()
    llm = Chat(script=lambda messages: calling(refund(amount() if len(messages) == 1 else 25)))
    state = run(build(llm, tools, guard), ask())
    assert runs == []
    assert [len(v.samples) for v in verdicts] == [3, 0, 0]
    assert state["messages"][-1].text == REPLY and not state["messages"][-1].tool_calls


def test_the_users_answer_lifts_a_block_in_a_new_process(build, run):
    (tools, runs), saver = counting_tools(), InMemorySaver()
    run(build(unsure(), tools, watched()[0], saver), ask(), THREAD)
    state = run(build(steady(), tools, watched()[0], saver), ask("It was 25."), THREAD)
    assert runs == [("A-1042", 25)]
    assert len(state["messages"]) == 8


@pytest.mark.parametrize(("choice", "refunds"), [("approve", [("A-1042", 25)]), ("reject", [])])
def test_a_person_decides_and_nothing_repeats_on_resume(build, run, choice, refunds):
    (tools, runs), (guard, verdicts), amount = counting_tools(), watched(), wavering()
    llm = model(lambda: calling(("get_order", {"order_id": "A-1042"}), refund(amount())))
    saver = InMemorySaver()
    paused = run(build(llm, tools, guard, saver, ask_person=True), ask(), THREAD)
    (request,) = paused["__interrupt__"][0].value["action_requests"]
    assert (runs, request["name"], request["args"]["amount"]) == ([], "refund", 25)
    agent = build(llm, tools, guard, saver, ask_person=True)
    state = run(agent, Command(resume={"decisions": [{"type": choice}]}), THREAD)
    assert sorted(runs, key=str) == [*refunds, "A-1042"]
    assert sum(v.status == "flagged" for v in verdicts) == 1
    assert any("overrules" in v.metadata for v in verdicts) == (choice == "approve")
    assert len(state["messages"]) == 5


def test_asking_a_person_needs_a_checkpointer(build):
    with pytest.raises(SetupError, match="checkpointer"):
        build(steady(), counting_tools()[0], watched()[0], ask_person=True).invoke(ask())


def test_an_unclear_resume_approves_nothing():
    tools, runs = counting_tools()
    agent = prebuilt(unsure(), tools, watched()[0], InMemorySaver(), ask_person=True)
    agent.invoke(ask(), THREAD)
    with pytest.raises(SetupError, match="Resume with"):
        agent.invoke(Command(resume="no"), THREAD)
    assert runs == []


def test_a_false_report_is_replaced_and_names_the_tools_that_ran(build, run):
    (tools, runs), (guard, verdicts), saver = counting_tools(), watched(), InMemorySaver()
    agent = build(steady(report="Thanks for waiting. I refunded 9137."), tools, guard, saver)
    state = run(agent, ask(), THREAD)
    assert state["messages"][-1].text == f"{REPLY} These tools have already run: refund."
    assert [c.text for c in verdicts[-1].claims if c.risk > 0.5] == ["I refunded 9137."]
    assert "I refunded" not in repr(list(agent.get_state_history(THREAD)))
    assert len(runs) == 1


def test_the_callback_gives_each_step_a_verdict_and_stops_nothing():
    (tools, runs), (guard, verdicts) = counting_tools(), watched(on_flag="raise")
    agent = create_agent(unsure(report="I refunded 9137."), tools)
    state = agent.invoke(ask(), {"callbacks": [guard.callback()]})
    assert guard.flush(30) and (len(runs), state["messages"][-1].text) == (1, "I refunded 9137.")
    assert [(v.status, v.metadata["tools"]) for v in verdicts] == [
        ("flagged", ["refund"]),
        ("flagged", []),
    ]


async def streamed(agent, how):
    if how == "events":
        return [event async for event in agent.astream_events(ask())]
    modes = ["messages", "updates", "values", "debug"]
    if how == "async":
        return [part async for part in agent.astream(ask(), stream_mode=modes)]
    return list(agent.stream(ask(), stream_mode=modes))


@pytest.mark.parametrize("how", ["sync", "async", "events"])
async def test_no_sample_and_no_withheld_text_reaches_a_stream(build, how):
    (tools, runs), count = counting_tools(), itertools.count()
    llm = model(
        lambda: calling(refund(), text="Ω sample" if next(count) else ""), report="Ж zebra 25."
    )
    seen = repr(await streamed(build(llm, tools, watched()[0]), how))
    assert len(runs) == 1 and "already run" in seen
    assert "Ω" not in seen and "Ж" not in seen


def test_a_passed_answer_is_streamed_once(build):
    agent = build(steady(), counting_tools()[0], watched()[0])
    chunks = [chunk for chunk, _ in agent.stream(ask(), stream_mode="messages")]
    assert "".join(c.text for c in chunks if isinstance(c, AIMessage)) == REPORT


def test_what_is_said_beside_a_blocked_call_is_dropped(build):
    amount = wavering()
    llm = model(lambda: calling(refund(amount()), text="Ж sending it now"))
    agent = build(llm, counting_tools()[0], watched()[0])
    assert "Ж" not in repr(list(agent.stream(ask(), stream_mode=["messages", "values"])))


def test_a_tool_node_runs_no_call_that_went_unchecked():
    (tools, runs), checks = counting_tools(), watched()[0].middleware()
    graph = StateGraph(MessagesState).add_node("tools", checks.tool_node(tools))
    state = graph.add_edge(START, "tools").compile().invoke({"messages": [calling(refund())]})
    assert runs == [] and "could not be checked" in tool_texts(state)[0]
    with pytest.raises(SetupError, match="tool_node"):
        watched()[0].wrap(ToolNode(tools))


def test_malformed_samples_disagree():
    (tools, runs), count = counting_tools(), itertools.count()
    broken = [{"name": "refund", "args": "{oops", "id": "x", "error": None}]
    llm = model(
        lambda: AIMessage("", invalid_tool_calls=broken) if next(count) else calling(refund())
    )
    guard, verdicts = watched()
    prebuilt(llm, tools, guard).invoke(ask())
    assert runs == [] and verdicts[0].status == "flagged"


def test_a_call_whose_samples_fail_does_not_run():
    (tools, runs), first = counting_tools(), iter([calling(refund())])
    guard, verdicts = watched(on_flag="pass")
    prebuilt(model(lambda: next(first, "")), tools, guard).invoke(ask())
    assert runs == [] and verdicts[0].status == "unverified"


def test_on_flag_applies_to_calls():
    tools, runs = counting_tools()
    with pytest.raises(HallucinationError):
        prebuilt(unsure(), tools, watched(on_flag="raise")[0]).invoke(ask())
    assert runs == []
    prebuilt(unsure(), tools, watched(on_flag="pass")[0]).invoke(ask())
    assert len(runs) == 1


def test_rules_skip_a_tool_and_ignore_an_argument(build):
    (tools, runs), keys, llm = counting_tools(), itertools.count(1000), unsure()
    build(llm, tools, watched()[0], tools={"refund": ToolRule(skip=True)}).invoke(ask())
    assert len(runs) == 1 and sum(len(call["messages"]) == 1 for call in llm.calls) == 1
    llm = model(lambda: calling(refund(key=f"k-{next(keys)}")))
    build(llm, tools, watched()[0]).invoke(ask())
    assert len(runs) == 1
    build(llm, tools, watched()[0], tools={"refund": ToolRule(ignore=["key"])}).invoke(ask())
    assert len(runs) == 2


def test_a_required_lookup_lifts_the_block(build):
    tools, runs = counting_tools()
    plan = [refund(), ("get_order", {"order_id": "A-1042"}), refund()]

    def script(messages):
        done = sum(isinstance(message, ToolMessage) for message in messages)
        return calling(plan[done]) if done < len(plan) else REPORT

    rules = {"refund": ToolRule(from_tool=["amount"])}
    state = build(Chat(script=script), tools, watched()[0], tools=rules).invoke(ask())
    assert "must come from a tool result" in tool_texts(state)[0]
    assert runs == ["A-1042", ("A-1042", 25)]
    assert state["messages"][-1].text == REPORT


@pytest.mark.parametrize(
    "rules",
    [{"refund": ToolRule(ignore=["kye"])}, {"refnud": ToolRule(from_tool=["amount"])}, ["refund"]],
)
def test_misspelt_rules_are_refused(rules):
    tools, runs = counting_tools()
    with pytest.raises(SetupError):
        prebuilt(steady(), tools, watched()[0], tools=rules).invoke(ask())
    assert runs == []


@pytest.mark.parametrize("amount", [25, 9137])
def test_a_structured_response_is_held_to_the_results(amount):
    class Outcome(BaseModel):
        refunded: int

    def script(messages):
        return calling(refund() if len(messages) == 1 else ("Outcome", {"refunded": amount}))

    agent = create_agent(
        Chat(script=script),
        counting_tools()[0],
        middleware=[watched()[0].middleware()],
        response_format=ToolStrategy(Outcome),
    )
    if amount == 25:
        assert agent.invoke(ask())["structured_response"] == Outcome(refunded=25)
    else:
        with pytest.raises(HallucinationError):
            agent.invoke(ask())


def test_verdicts_go_to_the_log(tmp_path):
    guard, _ = watched(log=tmp_path / "log.jsonl")
    prebuilt(steady(), counting_tools()[0], guard).invoke(ask())
    rows = map(json.loads, (tmp_path / "log.jsonl").read_text().splitlines())
    assert [row["metadata"]["tools"] for row in rows] == [["refund"], []]


def test_it_works_beside_langchains_own_approval_and_under_an_outer_guard():
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    middleware = [HumanInTheLoopMiddleware({"refund": True}), guard.middleware()]
    agent = create_agent(steady(), tools, middleware=middleware, checkpointer=InMemorySaver())
    agent = guard.wrap(agent)
    assert "__interrupt__" in agent.invoke(ask(), THREAD) and runs == []
    state = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert (len(runs), state["messages"][-1].text) == (1, REPORT)
    assert [v.status for v in verdicts] == ["passed", "passed"]
