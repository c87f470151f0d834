"""`guard.wrap(tool)`: a tool that has a model inside, whose guesses are marked as such."""

import copy
from typing import Any

from llama_index.core.tools import ToolOutput, adapt_to_async_tool
from llama_index.core.workflow import Context, Event

from semantic_entropy_guard.agents.notices import WHOLE_OUTPUT, WITHHELD, marked
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex.capture.scope import within
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.trace import Answer
from semantic_entropy_guard.trace.verdicts import Judged, Plan, ajudge, judge, overall

_NO_CALL = "the tool made no LlamaIndex model call"


def wrap_tool(tool: Any, options: Options) -> Any:
    if options.live or options.sentences or options.include_verdict:
        raise SetupError(WHOLE_OUTPUT)
    return _guarded(tool, options, is_final=True)


def watch_tool(tool: Any, options: Options) -> Any:
    """A copy whose result is withheld if it holds a guess. It needn't have a model in it."""
    return _guarded(tool, options, is_final=False)


def _guarded(tool: Any, options: Options, *, is_final: bool) -> Any:
    inner: Any = adapt_to_async_tool(tool)

    def begin(*arguments: Any) -> Review:
        return Review(options, inner, " ".join(one for one in arguments if isinstance(one, str)))

    def call(*args: Any, **kwargs: Any) -> ToolOutput:
        review = begin(*args, *kwargs.values())
        with within(review.scope):
            output = inner.call(*args, **kwargs)
        return deliver(output, judge(plan(review, output), review.checker, options.actions))

    async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
        review = begin(*args, *kwargs.values())
        events: list[tuple[Context, Event]] = []
        kwargs = {name: _holding(value, review, events) for name, value in kwargs.items()}
        with within(review.scope):
            output: ToolOutput = await inner.acall(*args, **kwargs)
        if not (is_final or review.trace.runs):
            return output
        review.written = [event.model_dump_json(fallback=str) for _, event in events]
        steps = await off_loop(plan, review, output)
        shown = await off_loop(
            deliver, output, await ajudge(steps, review.checker, options.actions)
        )
        for ctx, event in events if shown is output else ():
            ctx.write_event_to_stream(event)
        return shown

    def plan(review: Review, output: ToolOutput) -> Plan[Step]:
        if is_final and not review.trace.runs:
            return [(Answer(None), review.give_up(output.content, _NO_CALL))]
        return review.plan(output.content, is_final=is_final)

    def deliver(output: ToolOutput, judged: Judged[Step]) -> ToolOutput:
        if not judged or options.actions.delivers(verdict := overall(judged)):
            return output
        if inner.metadata.return_direct:  # no agent reads it first
            text = str(options.actions.substitute(verdict))
        else:
            text = marked(output.content) if is_final else WITHHELD
        kept = {name: getattr(output, name) for name in ("tool_name", "raw_input", "is_error")}
        return ToolOutput(content=text, raw_output=text, **kept)

    guarded = copy.copy(inner)
    vars(guarded).update(call=call, acall=acall)
    return guarded


def _holding(argument: Any, review: Review, events: list[tuple[Context, Event]]) -> Any:
    """A tool's argument. A context keeps the events that it is given after a model has run."""
    if not isinstance(argument, Context):
        return argument

    def write(event: Event | None) -> None:
        if event is not None and review.trace.runs:
            events.append((argument, event))
        else:
            argument.write_event_to_stream(event)

    held = copy.copy(argument)
    vars(held)["write_event_to_stream"] = write
    return held
