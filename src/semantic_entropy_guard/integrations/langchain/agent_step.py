"""Checks one model call of an agent, with its streams held until the ruling is in."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.utils.function_calling import convert_to_openai_tool

from semantic_entropy_guard.agents.answer_step import AnswerStep
from semantic_entropy_guard.agents.call_step import CallStep
from semantic_entropy_guard.agents.step import Gate, Ruling, Step
from semantic_entropy_guard.agents.transcript import (
    Decision,
    Entry,
    Result,
    Said,
    ToolCall,
    Transcript,
)
from semantic_entropy_guard.integrations.langchain.capture.call import json_schema, render
from semantic_entropy_guard.integrations.langchain.capture.case import bare_case
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.deliver.held_streams import StandIns
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    stand_in,
    with_summary,
    without_text,
)
from semantic_entropy_guard.integrations.langchain.options import Options
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    ModelResampler,
    read_generation,
)
from semantic_entropy_guard.integrations.langchain.request import Request
from semantic_entropy_guard.integrations.langchain.runnable import OneChunk

_ROLES: dict[str, Any] = {"human": "user", "user": "user", "ai": "assistant"}
_ROLES |= {"assistant": "assistant", "AIMessageChunk": "assistant"}


class CheckedModel(OneChunk):
    """`call` and `acall` take the input and return a message or a `ModelResponse`."""

    def __init__(
        self, gate: Gate, tools: Sequence[Any], call: Callable[..., Any], acall: Callable[..., Any]
    ) -> None:
        self._gate, self._call, self._acall = gate, call, acall
        self._options = Options(checker=gate.checker, actions=gate.actions)
        functions = [convert_to_openai_tool(tool).get("function") for tool in tools]
        self._schemas = {f["name"]: f.get("parameters") or {} for f in functions if f}

    def _run(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self, self._options, config, in_loop=False) as request:
            output = self._call(given, **kwargs)
            step, resampler = self._open(request, output)
            with request.review.out_of_sight():
                ruling = step.judge(resampler)
            output, stand_ins = self._deliver(request, output, ruling)
            request.hold.release(stand_ins)
            return output

    async def _arun(self, given: Any, config: RunnableConfig, **kwargs: Any) -> Any:
        with Request.around(self, self._options, config, in_loop=True) as request:
            output = await self._acall(given, **kwargs)
            step, resampler = await asyncio.to_thread(self._open, request, output)
            stand_ins: StandIns = request.recorder.blanks()
            try:
                with request.review.out_of_sight():
                    ruling = await step.ajudge(resampler)
                output, stand_ins = self._deliver(request, output, ruling)
                return output
            finally:
                await request.hold.arelease(stand_ins)

    def _open(self, request: Request, output: Any) -> tuple[Step, ModelResampler | None]:
        message, data = _parts(output)
        call = next((c for c in reversed(request.recorder.calls) if c.output is not None), None)
        prompt = call.messages if call else []
        read = partial(self._decision, structured=data is not None)
        origin = bare_case(request.recorder, None, "")
        asked = [m.id for m in prompt if m.type == "human"]
        origin = replace(
            origin,
            answer=read_generation(message, lambda _: ""),
            schema=None if data is None else json_schema(type(data)) or {},
            metadata={**origin.metadata, "agent_run": asked[-1] if asked else None},
        )
        decision = read(message)
        kind = CallStep if decision.calls else AnswerStep
        step = kind(self._gate, Transcript(list(_entries(prompt))), self._schemas, decision, origin)
        if call is None:
            return step, None
        config = request.review.config
        return step, Context().run(
            ModelResampler, call.request, config, lambda sample: step.render(read(sample))
        )

    def _decision(self, message: Any, *, structured: bool) -> Decision:
        # A structured answer may come as a call to a tool of its own. Other calls get no permit.
        own = [call for call in message.tool_calls if call["name"] not in self._schemas]
        if structured and (own or not message.tool_calls):
            return Decision(render(message.model_copy(update={"tool_calls": own}), structured=True))
        calls = [ToolCall(call["name"], call["args"]) for call in message.tool_calls]
        calls += [ToolCall(call["name"] or "", None) for call in message.invalid_tool_calls]
        return Decision(str(message.text), calls)

    def _deliver(self, request: Request, output: Any, ruling: Ruling) -> tuple[Any, StandIns]:
        message, data = _parts(output)
        is_answer = data is not None or not (message.tool_calls or message.invalid_tool_calls)
        if ruling.ends:
            reply = ruling.reply
            text = reply.text if isinstance(reply, AIMessage) else reply
            shown = stand_in(message, str(text) if isinstance(text, str) else "")
            shown = with_summary(shown, ruling.verdict)
        elif is_answer:
            shown = with_summary(message, ruling.verdict)
        else:
            shown = message if ruling.keeps_text or not message.text else without_text(message)
            shown = tool_permits.issued(shown, ruling)

        calls, stand_ins = request.recorder.calls, request.recorder.blanks()
        if calls and (ruling.ends or is_answer):  # so that a guard further out needn't check again
            calls[-1].verdict, calls[-1].checked_by = ruling.verdict, self._gate.checker
            calls[-1].shown = str(shown.text) if ruling.ends else None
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


def _entries(messages: Sequence[BaseMessage]) -> Iterator[Entry]:
    calls: dict[str | None, ToolCall] = {}
    for message in messages:
        text = str(message.text)
        if isinstance(message, ToolMessage):
            call = calls.get(message.tool_call_id) or ToolCall(message.name or "a tool", {})
            yield Result(call, text, message.status == "error")
        elif isinstance(message, AIMessage) and message.tool_calls:
            calls = {
                call["id"]: ToolCall(call["name"], call["args"]) for call in message.tool_calls
            }
            yield Said("assistant", "")
        else:
            yield Said(_ROLES.get(getattr(message, "role", message.type), "system"), text)
