"""`guard.wrap(tool)`: a tool that has a model inside, whose guesses are marked as such."""

import copy
from typing import Any

from llama_index.core.tools import ToolOutput, adapt_to_async_tool

from semantic_entropy_guard.agents.notices import WHOLE_OUTPUT, marked
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex.capture.scope import within
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.verdict import Verdict

_NO_CALL = "the tool made no LlamaIndex model call"


def wrap_tool(tool: Any, options: Options) -> Any:
    if options.live or options.include_verdict:
        raise SetupError(WHOLE_OUTPUT)
    inner: Any = adapt_to_async_tool(tool)

    def begin(*arguments: Any) -> Review:
        return Review(options, inner, " ".join(one for one in arguments if isinstance(one, str)))

    def call(*args: Any, **kwargs: Any) -> ToolOutput:
        review = begin(*args, *kwargs.values())
        with within(review.scope):
            output = inner.call(*args, **kwargs)
        if not review.trace.steps:
            return deliver(output, review.give_up(output.content, _NO_CALL))
        return deliver(output, review.judge(output.content))

    async def acall(*args: Any, **kwargs: Any) -> ToolOutput:
        review = begin(*args, *kwargs.values())
        with within(review.scope):
            output = await inner.acall(*args, **kwargs)
        if not review.trace.steps:
            return deliver(output, await off_loop(review.give_up, output.content, _NO_CALL))
        return await off_loop(deliver, output, await review.ajudge(output.content))

    def deliver(output: ToolOutput, verdict: Verdict) -> ToolOutput:
        if options.actions.delivers(verdict):
            return output
        is_direct = inner.metadata.return_direct  # no agent reads it first
        text = str(options.actions.substitute(verdict)) if is_direct else marked(output.content)
        kept = {name: getattr(output, name) for name in ("tool_name", "raw_input", "is_error")}
        return ToolOutput(content=text, raw_output=text, **kept)

    guarded = copy.copy(inner)
    vars(guarded).update(call=call, acall=acall)
    return guarded
