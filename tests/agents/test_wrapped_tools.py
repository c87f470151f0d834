"""`guard.wrap(tool)` for LangChain tools that have a model inside."""

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.checkpoint.memory import InMemorySaver

from tests.agents.parts import ask, calling, counting_tools, model, steady, tool_texts, watched
from tests.langchain_chains.parts import GUESS, QUESTION, REPLY, SURE, guessing, rag, sure


def policy_tool(llm, shape, runs, **settings):
    chain = rag(llm)

    def answer(question, config=None):
        runs.append(question)
        return chain.invoke(question, config)

    def plain(question: str) -> str:
        return answer(question)

    def with_config(question: str, config: RunnableConfig) -> str:
        return answer(question, config)

    def with_runtime(question: str, runtime: ToolRuntime) -> str:
        return answer(question, runtime.config)

    class Subclass(BaseTool):
        def _run(self, question: str, run_manager=None):
            return answer(question, {"callbacks": run_manager.get_child()})

    if shape == "subclass":
        return Subclass(name="policy", description="Ask about policy.")
    return tool("policy", description="Ask about policy.", **settings)(locals()[shape])


def asking_policy(report="Who is asking?"):
    return model(lambda: calling(("policy", {"question": QUESTION})), report=report)


@pytest.mark.parametrize("shape", ["plain", "with_config", "with_runtime", "subclass"])
@pytest.mark.parametrize("llm", [sure, guessing])
async def test_it_keeps_its_schema_runs_once_and_marks_a_guess(shape, llm):
    (guard, verdicts), runs = watched(), []
    original = policy_tool(llm(), shape, runs)
    guarded = guard.wrap(original)
    assert (guarded.name, guarded.description) == (original.name, original.description)
    assert guarded.args == original.args and "_run" not in vars(original)
    agent = create_agent(asking_policy(), [guarded])
    for state in (agent.invoke(ask()), await agent.ainvoke(ask())):
        (text,) = tool_texts(state)
        assert text == SURE if llm is sure else text.startswith("[Unreliable]") and GUESS in text
    assert len(runs) == 2
    assert [v.status for v in verdicts] == ["passed" if llm is sure else "flagged"] * 2


async def test_an_async_tool_with_an_artifact():
    chain = rag(guessing())

    @tool(response_format="content_and_artifact")
    async def policy(question: str):
        """Ask about policy."""
        return await chain.ainvoke(question), {"page": 3}

    call = {"type": "tool_call", "name": "policy", "id": "1", "args": {"question": QUESTION}}
    message = await watched()[0].wrap(policy).ainvoke(call)
    assert message.text.startswith("[Unreliable]") and message.artifact == {"page": 3}


def test_an_output_that_goes_straight_to_the_user_is_withheld():
    guarded = watched()[0].wrap(policy_tool(guessing(), "plain", [], return_direct=True))
    parts = list(create_agent(asking_policy(), [guarded]).stream(ask(), stream_mode="messages"))
    assert parts[-1][0].text == REPLY and GUESS not in repr(parts)


def test_an_artifact_does_not_give_a_withheld_output_away():
    chain = rag(guessing())

    @tool(response_format="content_and_artifact", return_direct=True)
    def policy(question: str):
        """Ask about policy."""
        return (answer := chain.invoke(question)), {"answer": answer}

    state = create_agent(asking_policy(), [watched()[0].wrap(policy)]).invoke(ask())
    assert tool_texts(state) == [REPLY] and GUESS not in repr(state)


def test_a_sub_agents_tools_run_once_under_a_checkpointer():
    (tools, runs), (guard, verdicts) = counting_tools(), watched()
    inner = create_agent(steady(), tools)

    @tool
    def policy(question: str) -> str:
        """Hand over to the refunds agent."""
        return inner.invoke(ask())["messages"][-1].text

    agent = create_agent(asking_policy(), [guard.wrap(policy)], checkpointer=InMemorySaver())
    state = agent.invoke(ask(), {"configurable": {"thread_id": "1"}})
    assert (len(runs), tool_texts(state), verdicts[0].status) == (1, ["Refunded 25."], "passed")


def test_an_unreliable_output_is_no_evidence():
    guard, verdicts = watched()
    guarded = guard.wrap(policy_tool(guessing(), "plain", []))
    llm = asking_policy(report="The window is 101 weeks.")
    state = create_agent(llm, [guarded], middleware=[guard.middleware()]).invoke(ask())
    assert "101" in tool_texts(state)[0]
    assert verdicts[-1].status == "flagged" and state["messages"][-1].text.startswith(REPLY)


def test_an_output_that_no_model_wrote_never_looks_checked():
    guard, verdicts = watched()
    output = guard.wrap(counting_tools()[0][1]).invoke({"order_id": "A-1042"})
    assert output.startswith("[Unreliable]") and verdicts[0].status == "unverified"
