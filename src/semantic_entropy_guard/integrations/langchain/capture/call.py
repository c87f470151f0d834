"""One model call of a request, and how its output reads as an answer."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import ToolCall
from langchain_core.utils.function_calling import convert_to_json_schema
from langchain_core.utils.json import parse_json_markdown
from pydantic import PydanticUserError

from semantic_entropy_guard.agents.notices import is_notice
from semantic_entropy_guard.agents.step import Ruling
from semantic_entropy_guard.case import Case
from semantic_entropy_guard.integrations.langchain.capture.output_parts import texts_in
from semantic_entropy_guard.integrations.langchain.replay.resampler import ModelCall
from semantic_entropy_guard.text.reasoning import without_reasoning
from semantic_entropy_guard.trace import ModelRun

_FREE_CHOICES = (None, False, "auto", "none")
_JSON_BLOCK = re.compile(r"\s*```(?:json)?[^`]*```\s*")


@dataclass(eq=False)
class Call(ModelRun):
    """Filled in as the request runs, and shared by all the guards around it."""

    request: ModelCall
    structure: Mapping[str, Any] | None = None  # set by `with_structured_output`
    run_id: UUID | None = None
    output: AIMessage | str | None = None
    case: Case | None = None  # of an agent's report, as the rules for agents read it
    verifier_question: str | None = None  # of a report that is read like a chain's answer
    ruling: Ruling | None = None  # on its tool calls
    permitted: AIMessage | None = None  # those calls, with their permits
    ruled: AIMessage | None = None  # the message as the ruling leaves it
    passed: str = ""  # the start of its text, as far as that passed while it was being written
    sent: str = ""  # as much of that as a stream has been sent

    @property
    def messages(self) -> list[BaseMessage]:
        prompt = self.request.prompt
        return [HumanMessage(prompt)] if isinstance(prompt, str) else prompt

    @cached_property
    def prompt_text(self) -> str:
        return "\n".join(message.text for message in self.messages)

    @cached_property
    def supplied(self) -> list[str]:
        return [str(message.text) for message in self.messages if not self.is_reply(message)]

    @cached_property
    def replies(self) -> list[BaseMessage]:
        """What the assistant has said. Outside the dialogue, its role only carries material."""
        users = [n for n, m in enumerate(self.messages) if is_from(m, HumanMessage, "user")]
        dialogue = range(users[0], users[-1]) if users else range(0)
        return [
            message
            for place, message in enumerate(self.messages)
            if is_from(message, AIMessage, "assistant")
            and (place in dialogue or message.id or getattr(message, "tool_calls", None))
        ]

    def is_reply(self, message: BaseMessage) -> bool:
        return id(message) in self._reply_ids

    @cached_property
    def _reply_ids(self) -> set[int]:
        return set(map(id, self.replies))

    @cached_property
    def passages(self) -> list[str]:  # type: ignore[override]
        """The tools' results in its prompt."""
        results = (str(m.text) for m in self.messages if isinstance(m, ToolMessage))
        return [text for text in results if not is_notice(text)]

    @property
    def model(self) -> object:
        return self.request.model

    @property
    def is_finished(self) -> bool:
        return self.output is not None

    @property
    def message_id(self) -> str | None:
        return getattr(self.output, "id", None)

    @property
    def reasoning(self) -> str:
        if self.shown is not None or self.output is None:
            return ""
        return "\n".join(texts_in(self.output)).replace(self.text, "\n", 1)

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
    def tool_calls(self) -> list[ToolCall]:
        return self.output.tool_calls if isinstance(self.output, AIMessage) else []

    @property
    def is_forced(self) -> bool:
        """Whether the model had to call a tool."""
        choice = self.request.arguments.get("tool_choice")
        return (choice.get("type") if isinstance(choice, dict) else choice) not in _FREE_CHOICES

    @cached_property
    def has_results(self) -> bool:
        return any(isinstance(message, ToolMessage) for message in self.messages)

    @property
    def is_agents(self) -> bool:
        return self.calls_tools or "tools" in self.request.arguments or self.has_results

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
        return data_in(self.output or "")

    @property
    def schema(self) -> Mapping[str, Any] | None:
        return json_schema((self.structure or {}).get("schema"))

    def was_given(self, message: BaseMessage) -> bool:
        return id(message) in self._given or message.id in self._given

    @cached_property
    def _given(self) -> set[int | str]:
        return {key for message in self.messages for key in (id(message), message.id) if key}

    def wrote(self, message: BaseMessage) -> bool:
        """Whether the message says no more than the model did."""
        own = self.output
        return isinstance(own, AIMessage) and (own.text, own.additional_kwargs) == (
            message.text,
            message.additional_kwargs,
        )


def is_from(message: BaseMessage, kind: type[BaseMessage], role: str) -> bool:
    return isinstance(message, kind) or (isinstance(message, ChatMessage) and message.role == role)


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
    data = data_in(output) if structured or is_only_data else None
    return text if data is None else json.dumps(data, ensure_ascii=False, default=str)


def data_in(output: AIMessage | str) -> Any:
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
