"""Which of a message's tool calls may run. It is kept on the message, so checkpoints hold it."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import ToolCall

from semantic_entropy_guard.agents import notices
from semantic_entropy_guard.agents.step import Ruling

KEY = "semantic_entropy_calls"  # in `response_metadata`

Permit = dict[str, Any]  # `notice`, which is `None` for a call that may run, and `verdict_id`


def issued(message: AIMessage, ruling: Ruling) -> AIMessage:
    permits: dict[str, Permit] = {}
    # Blocks come last, so that they win where a model gives two calls one id.
    for index in sorted(range(len(message.tool_calls)), key=ruling.blocks.__contains__):
        default = notices.unsure(()) if ruling.ends else None
        notice, verdict = ruling.blocks.get(index, (default, ruling.verdict))
        permits[str(message.tool_calls[index]["id"])] = {"notice": notice, "verdict_id": verdict.id}
    return updated(message, permits)


def updated(message: AIMessage, permits: Mapping[str, Permit]) -> AIMessage:
    metadata = message.response_metadata | {KEY: {**of(message), **permits}}
    return message.model_copy(update={"response_metadata": metadata})


def of(message: AIMessage) -> Mapping[str, Permit]:
    permits: Mapping[str, Permit] = message.response_metadata.get(KEY, {})
    return permits


def find(asked: ToolCall, messages: Sequence[BaseMessage | None]) -> Permit | None:
    """The latest permit for a call: by its id, or in this turn by its tool and arguments."""
    is_this_turn = True
    for message in reversed(messages):
        is_this_turn = is_this_turn and not isinstance(message, HumanMessage)
        if not isinstance(message, AIMessage):
            continue
        calls = [call for call in message.tool_calls if call["name"] == asked["name"]]
        same = [call for call in calls if asked["id"] and call["id"] == asked["id"]]
        if same and not of(message):  # the application wrote it, perhaps with an id used before
            return None
        same = same or [call for call in calls if is_this_turn and _is_copy(asked, call)]
        if permits := [
            of(message)[key] for call in same if (key := str(call["id"])) in of(message)
        ]:
            return max(permits, key=lambda permit: permit["notice"] is not None)
    return None


def refusal(call: ToolCall, notice: str | None) -> ToolMessage | None:
    """What a `ToolNode` is to answer with, if the call may not run."""
    if notice is None:
        return None
    return ToolMessage(notice, tool_call_id=call["id"], name=call["name"], status="error")


def messages_in(state: Any) -> list[BaseMessage]:
    fields = (
        [state] if isinstance(state, list) else dict(getattr(state, "__dict__", state)).values()
    )
    lists = (field for field in fields if isinstance(field, list))
    return [item for items in lists for item in items if isinstance(item, BaseMessage)]


def _is_copy(asked: ToolCall, call: ToolCall) -> bool:
    """The application may have added arguments, dropped some, or changed their types."""
    shared = asked["args"].keys() & call["args"].keys()
    if not shared:
        return not call["args"] or {*map(str, asked["args"].values())} == {
            *map(str, call["args"].values())
        }
    return all(
        asked["args"][key] == call["args"][key] or str(asked["args"][key]) == str(call["args"][key])
        for key in shared
    )
