"""`guard.wrap` on agents whose tools no `ToolNode` of the wrapped graph runs."""

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_classic.memory import ConversationBufferMemory
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda, RunnableParallel
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel

from semantic_entropy_guard import HallucinationError, SetupError, ToolRule
from tests.agents.parts import (
    REPORT,
    REQUEST,
    ask,
    calling,
    counting_tools,
    model,
    refund,
    steady,
    unsure,
    watched,
)
from tests.agents.test_langchain import run  # noqa: F401
from tests.langchain_chains.parts import REPLY

# ruff: noqa: F811

ASKED = ask() | {"input": REQUEST}


def own_tool_node(llm, tools, offered=None):
    bound = llm.bind_tools(tools) if offered is None else llm.bind(tools=offered)

    def act(state):
        return {"messages": [tools[0].invoke(call) for call in state["messages"][-1].tool_calls]}

    graph = StateGraph(MessagesState).add_node(act).add_edge(START, "model")
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_conditional_edges("model", lambda s: "act" if s["messages"][-1].tool_calls else END)
    return graph.add_edge("act", "model").compile()


def in_a_providers_form(llm, tools):
    return own_tool_node(llm, tools, [{"function_declarations": [{"name": "refund"}]}])


def executor(llm, tools, **settings):
    prompt = ChatPromptTemplate([("human", "{input}"), ("placeholder", "{agent_scratchpad}")])
    agent = create_tool_calling_agent(llm, tools, prompt)
    return AgentExecutor(agent=agent, tools=tools, **settings)


def in_a_chain(llm, tools):
    agent = create_agent(llm, tools).with_config(run_name="refunds")
    return (lambda given: ask(given["input"])) | agent | (lambda s: {"output": shown(s)})


def shown(output):
    return output["output"] if "output" in output else output["messages"][-1].text


@pytest.fixture(params=[own_tool_node, in_a_providers_form, executor, in_a_chain])
def build(request):
    return request.param


def test_a_steady_call_runs_once_and_each_step_is_checked_once(build, run):
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    assert shown(run(guard.wrap(build(steady(), tools)), ASKED)) == REPORT
    assert (len(runs), [verdict.status for verdict in verdicts]) == (1, ["passed"] * 2)


@pytest.mark.parametrize("llm", [unsure, lambda: model(lambda: calling(refund(25, "Z-9999")))])
def test_a_guessed_call_never_runs(build, run, llm):
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    output = run(guard.wrap(build(llm(), tools)), ASKED)
    assert (runs, verdicts[0].status) == ([], "flagged")
    if build is not in_a_chain:  # nothing there could tell the model of a block
        assert (shown(output), len(verdicts)) == (REPLY, 1)
        assert "Z-9999" not in repr(output)


def test_a_false_report_is_withheld_and_the_reply_names_what_ran(build):
    guard, agent = (
        watched(on_flag="raise")[0],
        build(steady(report="Paid 9137."), counting_tools()[0]),
    )
    result = guard.wrap(agent, include_verdict=True).invoke(ASKED)
    assert shown(result.output) == f"{REPLY} These tools have already run: refund."
    assert result.verdict.status == "flagged"


def test_rules_and_on_flag_apply_and_the_original_is_left_alone(build):
    tools, runs = counting_tools()
    agent = build(unsure(), tools)
    with pytest.raises(HallucinationError):
        watched(on_flag="raise")[0].wrap(agent).invoke(ASKED)
    watched()[0].wrap(agent, tools={"refund": ToolRule(skip=True)}).invoke(ASKED)
    agent.invoke(ASKED)
    assert len(runs) == 2


async def test_what_is_said_beside_a_blocked_call_reaches_no_stream(build):
    llm = model(lambda: calling(refund(), refund(25, "Z-9999"), text="Ω"))
    agent = watched()[0].wrap(build(llm, counting_tools()[0]))
    assert "Ω" not in repr([event async for event in agent.astream_events(ASKED)])


def test_the_reply_is_streamed_once_in_the_place_of_a_call_that_ends_the_turn():
    agent = watched()[0].wrap(own_tool_node(unsure(), counting_tools()[0]))
    chunks = [chunk for chunk, _ in agent.stream(ask(), stream_mode="messages")]
    assert "".join(chunk.text for chunk in chunks) == REPLY
    assert not any(chunk.tool_calls for chunk in chunks)


@pytest.mark.parametrize("reply", [REPLY, "", AIMessage("Ask a colleague.")])
def test_any_reply_can_end_the_turn(build, reply):
    llm, (guard, verdicts) = (
        model(lambda: calling(refund(25, "Z-9999"))),
        watched(on_flag=lambda _: reply),
    )
    output = guard.wrap(build(llm, counting_tools()[0]), include_verdict=True).invoke(ASKED).output
    assert "unverified" not in [verdict.status for verdict in verdicts]
    assert build is in_a_chain or shown(output) == getattr(reply, "text", reply)


def test_an_executors_memory_holds_what_the_user_was_shown():
    memory = ConversationBufferMemory(input_key="input")
    agent = executor(steady(report="Paid 9137."), counting_tools()[0], memory=memory)
    assert watched()[0].wrap(agent).invoke(ASKED)["output"] == memory.buffer_as_messages[-1].text
    assert "9137" not in memory.buffer


def test_an_agent_that_is_a_step_of_a_node_is_checked():
    tools, runs = counting_tools()
    node = RunnableLambda(lambda state: state) | create_agent(unsure(), tools)
    graph = StateGraph(MessagesState).add_node("agent", node).add_edge(START, "agent").compile()
    watched()[0].wrap(graph).invoke(ask())
    assert runs == []


@pytest.mark.parametrize(
    "attach",
    [
        lambda guard, agent: agent | guard,
        lambda guard, agent: guard.wrap(RunnableParallel(result=agent)),
        lambda guard, agent: guard.wrap(agent, question=lambda given: given["input"]),
    ],
    ids=["piped", "parallel", "with a hint"],
)
@pytest.mark.parametrize("build", [executor, in_a_chain])
def test_an_agent_out_of_reach_is_refused_before_any_call(build, attach):
    llm = unsure()
    with pytest.raises(SetupError, match=r"guard\.wrap\(agent\)"):
        attach(watched()[0], build(llm, counting_tools()[0])).invoke(ASKED)
    assert llm.calls == []


def test_another_model_with_tools_may_come_before_an_agent():
    tools, runs = counting_tools()
    router = steady().bind_tools(tools) | (lambda _: ASKED)
    output = watched()[0].wrap(router | in_a_chain(steady(), tools)).invoke(REQUEST)
    assert (shown(output), len(runs)) == (REPORT, 1)


def test_a_response_format_is_an_answer_and_no_call():
    class Refund(BaseModel):
        amount: int

    call = {"name": "Refund", "args": {"amount": 25}, "id": "1"}
    llm, (guard, verdicts) = model(lambda: AIMessage("", tool_calls=[call])), watched()
    state = guard.wrap(create_agent(llm, response_format=ToolStrategy(Refund))).invoke(ask())
    assert state["structured_response"] == Refund(amount=25)
    assert ["tools" in verdict.metadata for verdict in verdicts] == [False]
