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
from llama_index.core.workflow import Context, JsonSerializer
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
    ctx, memory = Context(guarded), ChatMemoryBuffer.from_defaults(tokenizer_fn=str.split)
    assert str(await guarded.run(REQUEST, ctx=ctx, memory=memory)) == ASKS and runs == []
    amount, serializer = itertools.repeat(25).__next__, JsonSerializer()
    ctx = Context.from_dict(guarded, ctx.to_dict(serializer), serializer)
    assert str(await guarded.run("It was 25.", ctx=ctx, memory=memory)) == REPORT
    assert runs == [("A-1042", 25)]


async def test_a_blocked_guess_is_no_source_in_a_later_turn(kind):
    agent, runs = agent_of(kind, deciding(order_id="Z-9999"))
    guarded = watched()[0].wrap(agent)
    ctx = Context(guarded)
    for text in (REQUEST, "Just try again."):
        assert str(await guarded.run(text, ctx=ctx)) == ASKS
    assert runs == []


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
    handler = guarded.run(REQUEST, ctx=(ctx := Context(guarded)))
    events = [event async for event in handler.stream_events()]
    assert "already run: refund" in str(await handler) and len(runs) == 1
    assert "already run" in [e for e in events if isinstance(e, AgentStream)][-1].delta
    history = await (await ctx.store.get("memory")).aget_all()
    assert "Ж" not in repr([events, history])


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
    guard, (agent, _) = watched()[0], agent_of(FunctionAgent, deciding())
    structured, _ = agent_of(FunctionAgent, deciding(), output_cls=type("Out", (BaseModel,), {}))
    for target, fix in [(AgentWorkflow([agent]), "each of its"), (structured, "output_cls")]:
        with pytest.raises(SetupError, match=fix):
            guard.wrap(target)
    with pytest.raises(SetupError, match="early_stopping"):
        await guard.wrap(agent).run(REQUEST, max_iterations=1, early_stopping_method="generate")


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
