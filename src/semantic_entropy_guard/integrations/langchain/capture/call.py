"""One model call of a request, and how its output reads as an answer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.json import parse_json_markdown
from pydantic import PydanticUserError

from semantic_entropy_guard.case import Case
from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.integrations.langchain.replay.resampler import ModelCall
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.verdict import Verdict

_JSON_BLOCK = re.compile(r"\s*```(?:json)?[^`]*```\s*")


@dataclass(eq=False)
class Call:
    """Filled in as the request runs, and shared by all the guards around it."""

    request: ModelCall
    structure: Mapping[str, Any] | None = None  # set by `with_structured_output`
    run_id: UUID | None = None
    output: AIMessage | str | None = None
    case: Case | None = None  # of an agent's report, as the rules for agents read it
    verdict: Verdict | None = None
    checked_by: Checker | None = None
    shown: str | None = None  # what a guard put in the answer's place

    @property
    def messages(self) -> list[BaseMessage]:
        prompt = self.request.prompt
        return [HumanMessage(prompt)] if isinstance(prompt, str) else prompt

    @cached_property
    def prompt_text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @cached_property
    def _prompt_lines(self) -> frozenset[str]:
        return frozenset(self.prompt_text.splitlines())

    @property
    def text(self) -> str:
        """The output as the rest of the chain saw it, without any reasoning."""
        if self.shown is not None:
            return self.shown
        return "" if self.output is None else self._output_text

    @cached_property
    def _output_text(self) -> str:
        output = self.output or ""
        return without_reasoning(output if isinstance(output, str) else str(output.text))

    @property
    def calls_tools(self) -> bool:
        output = self.output
        return isinstance(output, AIMessage) and bool(
            output.tool_calls or output.invalid_tool_calls
        )

    @property
    def data(self) -> Any:
        """The JSON that a parser would read from the output, or `None`."""
        return None if self.output is None or self.shown is not None else self._output_data

    @cached_property
    def _output_data(self) -> Any:
        return _data(self.output or "")

    @property
    def schema(self) -> Mapping[str, Any] | None:
        return json_schema((self.structure or {}).get("schema"))

    def feeds(self, other: Call) -> bool:
        """Whether the output is in the other's prompt, and not just in context that both got."""
        text = self.text
        if not text or text not in other.prompt_text:
            return False
        shared = {line for line in self._prompt_lines & other._prompt_lines if line not in text}
        if not any(text in line or "\n" in text for line in shared):
            return True
        return text in "\n".join(x for x in other.prompt_text.splitlines() if x not in shared)


def json_schema(schema: Any) -> Mapping[str, Any] | None:
    """The JSON Schema of a class, a tool definition or a schema, where it has one."""
    if isinstance(schema, dict) and "properties" in schema:
        return schema
    with suppress(ValueError, TypeError, KeyError, PydanticUserError):
        return convert_to_json_schema(schema)
    return None


def render(output: AIMessage | str, *, structured: bool) -> str:
    """A model's output as the text to compare. A structured answer is its JSON."""
    text = output if isinstance(output, str) else str(output.text)
    is_only_data = not text.strip() or _JSON_BLOCK.fullmatch(text)
    data = _data(output) if structured or is_only_data else None
    return text if data is None else json.dumps(data, ensure_ascii=False, default=str)


def _data(output: AIMessage | str) -> Any:
    if isinstance(output, AIMessage) and output.tool_calls:
        arguments = [tool_call["args"] for tool_call in output.tool_calls]
        return arguments[0] if len(arguments) == 1 else arguments
    text = without_reasoning(output if isinstance(output, str) else output.text)
    with suppress(ValueError, RecursionError):
        data = parse_json_markdown(
            text, parser=lambda json_text: json.loads(json_text, strict=False)
        )
        return data if isinstance(data, dict | list) else None
    return None
