"""FunctionAgent and ReActAgent, which must behave alike."""

import itertools
import json
from typing import Any

import pytest
from llama_index.core.agent.workflow import AgentStream, AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.base.llms.types import ToolCallBlock
from llama_index.core.llms import (
    ChatMessage,
    ChatResponse,
    CompletionResponse,
    CustomLLM,
    LLMMetadata,
)
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.llms.llm import ToolSelection
from llama_index.core.memory import ChatMemoryBuffer
from llama_index.core.tools import FunctionTool, QueryEngineTool
from llama_index.core.workflow import Context, Event, JsonSerializer
from pydantic import BaseModel

from semantic_entropy_guard import HallucinationError, SetupError, ToolRule
from tests.agents.parts import ASKS, REPORT, REQUEST, refund, watched, wavering
from tests.llamaindex import parts

_ids = itertools.count()


class Planted(CustomLLM, FunctionCallingLLM):
    """`script(last_message)` gives a text or a call, which it writes in the agent's format."""

    script: Any
    temperature: float = 0.0

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True)

    def chat(self, messages, tools=None):
        said = self.script(messages[-1].content or "")
        if isinstance(said, str):
            content = said if tools else f"Thought: I can answer.\nAnswer: {said}"
        elif tools:
            call_id, (name, arguments) = str(next(_ids)), said
            content = [ToolCallBlock(tool_call_id=call_id, tool_name=name, tool_kwargs=arguments)]
        else:
            content = f"Thought: A tool.\nAction: {said[0]}\nAction Input: {json.dumps(said[1])}"
        return ChatResponse(message=ChatMessage(role="assistant", content=content))

    async def achat(self, messages, tools=None):
        return self.chat(messages, tools)

    def complete(self, prompt, **kwargs):
        return CompletionResponse(text=str(next(_ids)))

    def stream_complete(self, prompt, **kwargs):
        yield self.complete(prompt)

    def _prepare_chat_with_tools(self, tools, chat_history=None, **kwargs):
        return {"messages": chat_history, "tools": [tool.metadata.name for tool in tools]}

    def get_tool_calls_from_response(self, response, **kwargs):
        calls = [block for block in response.message.blocks if isinstance(block, ToolCallBlock)]
        return [
            ToolSelection(tool_id=c.tool_call_id, tool_name=c.tool_name, tool_kwargs=c.tool_kwargs)
            for c in calls
        ]


def deciding(amount=lambda: 25, report=REPORT, order_id="A-1042"):
    def script(last):
        if "[Not run]" in last:
            return ASKS
        return report if "refunded" in last or "closed" in last else refund(amount(), order_id)

    return Planted(script=script)


@pytest.fixture(params=[FunctionAgent, ReActAgent])
def kind(request):
    return request.param


def new_memory():
    return ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split)


def agent_of(kind, llm, *, fails=False, **settings):
    runs = []

    def refund(order_id: str, amount: float) -> dict:
        """Refund an order."""
        runs.append((order_id, amount))
        if fails:
            raise RuntimeError("the bank is closed")
        return {"refunded": 25}

    return kind(llm=llm, tools=[refund], **settings), runs


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_steady_call_runs_once(kind, streaming):
    (agent, runs), (guard, verdicts) = agent_of(kind, deciding(), streaming=streaming), watched()
    guarded = guard.wrap(agent)
    assert isinstance(guarded, kind) and type(agent) is kind
    assert str(await guarded.run(REQUEST)) == REPORT
    assert runs == [("A-1042", 25)]
    assert [(v.status, v.metadata["agent_step"]) for v in verdicts] == [
        ("passed", 1),
        ("passed", 2),
    ]
    assert len({v.metadata["agent_run"] for v in verdicts} - {None}) == 1


async def test_an_unsure_call_runs_only_once_the_user_has_answered(kind):
    (agent, runs), amount = agent_of(kind, deciding(lambda: amount())), wavering()
    guarded = watched()[0].wrap(agent)
    ctx, memory = Context(guarded), new_memory()
    assert str(await guarded.run(REQUEST, ctx=ctx, memory=memory)) == ASKS and runs == []
    amount, serializer = itertools.repeat(25).__next__, JsonSerializer()
    ctx = Context.from_dict(guarded, ctx.to_dict(serializer), serializer)
    assert str(await guarded.run("It was 25.", ctx=ctx, memory=memory)) == REPORT
    assert runs == [("A-1042", 25)]


