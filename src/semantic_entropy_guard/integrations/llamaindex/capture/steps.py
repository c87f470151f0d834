"""What is recorded of one request: the steps that wrote text, and their model calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from llama_index.core.llms import LLM, ChatMessage, ChatResponse, CompletionResponse
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from pydantic import BaseModel

from semantic_entropy_guard.capture.passages import Ranking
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


@dataclass(eq=False)
class Step:
    """One run of a synthesizer, or one model call outside any, or a guarded engine's answer."""

    query: str
    synthesizer: BaseSynthesizer | None = None
    method: str = ""  # of the synthesizer: "synthesize" or "get_response"
    arguments: Mapping[str, Any] = field(default_factory=dict)
    passages: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    result: Any = None
    verdict: Verdict | None = None  # of a guard further in
    replaced: bool = False  # whether that guard withheld the answer

    @property
    def text(self) -> str:
        """A stream has no text of its own: it is that of the last call."""
        return text_of(self.result) or (self.calls[-1].text if self.calls else "")

    @property
    def schema(self) -> dict[str, Any] | None:
        data = getattr(self.result, "response", self.result) or self.calls[-1].result
        is_data = isinstance(data, BaseModel) and not isinstance(data, ModelResponse)
        return type(data).model_json_schema() if is_data else None

    def fits_in(self, call: Call) -> bool:
        """Whether this one call is given all the passages."""
        prompt = "".join(call.prompt_text.split())  # packing changes the spaces
        return all("".join(passage.split()) in prompt for passage in self.passages)


@dataclass(eq=False)
class Trace:
    """One request. `run_id` is its outermost span's."""

    run_id: str | None = None
    steps: list[Step] = field(default_factory=list)
    queries: list[str] = field(default_factory=list)  # what retrievers were asked
    retrieved: list[str] = field(default_factory=list)
    ranking: Ranking = field(default_factory=Ranking)
    on_call: Callable[[Step, Call], None] | None = None
    on_chat_streamed: Callable[[str], None] | None = None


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
    inner = getattr(result, "response", None) or getattr(result, "response_txt", None)
    return "" if inner is None else text_of(inner)
