"""Which of a message's tool calls may run. It is kept on the message, so checkpoints hold it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage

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


def notice_for(state: Any, call_id: str | None) -> str | None:
    """Why the call may not run, if it may not. One that was never checked may not."""
    parts = [state] if isinstance(state, list) else dict(getattr(state, "__dict__", state)).values()
    for messages in (part for part in parts if isinstance(part, list)):
        for message in reversed(messages):
            if isinstance(message, AIMessage) and any(
                call["id"] == call_id for call in message.tool_calls
            ):
                notice: str | None = (
                    of(message).get(str(call_id), {}).get("notice", notices.UNCHECKED)
                )
                return notice
    return notices.UNCHECKED
