"""One `take_step` of a guarded agent: what came before it, and the ruling on its response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

from llama_index.core.agent.workflow import ReActAgent
from llama_index.core.llms import ChatResponse
from llama_index_instrumentation.dispatcher import active_instrument_tags
from llama_index_instrumentation.span import active_span_id

from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.step import Gate
from semantic_entropy_guard.agents.transcript import Entry, Result, Transcript
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.integrations.llamaindex.agent.dialects import Functions, ReAct
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
from semantic_entropy_guard.integrations.llamaindex.replay.resampler import StepResampler

HANDOFF = "handoff"  # a name that LlamaIndex reserves
_RUN_KEY = "semantic_entropy_run"


@dataclass
class Turn:
    dialect: Functions
    transcript: Transcript
    schemas: dict[str, Any]
    origin: Case
    was_seen: bool = False
    blocks: dict[int, str] = field(default_factory=dict)  # the notices, by the call's position

    @classmethod
    async def begin(cls, agent: Any, ctx: Any, llm_input: Any, tools: Any) -> Turn:
        dialect = ReAct(agent) if isinstance(agent, ReActAgent) else Functions(agent)
        results = await ctx.store.get(internals.TOOL_RESULTS_KEY, default=[])
        errors = {result.tool_output.content for result in results if result.tool_output.is_error}
        entries = await dialect.entries(ctx, llm_input, errors)
        transcript = Transcript([entry for entry in entries if not _is_handoff(entry)])
        if not transcript.steps:
            await ctx.store.set(_RUN_KEY, uuid4().hex)
        run = {"agent_run": await ctx.store.get(_RUN_KEY, default=None)}
        metadata = {**active_instrument_tags.get(), **run}
        origin = Case("", Generation(""), run_id=active_span_id.get(), metadata=metadata)
        schemas = {tool.metadata.get_name(): tool.metadata.get_parameters_dict() for tool in tools}
        return cls(dialect, transcript, schemas, origin)

    async def checked(
        self, gates: Sequence[Gate], recorded: Step, response: ChatResponse
    ) -> ChatResponse:
        """What the agent gets to see of its model's response, before it stores or streams any."""
        self.was_seen, self.blocks, dialect = True, {}, self.dialect
        if (decision := dialect.decision(response)) is None:
            return dialect.unreadable()
        kind, shown = CallStep if decision.calls else AnswerStep, response
        for gate in gates:
            step = kind(gate, self.transcript, self.schemas, decision, self.origin)

            def render(sample: ChatResponse, step: Any = step) -> str:
                return str(step.render(dialect.sample(sample)))

            ruling = await step.ajudge(_Decisions(recorded, render) if recorded.calls else None)
            if ruling.ends:
                self.blocks = {}
                return dialect.reply(str(ruling.reply))
            self.blocks |= {index: notice for index, (notice, _) in ruling.blocks.items()}
            shown = shown if ruling.keeps_text else dialect.without_text(response)
        return shown


class _Decisions(StepResampler):
    """Its samples are the model's decisions, as `render` writes them."""

    def __init__(self, recorded: Step, render: Callable[[ChatResponse], str]) -> None:
        super().__init__(recorded.calls[-1].model, recorded, recorded.calls[-1], render)
        self.traits = replace(self.traits, many_choices=False)  # only the first is parsed


def _is_handoff(entry: Entry) -> bool:
    """Its result only repeats the reason that the model gave, so it is no evidence."""
    return isinstance(entry, Result) and entry.call.name == HANDOFF and entry.ran
