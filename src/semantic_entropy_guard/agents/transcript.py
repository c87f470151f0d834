"""An agent's conversation so far, and what the model decided to do next."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from semantic_entropy_guard.agents.notices import NOT_RUN, is_notice

MAX_LENGTH = 20_000_000  # characters


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] | None  # `None` where they are malformed


@dataclass(frozen=True)
class Decision:
    """One output of the model."""

    text: str
    calls: Sequence[ToolCall] = ()


@dataclass(frozen=True)
class Said:
    """A message. What the model says beside its tool calls is left blank: it proves nothing."""

    role: Literal["system", "user", "assistant"]
    text: str


@dataclass(frozen=True)
class Result:
    """What came back for a call, from the tool or from the guard."""

    call: ToolCall
    text: str
    is_error: bool = False

    @property
    def ran(self) -> bool:
        return not self.text.startswith(NOT_RUN)

    @property
    def is_trusted(self) -> bool:
        return not is_notice(self.text)


Entry = Said | Result


class Transcript:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        asked = [n for n, e in enumerate(entries) if isinstance(e, Said) and e.role == "user"]
        self._start = asked[-1] if asked else 0
        self.request = entries[self._start].text if asked else ""
        self.results = [e for e in entries[self._start :] if isinstance(e, Result)]  # of this turn
        self.earlier_results = [e for e in entries[: self._start] if isinstance(e, Result)]

    @property
    def policy(self) -> list[Entry]:
        return [e for e in self.entries if isinstance(e, Said) and e.role == "system"]

    def said(self, *roles: str) -> list[str]:
        return [e.text for e in self.entries if isinstance(e, Said) and e.role in roles and e.text]

    @cached_property
    def steps(self) -> list[list[Result]]:
        """The results of each of the model's decisions in this turn."""
        steps: list[list[Result]] = []
        for entry in self.entries[self._start :]:
            if isinstance(entry, Said) and entry.role == "assistant":
                steps.append([])
            elif isinstance(entry, Result) and steps:
                steps[-1].append(entry)
        return steps

    def standing_blocks(self) -> dict[str, str]:
        """By tool, the notices since which neither the user nor a tool has said anything new."""
        standing: dict[str, str] = {}
        seen = {result.text for result in self.earlier_results}
        for results in self.steps:
            if news := {result.text for result in results if result.is_trusted} - seen:
                standing, seen = {}, seen | news
            standing |= {result.call.name: result.text for result in results if not result.ran}
        return standing

    def require_within_limit(self) -> None:
        if (length := sum(len(entry.text) for entry in self.entries)) > MAX_LENGTH:
            raise ValueError(
                f"a conversation and its tool outputs may have {MAX_LENGTH:,} characters, "
                f"not {length:,}"
            )


def as_json(data: object) -> str:
    """With "<" escaped, since a `</think>` in an argument would pass for the end of reasoning."""
    return json.dumps(data, ensure_ascii=False, default=str).replace("<", "\\u003c")
