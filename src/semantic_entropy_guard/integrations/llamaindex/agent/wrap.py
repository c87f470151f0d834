"""`guard.wrap(agent)`: a FunctionAgent or ReActAgent whose calls and answer are checked."""

from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

from llama_index.core.agent.workflow import (
    AgentStream,
    BaseWorkflowAgent,
    FunctionAgent,
    ReActAgent,
)
from llama_index.core.llms import ChatResponse
from llama_index.core.tools import FunctionTool
from llama_index_instrumentation.dispatcher import active_instrument_tags
from llama_index_instrumentation.span import active_span_id

from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.step import Gate, Ruling
from semantic_entropy_guard.agents.transcript import Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex.agent.dialects import Functions, ReAct
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from semantic_entropy_guard.integrations.llamaindex.capture.scope import (
    Scope,
    within,
)
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step, Trace
from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler
from semantic_entropy_guard.sampling.resampler import Request

# A blocked call is redirected to this tool, which also works where an AgentWorkflow runs the tools.
BLOCKED = "semantic_entropy_blocked"
_RUN_KEY = "semantic_entropy_run"


@dataclass
class _Turn:
    """One `take_step`."""

    dialect: Functions | ReAct
    transcript: Transcript
    schemas: dict[str, Any]
    origin: Case
    was_seen: bool = False
    ruling: Ruling | None = None


_turn: ContextVar[_Turn] = ContextVar("semantic_entropy_turn")


def wrap_agent(agent: Any, gate: Gate) -> Any:
    """A new agent with the same settings."""
    if not isinstance(agent, FunctionAgent | ReActAgent):
        raise SetupError(
            f"A {type(agent).__name__} can't be guarded, only a FunctionAgent or a ReActAgent. "
            "For an AgentWorkflow, wrap each of its agents."
        )
    if agent.output_cls is not None or agent.early_stopping_method != "force":
        raise SetupError(_UNCHECKED_CALL)
    recorder.install()
    base: Any = type(agent)

    class Guarded(base):  # type: ignore[misc]
        async def take_step(self, ctx: Any, llm_input: Any, tools: Any, memory: Any) -> Any:
            turn = await _begin(self, ctx, llm_input, tools)
            token = _turn.set(turn)
            try:
                output = await super().take_step(ctx, llm_input, tools, memory)
            finally:
                _turn.reset(token)
            if not turn.was_seen:
                raise SetupError(f"{base.__name__} calls its model in a way that can't be checked.")
            for index, (notice, _) in turn.ruling.blocks.items() if turn.ruling else ():
                call = output.tool_calls[index]
                arguments = {"tool": call.tool_name, "notice": notice}
                update = {"tool_name": BLOCKED, "tool_kwargs": arguments}
                output.tool_calls[index] = call.model_copy(update=update)
            return output

        async def get_tools(self, input_str: str | None = None) -> Any:
            if input_str == BLOCKED:
                return [FunctionTool.from_defaults(_refuse, name=BLOCKED)]
            return await super().get_tools(input_str)

        async def handle_tool_call_results(self, ctx: Any, results: Any, memory: Any) -> None:
            for result in results:
                if result.tool_name == BLOCKED:  # an AgentWorkflow finds no such tool
                    result.tool_output.content = result.tool_kwargs["notice"]
            await super().handle_tool_call_results(ctx, results, memory)

        async def _get_response(self, *arguments: Any) -> ChatResponse:
            step = Step("")
            with within(Scope(Trace(), step=step)):
                response = await super()._get_response(*arguments)
            return await _checked(gate, _turn.get(), step, response)

        async def _get_streaming_response(self, ctx: Any, *arguments: Any) -> ChatResponse:
            response = await self._get_response(*arguments)
            text = response.message.content or ""
            event = AgentStream(delta=text, response=text, current_agent_name=self.name, raw=None)
            ctx.write_event_to_stream(event)
            return response

        async def _generate_early_stopping_response(self, *arguments: Any) -> Any:
            raise SetupError(_UNCHECKED_CALL)

    guarded = Guarded.__new__(Guarded)
    settings = {name: getattr(agent, name) for name in base.model_fields}
    BaseWorkflowAgent.__init__(guarded, **settings, timeout=agent._timeout, verbose=agent._verbose)
    for name in (
        base.__private_attributes__.keys() - BaseWorkflowAgent.__private_attributes__.keys()
    ):
        setattr(guarded, name, getattr(agent, name))
    return guarded


_UNCHECKED_CALL = (
    'output_cls and early_stopping_method="generate" answer with a model call that the guard '
    "can't check: leave them out."
)


def _refuse(tool: str, notice: str) -> str:
    return notice


async def _begin(agent: Any, ctx: Any, llm_input: Any, tools: Any) -> _Turn:
    dialect = ReAct(agent) if isinstance(agent, ReActAgent) else Functions(agent)
    results = await ctx.store.get("current_tool_calls", default=[])
    errors = {result.tool_output.content for result in results if result.tool_output.is_error}
    transcript = Transcript(await dialect.entries(ctx, llm_input, errors))
    if not transcript.steps:
        await ctx.store.set(_RUN_KEY, uuid4().hex)
    run = {"agent_run": await ctx.store.get(_RUN_KEY, default=None)}
    metadata = {**active_instrument_tags.get(), **run}
    origin = Case("", Generation(""), run_id=active_span_id.get(), metadata=metadata)
    schemas = {tool.metadata.get_name(): tool.metadata.get_parameters_dict() for tool in tools}
    return _Turn(dialect, transcript, schemas, origin)


async def _checked(gate: Gate, turn: _Turn, recorded: Step, response: ChatResponse) -> ChatResponse:
    """What the agent gets to see of its model's response, before it stores or streams any."""
    turn.was_seen, dialect = True, turn.dialect
    if (decision := dialect.decision(response)) is None:
        return dialect.unreadable()
    kind = CallStep if decision.calls else AnswerStep
    step = kind(gate, turn.transcript, turn.schemas, decision, turn.origin)

    class Decisions(StepResampler):
        def _prepare(self, request: Request, prefix: str) -> Any:
            work = super()._prepare(request, prefix)

            async def awork() -> str:
                return step.render(dialect.sample(await work()))

            return awork if prefix else lambda: step.render(dialect.sample(work()))

    resampler = None
    for call in recorded.calls[-1:]:
        resampler = Decisions(call.model, recorded, call)
        resampler.traits = replace(resampler.traits, many_choices=False)  # only one is parsed
    turn.ruling = ruling = await step.ajudge(resampler)
    if ruling.ends:
        response = dialect.reply(str(ruling.reply))
    elif not ruling.keeps_text:
        response = dialect.without_text(response)
    return response