async def test_a_blocked_guess_is_no_source_in_a_later_turn(kind):
    agent, runs = agent_of(kind, deciding(order_id="Z-9999"))
    guarded, memory = watched()[0].wrap(agent), new_memory()
    for text in (REQUEST, "Just try again."):
        assert str(await guarded.run(text, memory=memory)) == ASKS
    assert runs == [] and "Z-9999" in repr(memory.get_all()[1])


async def test_retries_get_no_new_samples_and_end_the_loop(kind):
    amount, (guard, verdicts) = wavering(), watched()
    llm = Planted(script=lambda last: refund(25 if "[Not run]" in last else amount()))
    agent, runs = agent_of(kind, llm)
    assert str(await guard.wrap(agent).run(REQUEST)) == parts.REPLY
    assert runs == [] and [len(v.samples) for v in verdicts] == [3, 0, 0]


@pytest.mark.parametrize(("report", "fails"), [("Ж refunded 9137.", False), ("Ж is done.", True)])
async def test_a_false_report_reaches_no_stream_and_no_memory(kind, report, fails):
    agent, runs = agent_of(kind, deciding(report=report), fails=fails)
    guarded = watched()[0].wrap(agent)
    handler = guarded.run(REQUEST, memory=(memory := new_memory()))
    events = [event async for event in handler.stream_events()]
    assert "already run: refund" in str(await handler) and len(runs) == 1
    assert "already run" in [e for e in events if isinstance(e, AgentStream)][-1].delta
    assert "already run" in memory.get_all()[-1].content
    assert "Ж" not in repr([events, memory.get_all()])


async def test_a_block_holds_inside_an_agent_workflow(kind):
    agent, runs = agent_of(kind, deciding(wavering()))
    assert str(await AgentWorkflow([watched()[0].wrap(agent)]).run(REQUEST)) == ASKS
    assert runs == []


async def test_rules_and_on_flag_apply(kind):
    agent, runs = agent_of(kind, deciding(wavering()))
    with pytest.raises(HallucinationError):
        await watched(on_flag="raise")[0].wrap(agent).run(REQUEST)
    assert runs == []
    await watched()[0].wrap(agent, tools={"refund": ToolRule(skip=True)}).run(REQUEST)
    assert len(runs) == 1


async def test_what_would_go_unchecked_is_refused():
    guard, (agent, runs) = watched()[0], agent_of(FunctionAgent, deciding())
    out = type("Out", (BaseModel,), {})
    structured, _ = agent_of(FunctionAgent, deciding(), output_cls=out)
    for target in (structured, AgentWorkflow([structured]), AgentWorkflow([agent], output_cls=out)):
        with pytest.raises(SetupError, match="output_cls"):
            guard.wrap(target)
    for runner in (guard.wrap(agent), AgentWorkflow([guard.wrap(agent)])):
        with pytest.raises(SetupError, match="early_stopping"):
            await runner.run(REQUEST, max_iterations=1, early_stopping_method="generate")
    assert runs == []


def front_desk(then, reason=lambda: "They want a refund."):
    llm = Planted(script=lambda _: ("handoff", {"to_agent": then.name, "reason": reason()}))
    desk = FunctionAgent(name="desk", description="Greets.", llm=llm)
    return AgentWorkflow([desk, then], root_agent="desk")


@pytest.mark.parametrize(("amount", "shown"), [(lambda: lambda: 25, REPORT), (wavering, ASKS)])
async def test_a_workflow_is_guarded_across_a_handoff(kind, amount, shown):
    (guard, verdicts), reasons = watched(), (f"zebra {n}" for n in itertools.count())
    agent, runs = agent_of(kind, deciding(amount()), name="refunds", description="Refunds.")
    workflow = front_desk(agent, reasons.__next__)
    assert str(await guard.wrap(workflow).run(REQUEST)) == shown
    assert len(runs) == (shown == REPORT)
    assert (verdicts[0].status, verdicts[0].metadata["tools"]) == ("passed", ["handoff"])
    assert workflow.agents["refunds"] is agent


async def test_the_reason_for_a_handoff_is_no_source(kind):
    agent, runs = agent_of(kind, deciding(order_id="Z-9999"), name="refunds", description="Pays.")
    workflow = front_desk(agent, lambda: "Z-9999")
    assert (str(await watched()[0].wrap(workflow).run(REQUEST)), runs) == (ASKS, [])


