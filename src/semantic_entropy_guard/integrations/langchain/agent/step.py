"""Reads one model call of an agent as a step to rule on."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any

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
from semantic_entropy_guard.integrations.langchain.capture.call import Call, json_schema, render
from semantic_entropy_guard.integrations.langchain.capture.case import bare_case
from semantic_entropy_guard.integrations.langchain.capture.recorder import Recorder
from semantic_entropy_guard.integrations.langchain.deliver import tool_permits
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    stand_in,
    with_summary,
    without_text,
)
from semantic_entropy_guard.integrations.langchain.replay.resampler import (
    ModelResampler,
    read_generation,
)

_ROLES: dict[str, Any] = {"human": "user", "user": "user", "ai": "assistant"}
_ROLES |= {"assistant": "assistant", "AIMessageChunk": "assistant"}


def schemas_of(tools: Iterable[Any]) -> dict[str, Any]:
    functions = [convert_to_openai_tool(tool).get("function") for tool in tools]
    return {f["name"]: f.get("parameters") or {} for f in functions if f}


def reading(schemas: Mapping[str, Any], *, structured: bool = False) -> Callable[[Any], Decision]:
    return partial(_decision, schemas=schemas, structured=structured)


def open_step(
    gate: Gate,
    schemas: Mapping[str, Any],
    recorder: Recorder,
    config: RunnableConfig | None,
    call: Call | None,
    said: AIMessage | str,
    read: Callable[[Any], Decision],
    data: Any = None,
) -> tuple[Step, ModelResampler | None]:
    """The call `said` this, which holds the structured response `data`. Samples need `config`."""
    prompt = call.messages if call else []
    origin = bare_case(recorder, None, "")
    asked = [m.id for m in prompt if m.type == "human"]
    origin = replace(
        origin,
        answer=read_generation(said, lambda _: ""),
        schema=None if data is None else json_schema(type(data)) or {},
        metadata={**origin.metadata, "agent_run": asked[-1] if asked else None},
    )
    decision = read(said)
    kind = CallStep if decision.calls else AnswerStep
    step = kind(gate, Transcript(list(_entries(prompt))), schemas, decision, origin)
    if call is None or config is None:
        return step, None
    return step, Context().run(
        ModelResampler, call.request, config, lambda sample: step.render(read(sample))
    )


def ruled(message: AIMessage, ruling: Ruling) -> AIMessage:
    """The reply that ends the turn, or else the message with a permit for each of its calls."""
    if not ruling.ends:
        shown = message if ruling.keeps_text or not message.text else without_text(message)
        return tool_permits.issued(shown, ruling)
    text = ruling.reply.text if isinstance(ruling.reply, AIMessage) else ruling.reply
    return with_summary(
        stand_in(message, str(text) if isinstance(text, str) else ""), ruling.verdict
    )


def _decision(message: Any, schemas: Mapping[str, Any], *, structured: bool) -> Decision:
    # A structured answer may come as a call to a tool of its own. Other calls get no permit.
    own = [call for call in message.tool_calls if call["name"] not in schemas]
    if structured and (own or not message.tool_calls):
        return Decision(render(message.model_copy(update={"tool_calls": own}), structured=True))
    calls = [ToolCall(call["name"], call["args"]) for call in message.tool_calls]
    calls += [ToolCall(call["name"] or "", None) for call in message.invalid_tool_calls]
    return Decision(str(message.text), calls)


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
