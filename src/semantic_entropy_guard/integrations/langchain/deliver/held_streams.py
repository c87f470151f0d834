"""Keeps a model's text from stream consumers until the verdict is in."""

import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.messages import AIMessage
from langchain_core.outputs import (
    ChatGeneration,
    ChatGenerationChunk,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.tracers.base import BaseTracer

from semantic_entropy_guard.integrations.langchain.deliver.messages import as_chunk
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG

# For each withheld model run, what is shown in its place.
StandIns = Mapping[UUID | None, AIMessage | str]

_TOKEN, _END = "on_llm_new_token", "on_llm_end"
_TEXT_EVENTS = (_TOKEN, "on_stream_event", _END)
_TOKEN_METHODS = (_TOKEN, "_on_llm_new_token", "on_stream_event")
_BASE_MODULES = {BaseCallbackHandler.__module__, *(c.__module__ for c in BaseTracer.__mro__)}


def is_stream(handler: BaseCallbackHandler) -> bool:
    """Whether it feeds `astream_events`, `astream_log` or a LangGraph stream."""
    return hasattr(_unwrapped(handler), "tap_output_iter")


def _shows_tokens(handler: BaseCallbackHandler) -> bool:
    """Whether it has code of its own for tokens, as a chat interface's handler or tracer does."""
    classes = (c for c in type(_unwrapped(handler)).__mro__ if c.__module__ not in _BASE_MODULES)
    return not is_stream(handler) and any(n in vars(c) for c in classes for n in _TOKEN_METHODS)


@dataclass(frozen=True)
class _Event:
    handler: BaseCallbackHandler
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    @property
    def run_id(self) -> UUID | None:
        return self.kwargs.get("run_id")

    @property
    def is_sample(self) -> bool:
        return SAMPLE_TAG in (self.kwargs.get("tags") or ())


class Hold:
    """One request's events. They flow until a model writes, and then wait for `release`."""

    def __init__(self, guards: int = 1) -> None:
        self.guards = guards  # how many have yet to decide
        self._events: list[_Event] = []
        self._first_text: dict[UUID, int] = {}  # where in the events each model began to write
        self._unannounced: set[UUID | None] = set()  # runs whose start was dropped
        self._muted: StandIns = {}
        self._lock = threading.Lock()

    def streams(self, handlers: list[BaseCallbackHandler]) -> list[BaseCallbackHandler]:
        """The handlers, with all events held for those that feed a stream."""
        return [Held(h, self, text_only=False) if is_stream(h) else h for h in handlers]

    def tokens(self, handlers: list[BaseCallbackHandler]) -> list[BaseCallbackHandler]:
        """The handlers, with a model's text held for those that show tokens."""
        return [Held(h, self, text_only=True) if _shows_tokens(h) else h for h in handlers]

    def model_writes(self, run_id: UUID) -> None:
        with self._lock:
            self._first_text.setdefault(run_id, len(self._events))

    def keeps(self, event: _Event) -> bool:
        """Take the event if it may not go out now."""
        with self._lock:
            if self.guards and (self._first_text or event.is_sample):
                self._events.append(event)
                return True
            return event.run_id in self._unannounced

    def mute(self, blanks: StandIns) -> None:
        """Keep these runs' text off the screen, even if all else goes out."""
        self._muted = blanks

    def release(self, stand_ins: StandIns) -> None:
        for event in self._drain(stand_ins):
            handle_event([event.handler], event.name, None, *event.args, **event.kwargs)

    async def arelease(self, stand_ins: StandIns) -> None:
        for event in self._drain(stand_ins):
            await ahandle_event([event.handler], event.name, None, *event.args, **event.kwargs)

    def _drain(self, stand_ins: StandIns) -> list[_Event]:
        with self._lock:
            events, first_text = self._events, self._first_text
            self._events, self._first_text = [], {}
            self.guards = max(0, self.guards - 1)
            tainted = (n for run_id, n in first_text.items() if run_id in stand_ins)
            safe = min(tainted, default=len(events))
            events[safe:] = list(self._redacted(events[safe:], stand_ins))
        # Some handlers stop at the first run that ends, which must not be a sample.
        events.sort(key=lambda event: event.is_sample)
        return list(self._without_muted(_with_tokens(events)))

    def _without_muted(self, events: Iterator[_Event]) -> Iterator[_Event]:
        for event in events:
            if event.run_id not in self._muted or event.name not in _TEXT_EVENTS:
                yield event
            elif event.name == _END:  # LangGraph shows the message; other handlers keep a record
                blank = replace(event, args=(_result(self._muted[event.run_id]),))
                yield blank if is_stream(event.handler) else event

    def _redacted(self, events: list[_Event], stand_ins: StandIns) -> Iterator[_Event]:
        """Any of these events may quote the answer: only close the runs that are open."""
        for event in events:
            if event.run_id in stand_ins:
                if event.name == _END:
                    yield replace(event, args=(_result(stand_ins[event.run_id]),))
                elif event.name.endswith("_start"):
                    yield replace(
                        event, args=(event.args[0], [""] if event.name == "on_llm_start" else [[]])
                    )
            elif event.name.endswith("_start"):
                self._unannounced.add(event.run_id)
            elif event.name == _END and not is_stream(event.handler):
                yield event  # such a handler may be counting costs
            elif event.name == "on_chain_end" and event.run_id not in self._unannounced:
                yield replace(event, args=({},), kwargs=event.kwargs | {"inputs": None})


class Held(BaseCallbackHandler):
    """Stands in for a handler, and hands its events to a `Hold`."""

    def __init__(self, target: BaseCallbackHandler, hold: Hold, *, text_only: bool) -> None:
        self.target, self.hold, self.text_only = target, hold, text_only

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("on_") and (not self.text_only or name in _TEXT_EVENTS):
            return self._gate(name)
        if name.startswith(("on_", "ignore_")) or name in ("run_inline", "raise_error"):
            return getattr(self.target, name)
        return super().__getattribute__(name)

    def _gate(self, name: str) -> Callable[..., Any]:
        method = getattr(self.target, name)

        def gate(*args: Any, **kwargs: Any) -> Any:
            kept = self.hold.keeps(_Event(self.target, name, args, kwargs))
            return None if kept else method(*args, **kwargs)

        async def async_gate(*args: Any, **kwargs: Any) -> None:
            if sending := gate(*args, **kwargs):
                await sending

        return async_gate if inspect.iscoroutinefunction(method) else gate


def _unwrapped(handler: BaseCallbackHandler) -> BaseCallbackHandler:
    return _unwrapped(handler.target) if isinstance(handler, Held) else handler


def _result(output: AIMessage | str) -> LLMResult:
    generation = (
        Generation(text=output) if isinstance(output, str) else ChatGeneration(message=output)
    )
    return LLMResult(generations=[[generation]])


def _with_tokens(events: list[_Event]) -> Iterator[_Event]:
    """A model that didn't stream gets its text as one token, which is what consumers wait for."""
    streamed = {event.run_id for event in events if event.name == _TOKEN}
    for event in events:
        if event.name == _END and event.run_id not in streamed and not event.is_sample:
            generation = event.args[0].generations[0][0]
            chunk = (
                ChatGenerationChunk(message=as_chunk(generation.message))
                if isinstance(generation, ChatGeneration)
                else GenerationChunk(text=generation.text)
            )
            token = {"token": generation.text, "chunk": chunk}
            yield replace(event, name=_TOKEN, args=(), kwargs=event.kwargs | token)
        yield event