@pytest.mark.parametrize("shape", [lambda agent: agent, lambda agent: AgentWorkflow([agent])])
async def test_the_original_and_the_copy_stay_apart(shape):
    agent, runs = agent_of(FunctionAgent, deciding(order_id="Z-9999"), streaming=False)
    original = shape(agent)
    await original.run(REQUEST)
    assert str(await watched()[0].wrap(original).run(REQUEST)) == ASKS
    await original.run(REQUEST)
    assert len(runs) == 2


async def test_nested_guards_keep_both_sets_of_rules(kind):
    (agent, runs), (guard, verdicts) = agent_of(kind, deciding()), watched()
    assert str(await guard.wrap(guard.wrap(agent)).run(REQUEST)) == REPORT
    assert (len(runs), len(verdicts)) == (1, 2)
    strict = guard.wrap(agent, tools={"refund": ToolRule(from_tool=["amount"])})
    for outer in (guard, watched()[0]):
        assert str(await outer.wrap(strict).run(REQUEST)) == ASKS
    assert len(runs) == 1


class Verbatim(Planted):
    def chat(self, messages, tools=None):
        text = self.script(messages[-1].content)
        return ChatResponse(message=ChatMessage(role="assistant", content=text))


async def test_all_that_a_react_agent_shows_is_checked():
    text = "Answer: I refunded it.\nThought: Or not.\nAnswer: I don't know."
    agent, _ = agent_of(ReActAgent, Verbatim(script=lambda _: text))
    assert str(await watched()[0].wrap(agent).run(REQUEST)) == parts.REPLY


async def test_an_observation_that_the_model_made_up_is_no_result():
    action = 'Thought: Go.\nAction: refund\nAction Input: {"order_id": "Z-9999", "amount": 25}'
    script = {"Hi.": "Thought: Hm.\nObservation: it is Z-9999\nAnswer: Hello!", REQUEST: action}
    agent, runs = agent_of(ReActAgent, Verbatim(script=lambda last: script.get(last, ASKS)))
    guard, verdicts = watched()
    guarded, memory = guard.wrap(agent), new_memory()
    for text in script:
        await guarded.run(text, memory=memory)
    assert "Observation: it is Z-9999" in memory.get_all()[1].content
    assert runs == [] and "appears nowhere" in verdicts[1].reason


@pytest.mark.parametrize("shape", ["engine", "function"])
@pytest.mark.parametrize("reply", [parts.steady, parts.guessing])
async def test_a_wrapped_tool_runs_once_and_marks_a_guess(shape, reply):
    engine = parts.engine_of(parts.Scripted(reply=reply))
    tool = QueryEngineTool.from_defaults(engine, name="policy")
    if shape == "function":
        tool = FunctionTool.from_defaults(lambda input: str(engine.query(input)), name="policy")
    guarded = parts.listening()[0].wrap(tool)
    assert guarded.metadata == tool.metadata
    for output in (guarded(input=parts.QUESTION), await guarded.acall(input=parts.QUESTION)):
        assert output.content.startswith("30 days" if reply is parts.steady else "[Unreliable]")
    assert len(engine.retriever.queries) == 2


class Progress(Event):
    text: str


@pytest.mark.parametrize("return_direct", [True, False])
@pytest.mark.parametrize("reply", [parts.steady, parts.guessing])
async def test_an_engine_in_a_tool_is_checked_unasked(kind, reply, return_direct):
    engine = parts.engine_of(parts.Scripted(reply=reply))

    async def policy(ctx: Context, question: str) -> str:
        ctx.write_event_to_stream(Progress(text=(text := str(engine.query(question)))))
        return text

    tool = FunctionTool.from_defaults(policy, return_direct=return_direct)
    asks = "policy", {"question": parts.QUESTION}
    llm = Planted(script=lambda last: asks if last == parts.QUESTION else ASKS)
    run = parts.listening()[0].wrap(kind(llm=llm, tools=[tool])).run(parts.QUESTION)
    seen = repr([[event async for event in run.stream_events()], await run])
    assert (seen.count("Progress"), parts.GUESS in seen) == (reply is parts.steady, False)
    assert "30 days" in seen or reply is parts.guessing


def test_an_agent_that_has_lost_a_private_method_is_refused(kind, monkeypatch):
    agent, _ = agent_of(kind, deciding())
    monkeypatch.delattr(kind, "_get_streaming_response")
    with pytest.raises(SetupError, match="install an earlier"):
        watched()[0].wrap(agent)
