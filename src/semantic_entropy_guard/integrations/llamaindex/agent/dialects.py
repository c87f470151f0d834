"""How each kind of agent writes its decisions and keeps its history."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from llama_index.core.agent.react.types import ActionReasoningStep, ObservationReasoningStep
from llama_index.core.llms import ChatMessage, ChatResponse, TextBlock
from llama_index.core.llms.function_calling import FunctionCallingLLM

from semantic_entropy_guard.agents.transcript import (
    Decision,
    Entry,
    Result,
    Said,
    ToolCall,
    as_json,
)
from semantic_entropy_guard.text.literals import literals

_UNREADABLE = "Thought: (not in the required format)"
_LABEL = re.compile(r"^(Thought|Action|Action Input|Observation|Answer): ", re.MULTILINE)


class Functions:
    """A FunctionAgent's."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def decision(self, response: ChatResponse) -> Decision | None:
        calls = [ToolCall(one.tool_name, one.tool_kwargs) for one in self._selections(response)]
        return Decision(response.message.content or "", calls)

    def sample(self, response: ChatResponse) -> Decision:
        try:
            return self.decision(response) or _MALFORMED
        except ValueError, TypeError:
            return _MALFORMED

    def reply(self, text: str) -> ChatResponse:
        return _saying(text)

    def unreadable(self) -> ChatResponse:
        return _saying(_UNREADABLE)

    def without_text(self, response: ChatResponse) -> ChatResponse:
        blocks = [block for block in response.message.blocks if not isinstance(block, TextBlock)]
        return ChatResponse(message=response.message.model_copy(update={"blocks": blocks}))

    async def entries(
        self, ctx: Any, history: Sequence[ChatMessage], errors: Collection[str]
    ) -> list[Entry]:
        scratchpad = await ctx.store.get(self._agent.scratchpad_key, default=[])
        return list(self._read([*history, *scratchpad], errors))

    def _read(self, messages: Sequence[ChatMessage], errors: Collection[str]) -> Iterator[Entry]:
        """In a workflow, agents of both kinds write to one history."""
        calls: dict[Any, ToolCall] = {}
        for message in messages:
            text = message.content or ""
            if message.role == "tool":
                call = calls.get(message.additional_kwargs.get("tool_call_id"))
                yield Result(call or ToolCall("a tool", {}), text, text in errors)
            elif message.role != "assistant":
                yield Said("user" if message.role == "user" else "system", text)
            elif made := self._selections(ChatResponse(message=message)):
                calls = {one.tool_id: ToolCall(one.tool_name, one.tool_kwargs) for one in made}
                yield Said("assistant", "")
            else:
                yield from _stored(text)

    def _selections(self, response: ChatResponse) -> Any:
        llm = self._agent.llm
        if not isinstance(llm, FunctionCallingLLM):
            return []
        return llm.get_tool_calls_from_response(response, error_on_no_tool_call=False)


class ReAct(Functions):
    """A ReActAgent's."""

    def decision(self, response: ChatResponse) -> Decision | None:
        """`None` where the agent can't parse it either, and will ask the model again."""
        if not (text := response.message.content):
            return None
        try:
            step = self._agent.output_parser.parse(text, is_streaming=False)
        except ValueError, TypeError:
            return None
        if isinstance(step, ActionReasoningStep):
            return Decision(step.thought, [ToolCall(step.action, step.action_input)])
        # The user is shown all that follows the first label, which may be more than was parsed.
        return Decision(text.partition("Answer:")[2].strip() or step.response)

    def reply(self, text: str) -> ChatResponse:
        return _saying(f"Thought: I can't answer reliably.\nAnswer: {text}")

    def without_text(self, response: ChatResponse) -> ChatResponse:
        (call,) = self.sample(response).calls
        action = f"Action: {call.name}\nAction Input: {as_json(call.arguments)}"
        return _saying(f"Thought: I need a tool.\n{action}")

    async def entries(
        self, ctx: Any, history: Sequence[ChatMessage], errors: Collection[str]
    ) -> list[Entry]:
        is_retry = len(history) > 2 and history[-2].content == _UNREADABLE
        entries = list(self._read(history[: -2 if is_retry else None], errors))
        call = ToolCall("a tool", {})
        for step in await ctx.store.get(self._agent.reasoning_key, default=[]):
            if isinstance(step, ActionReasoningStep):
                call = ToolCall(step.action, step.action_input)
                entries.append(Said("assistant", ""))
            elif isinstance(step, ObservationReasoningStep):
                entries.append(Result(call, step.observation, step.observation in errors))
        return entries


_MALFORMED = Decision("", [ToolCall("", None)])


def _saying(text: str) -> ChatResponse:
    return ChatResponse(message=ChatMessage(role="assistant", content=text))


def _stored(message: str) -> Iterator[Entry]:
    """ReAct keeps an earlier turn as one text, in which the model's own guesses are no source."""
    if not message.startswith("Thought: "):
        yield Said("assistant", message)
        return
    _, *parts = _LABEL.split(message)
    name, call = "a tool", None
    for label, text in zip(parts[::2], map(str.strip, parts[1::2]), strict=True):
        if label == "Action":
            name = text
        elif label == "Action Input":
            data = next((data for data, _ in literals(text)), None)
            call = ToolCall(name, data if isinstance(data, dict) else {})
        elif label == "Observation" and call:  # without a call, the model wrote it itself
            yield Result(call, text)
            call = None
        elif label == "Answer":
            yield Said("assistant", text)
