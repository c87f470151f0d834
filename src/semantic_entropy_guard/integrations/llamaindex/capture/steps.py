"""What is recorded of one request: the steps that wrote text, and their model calls."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CompletionResponse
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from pydantic import BaseModel

from semantic_entropy_guard.checking.checker import Checker
from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.trace import ModelRun
from semantic_entropy_guard.trace.verdicts import Check
from semantic_entropy_guard.verdict import Verdict


@dataclass(eq=False)
class Call:
    """One call to a live model."""

    model: LLM
    method: str  # "chat", "complete" or "structured_predict", also for an async or streamed call
    arguments: Mapping[str, Any]  # all by name
    result: Any = None
    response: ChatResponse | CompletionResponse | None = None  # of a stream, the last
    deltas: dict[str, list[str]] = field(default_factory=dict)  # by span: methods nest
    error: Exception | None = None

    @property
    def text(self) -> str:
        return "".join(next(iter(self.deltas.values()))) if self.deltas else text_of(self.result)

    @cached_property
    def messages(self) -> list[ChatMessage]:
        if self.method == "chat":
            return list(self.arguments["messages"])
        prompt = self.arguments["prompt"]
        if self.method == "complete":
            return [ChatMessage(content=prompt)]
        return list(prompt.format_messages(**self.arguments))

    @cached_property
    def prompt_text(self) -> str:
        return "\n".join(message.content or "" for message in self.messages)


@dataclass(frozen=True)
class InnerCheck:
    """What a guard further in made of an answer."""

    verdict: Verdict
    replaced: bool
    checker: Checker
    plan: Sequence[Verdict | Check]  # for a guard with other settings to go through again


@dataclass(eq=False)
class Step(ModelRun):
    """One run of a synthesizer, or one model call outside any, or a guarded engine's answer."""

    query: str
    synthesizer: BaseSynthesizer | None = None
    method: str = ""  # of the synthesizer: "synthesize" or "get_response"
    arguments: Mapping[str, Any] = field(default_factory=dict)
    passages: Sequence[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    result: Any = None
    inner: InnerCheck | None = None

    @property
    def model(self) -> LLM | None:
        return self.calls[-1].model if self.calls else None

    @property
    def text(self) -> str:
        """A stream has no text of its own: it is that of the last call."""
        return text_of(self.result) or (self.calls[-1].text if self.calls else "")

    @property
    def supplied(self) -> list[str]:
        """Of its first call."""
        messages = self.calls[0].messages if self.calls else []
        return [message.content or "" for message in messages if message.role != "assistant"]

    @property
    def data(self) -> object:
        text = self.text
        try:
            return json.loads(text) if text.startswith(("{", "[")) else None
        except ValueError, RecursionError:
            return None

    @property
    def schema(self) -> dict[str, Any] | None:
        data = getattr(self.result, "response", self.result) or self.calls[-1].result
        is_data = isinstance(data, BaseModel) and not isinstance(data, ModelResponse)
        return type(data).model_json_schema() if is_data else None

    @property
    def had_nothing(self) -> bool:
        """Whether a synthesizer only said that it was given no passages."""
        stock = internals.empty_response_of(self.synthesizer)
        return not self.passages and self.text == stock

    def fits_in(self, call: Call) -> bool:
        """Whether this one call is given all the passages."""
        prompt = "".join(call.prompt_text.split())  # packing changes the spaces
        return all("".join(passage.split()) in prompt for passage in self.passages)


ModelResponse = ChatResponse | CompletionResponse


def plain_model(llm: LLM) -> LLM:
    return llm.llm if isinstance(llm, StructuredLLM) else llm


def text_of(result: Any) -> str:
    """What a model, a synthesizer or an engine returned. Data is its JSON; a stream is empty."""
    if isinstance(result, str):
        return result
    if isinstance(result, ChatResponse):
        return result.message.content or ""
    if isinstance(result, CompletionResponse):
        return result.text
    if isinstance(result, BaseModel):
        return result.model_dump_json()
    if isinstance(result, dict | list):
        return json.dumps(result, ensure_ascii=False, default=str, skipkeys=True)
    if result is None or isinstance(result, Iterator | AsyncIterator):
        return ""
    for name in ("response", "response_txt"):
        if hasattr(result, name):
            return text_of(getattr(result, name))
    return str(result)
