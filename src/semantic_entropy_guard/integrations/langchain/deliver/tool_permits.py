"""Which of a message's tool calls may run. It is kept on the message, so checkpoints hold it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.step import Ruling

KEY = "semantic_entropy_calls"  # in `response_metadata`

Permit = dict[str, Any]  # `notice`, which is `None` for a call that may run, and `verdict_id`


def issued(message: AIMessage, ruling: Ruling) -> AIMessage:
    permits: dict[str, Permit] = {}
    # Blocks come last, so that they win where a model gives two calls one id.
    for index in sorted(range(len(message.tool_calls)), key=ruling.blocks.__contains__):
        notice, verdict = ruling.blocks.get(index, (None, ruling.verdict))
        permits[str(message.tool_calls[index]["id"])] = {"notice": notice, "verdict_id": verdict.id}
    return updated(message, permits)


def updated(message: AIMessage, permits: Mapping[str, Permit]) -> AIMessage:
    metadata = message.response_metadata | {KEY: {**of(message), **permits}}
    return message.model_copy(update={"response_metadata": metadata})


def of(message: AIMessage) -> Mapping[str, Permit]:
    permits: Mapping[str, Permit] = message.response_metadata.get(KEY, {})
    return permits


def refusal(request: Any, *, needs_permit: bool = True) -> ToolMessage | None:
    """What a `ToolNode` is to answer with, if the request's call may not run."""
    call = request.tool_call
    notice: str | None = notices.UNCHECKED
    if message := _message_with(call["id"], request.state):
        permit = of(message).get(str(call["id"]))
        notice = permit["notice"] if permit else notice if needs_permit else None
    if notice is None:
        return None
    return ToolMessage(notice, tool_call_id=call["id"], name=call["name"], status="error")


def _message_with(call_id: str | None, state: Any) -> AIMessage | None:
    parts = [state] if isinstance(state, list) else dict(getattr(state, "__dict__", state)).values()
    for messages in (part for part in parts if isinstance(part, list)):
        for message in reversed(messages):
            if isinstance(message, AIMessage) and call_id in (c["id"] for c in message.tool_calls):
                return message
    return None
