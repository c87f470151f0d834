"""Tool calls that the application reads from a model's text or data, as a ReAct parser does."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from semantic_entropy_guard.agents.transcript import Decision, ToolCall

type Reader = Callable[[str, object], Decision]

_LEAD_CHARS = 16


def reader_of(call: ToolCall, text: str, data: object) -> Reader | None:
    """What reads a sample as this call was read, or `None` if this output doesn't spell the call.

    The application's parser is out of reach. So each argument is read from the same field of the
    data, or from between the same characters of the text.
    """
    arguments = call.arguments or {}
    if isinstance(data, Mapping) and (own := [k for k in data if arguments.get(k, ...) == data[k]]):

        def from_data(text: str, data: object) -> Decision:
            if not isinstance(data, Mapping):
                return Decision(text)
            return Decision(
                "", [ToolCall(call.name, {**arguments, **{k: data.get(k) for k in own}})]
            )

        return from_data
    marks = {key: mark for key, value in arguments.items() if (mark := _around(value, text))}
    if call.name not in text or not marks:
        return None

    def from_text(text: str, data: object) -> Decision:
        if call.name not in text:
            return Decision(text)
        read = {key: _between(text, *marks[key], like=arguments[key]) for key in marks}
        return Decision("", [ToolCall(call.name, {**arguments, **read})])

    return from_text


def _around(value: Any, text: str) -> tuple[str, str] | None:
    """What comes before the value's last mention, and the character after it."""
    spelling = value if isinstance(value, str) else json.dumps(value, default=str)
    if not spelling or spelling not in text:
        return None
    before, _, after = text.rpartition(spelling)
    return before[-_LEAD_CHARS:], after[:1] or "\n"


def _between(text: str, lead: str, end: str, *, like: Any) -> Any:
    # The lead may reach back into another argument, which a sample can have changed.
    lead = next(lead[n:] for n in range(len(lead) + 1) if lead[n:] in text)
    value = (text.rpartition(lead)[2] if lead else text).partition(end)[0].strip()
    if not isinstance(like, str):
        with suppress(ValueError):
            return json.loads(value)
    return value
