"""`guard.wrap(agent)`: a FunctionAgent, a ReActAgent or a workflow of them, checked."""

import copy
from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from typing import Any

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.llms import LLM, ChatResponse
from llama_index.core.tools import FunctionTool
from llama_index.core.workflow import Workflow

from semantic_entropy_guard.agents.rules import ToolRule
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.integrations.llamaindex.agent.sentences import AnswerEvents
from semantic_entropy_guard.integrations.llamaindex.agent.tool import watch_tool
from semantic_entropy_guard.integrations.llamaindex.agent.turn import HANDOFF, Turn
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Scope, within
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.trace import Trace
from semantic_entropy_guard.trace.code import Code

# A blocked call is redirected to this tool, which also works where an AgentWorkflow runs the tools.
BLOCKED = "semantic_entropy_blocked"
_GATES = "_semantic_entropy_gates"  # the attribute of a guarded agent
_UNCHECKED_CALL = (
    'output_cls and early_stopping_method="generate" answer with a model call that the guard '
    "can't check: leave them out."
)

_turn: ContextVar[Turn] = ContextVar("semantic_entropy_turn")


def wrap_agent(target: Any, gate: Gate) -> Any:
    """A copy with the same settings."""
    if not isinstance(target, FunctionAgent | ReActAgent | AgentWorkflow):
        raise SetupError(
            f"A {type(target).__name__} can't be guarded, only a FunctionAgent, a ReActAgent or an "
            "AgentWorkflow of those. In a workflow of your own, wrap the agents and engines."
        )
    if target.output_cls is not None or target.early_stopping_method != "force":
        raise SetupError(_UNCHECKED_CALL)
    recorder.install()
    guarded: Any = copy.copy(target)
    if isinstance(target, AgentWorkflow):
        guarded.agents = {name: wrap_agent(agent, gate) for name, agent in target.agents.items()}
    else:
        internals.require_agent(type(target))
        _refuse_unguarded_agents(target.tools or (), gate)
        if not (gates := vars(target).get(_GATES, ())):
            object.__setattr__(guarded, "__class__", _guarded_class(type(target)))
        vars(guarded)[_GATES] = _joined(gates, gate)
    guarded.runtime.track_workflow(guarded)
    return guarded


def _refuse_unguarded_agents(tools: Iterable[Any], gate: Gate) -> None:
    """Nothing could stop the calls of an agent that runs inside a tool."""
    for tool in tools:
        code = Code([getattr(tool, "real_fn", None)], stops_at=(Workflow, LLM))
        found = (one for one in code.values if isinstance(one, Workflow))
        agents = (agent for one in found for agent in getattr(one, "agents", {"": one}).values())
        is_unguarded = any(getattr(a, "tools", None) and _GATES not in vars(a) for a in agents)
        if is_unguarded and not gate.rule(name := tool.metadata.get_name()).skip:
            raise SetupError(
                f"The tool {name!r} runs an agent whose calls would go unchecked. Have it run "
                f"guard.wrap(agent), or pass tools={{{name!r}: ToolRule(skip=True)}}."
            )


def _joined(gates: tuple[Gate, ...], new: Gate) -> tuple[Gate, ...]:
    """Each guard checks once. For the same guard, the rules that it was given first stand."""
    if any(gate.checker is new.checker for gate in gates):
        return tuple(
            replace(gate, rules={**new.rules, **gate.rules}, sentences=new.sentences)
            if gate.checker is new.checker
            else gate
            for gate in gates
        )
    return (*gates, replace(new, rules={HANDOFF: ToolRule(ignore=["reason"]), **new.rules}))


@cache
def _guarded_class(base: Any) -> type:
    class Guarded(internals.with_responses_checked(base, _checked, _stream)):  # type: ignore[misc]
        async def take_step(self, ctx: Any, llm_input: Any, tools: Any, memory: Any) -> Any:
            if await ctx.store.get(internals.EARLY_STOPPING_KEY, default="force") != "force":
                raise SetupError(_UNCHECKED_CALL)  # it was passed to `run`
            turn = await Turn.begin(self, ctx, llm_input, tools)
            token = _turn.set(turn)
            try:
                output = await super().take_step(ctx, llm_input, tools, memory)
            finally:
                _turn.reset(token)
            if not turn.was_seen:
                raise SetupError(f"{base.__name__} calls its model in a way that can't be checked.")
            for index, notice in turn.blocks.items():
                call = output.tool_calls[index]
                arguments = {"tool": call.tool_name, "notice": notice}
                update = {"tool_name": BLOCKED, "tool_kwargs": arguments}
                output.tool_calls[index] = call.model_copy(update=update)
            return output

        async def get_tools(self, input_str: str | None = None) -> Any:
            if input_str == BLOCKED:
                return [FunctionTool.from_defaults(_refuse, name=BLOCKED)]
            tools = await super().get_tools(input_str)
            for gate in vars(self)[_GATES]:  # a tool may have a model inside
                options = Options(checker=gate.checker, actions=gate.actions)
                skips = (gate.rule(tool.metadata.get_name()).skip for tool in tools)
                tools = [
                    t if s else watch_tool(t, options) for t, s in zip(tools, skips, strict=True)
                ]
            return tools

        async def handle_tool_call_results(self, ctx: Any, results: Any, memory: Any) -> None:
            for result in results:
                if result.tool_name == BLOCKED:  # an AgentWorkflow finds no such tool
                    result.tool_output.content = result.tool_kwargs["notice"]
            await super().handle_tool_call_results(ctx, results, memory)

    return Guarded


async def _checked(agent: Any, ask: Callable[[], Awaitable[ChatResponse]]) -> ChatResponse:
    step = Step("")
    with within(Scope(Trace(), step=step)):
        response = await ask()
    return await _turn.get().checked(vars(agent)[_GATES], step, response)


async def _stream(agent: Any, ctx: Any, ask: Any, ask_streaming: Any) -> ChatResponse:
    events = AnswerEvents(agent, ctx, _turn.get(), vars(agent)[_GATES])
    asking = partial(events.follow, ask_streaming) if events.is_wanted else ask
    return events.finish(await _checked(agent, asking))


def _refuse(tool: str, notice: str) -> str:
    return notice
