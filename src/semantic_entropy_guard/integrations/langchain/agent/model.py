"""Checks one model call of an agent, with its streams held until the ruling is in."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig

from semantic_entropy_guard.agents.step import Gate, Ruling, Step
from semantic_entropy_guard.integrations.langchain.agent.step import (
    open_step,
    reading,
    ruled,
)
from semantic_entropy_guard.integrations.langchain.check import out_of_sight
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import Release, StandIns
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    with_summary,
)
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    ModelResampler,
)
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import OneChunk


class CheckedModel(OneChunk):
    """`call` and `acall` take the input and return a message or a `ModelResponse`."""

    def __init__(
        self,
        gate: Gate,
        schemas: Mapping[str, Any],
        call: Callable[..., Any],
        acall: Callable[..., Any],
    ) -> None:
        self._gate, self._call, self._acall = gate, call, acall
        self._options = Options(checker=gate.checker, actions=gate.actions, scope="model")
        self._schemas = schemas

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self, self._options, config, in_loop=False) as request:
            output = self._call(given, **kwargs)
            step, resampler = self._open(request, output)
            with out_of_sight(request.review.config):
                ruling = step.judge(resampler)
            output, stand_ins = self._deliver(request, output, ruling)
            request.hold.release(Release(stand_ins))
            return output

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self, self._options, config, in_loop=True) as request:
            output = await self._acall(given, **kwargs)
            step, resampler = await asyncio.to_thread(self._open, request, output)
            allowed = request.recorder.unchecked()
            try:
                with out_of_sight(request.review.config):
                    ruling = await step.ajudge(resampler)
                output, stand_ins = self._deliver(request, output, ruling)
                allowed = Release(stand_ins)
                return output
            finally:
                await request.hold.arelease(allowed)

    def _open(self, request: Request, output: Any) -> tuple[Step, ModelResampler | None]:
        recorder, (message, data) = request.recorder, _parts(output)
        call = next((call for call in reversed(recorder.trace.runs) if call.is_finished), None)
        read = reading(self._schemas, structured=data is not None)
        config = request.review.config
        return open_step(self._gate, self._schemas, recorder, config, call, message, read, data)

    def _deliver(self, request: Request, output: Any, ruling: Ruling) -> tuple[Any, StandIns]:
        message, data = _parts(output)
        is_answer = data is not None or not (message.tool_calls or message.invalid_tool_calls)
        stands = is_answer and not ruling.ends
        shown = with_summary(message, ruling.verdict) if stands else ruled(message, ruling)

        calls, stand_ins = request.recorder.trace.runs, request.recorder.blanks()
        if calls and (ruling.ends or is_answer):  # so that a guard further out needn't check again
            calls[-1].verdict, calls[-1].checked_by = ruling.verdict, self._gate.checker
            calls[-1].shown = str(shown.text) if ruling.ends else None
        if calls and not is_answer:
            calls[-1].ruling, calls[-1].permitted = ruling, tool_permits.issued(message, ruling)
        if calls:
            stand_ins[calls[-1].run_id] = shown
        if len(calls) == 1 and not ruling.ends and shown.text == message.text:
            stand_ins = {}
        if isinstance(output, AIMessage):
            return shown, stand_ins
        if ruling.ends:
            return ModelResponse([shown], None if data is None else ruling.reply), stand_ins
        result = [shown if one is message else one for one in output.result]
        return replace(output, result=result), stand_ins


def _parts(output: Any) -> tuple[AIMessage, Any]:
    """The model's message, and the structured response if it gave one."""
    if isinstance(output, AIMessage):
        return output, None
    message = next(one for one in output.result if isinstance(one, AIMessage))
    return message, output.structured_response
