"""Keeps whatever a request would send out early, until its verdicts are in."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.callbacks.manager import ahandle_event, handle_event
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import (
    ChatGeneration,
    ChatGenerationChunk,
    Generation,
    GenerationChunk,
    LLMResult,
)
from langchain_core.tracers.base import AsyncBaseTracer, BaseTracer

from semantic_entropy_guard.checking.sentences import remainder
from semantic_entropy_guard.integrations.langchain import internals
from semantic_entropy_guard.integrations.langchain.deliver.messages import (
    as_chunk,
    stand_in,
    with_text,
)
from semantic_entropy_guard.integrations.langchain.replay.resampler import SAMPLE_TAG

# For each of some model runs, what is shown in its place.
type StandIns = Mapping[UUID | None, AIMessage | str]

_TOKEN, _END, _CUSTOM = "on_llm_new_token", "on_llm_end", "on_custom_event"
_SHOWING_METHODS = (_TOKEN, "_on_llm_new_token", "on_stream_event", _CUSTOM)
_BASE_MODULES = {c.__module__ for c in (*BaseTracer.__mro__, *AsyncBaseTracer.__mro__)}
# The only events that outlive a redaction, so that each run still opens and closes, and what
# takes the place of their last argument.
_BLANKS: dict[str, Callable[[], Any]] = {
    "on_chain_start": dict,
    "on_chain_end": dict,
    "on_chat_model_start": lambda: [[]],
    "on_llm_start": lambda: [""],
    "on_retriever_start": str,
    "on_retriever_end": list,
    "on_tool_start": str,
    "on_tool_end": str,
}


def is_stream(handler: BaseCallbackHandler) -> bool:
    return internals.feeds_a_stream(_unwrapped(handler))


def _faces_user(handler: BaseCallbackHandler) -> bool:
    """Any other handler keeps the operator's record, and gets everything at once."""
    target = _unwrapped(handler)
    kind: Any = type(target)
    return is_stream(target) or (_shows_text(kind) and not internals.is_ambient(target))


@cache
def _shows_text(kind: type) -> bool:
    """Whether it has code of its own for tokens or custom events, as a chat interface's has."""
    classes = (c for c in kind.__mro__ if c.__module__ not in _BASE_MODULES)
    return any(name in vars(c) for c in classes for name in _SHOWING_METHODS)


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


@dataclass
class HeldWrite:
    """What the application wrote to a graph's stream, state or store, or sent as a custom event."""

    payload: Any
    send: internals.Write | None = None  # an event is sent as an event
    is_state: bool = False  # it is then sent even after a flag, with the reply in it
    asend: Callable[[Any], Awaitable[object]] | None = None  # for `send`, in an event loop
    is_sample = False


@dataclass(frozen=True)
class Release:
    """What the held events may not show.

    Args:
        withheld: Once one of these runs has begun to write, any event might quote it.
        muted: The runs that were neither checked nor delivered.
        quotes_muted: Whether an event's data gives one of those away.
        is_checked: False where the request failed before its writes were checked.
    """

    withheld: StandIns = field(default_factory=dict)
    muted: StandIns = field(default_factory=dict)
    quotes_muted: Callable[[Any], bool] = lambda _: False
    is_checked: bool = True


class Hold:
    """One request's events and writes. They flow until a model writes, and then wait."""

    def __init__(self, guards: int = 1) -> None:
        self.guards = guards  # how many have yet to decide
        self._queue: list[_Event | HeldWrite] = []
        self._first_text: dict[UUID, int] = {}  # where in the queue each model began to write
        self._blanked: set[UUID | None] = set()  # runs whose input was taken out
        self._sent: dict[UUID | None, str] = {}  # the sentences that went out ahead, by run
        self._lock = threading.Lock()

    def held(self, handlers: list[BaseCallbackHandler]) -> list[BaseCallbackHandler]:
        """The handlers, with those that a user may be watching behind this hold."""
        return [Held(h, self) if _faces_user(h) and not self._holds(h) else h for h in handlers]

    def stream(self, send: internals.Write) -> internals.Write:
        return lambda payload: None if self.keeps(HeldWrite(payload, send)) else send(payload)

    def state(self, send: internals.Write) -> internals.Write:
        return lambda update: None if self.keeps(HeldWrite(update, send, True)) else send(update)

    @property
    def writes(self) -> list[HeldWrite]:
        """They are delivered like the output, so they are checked with it."""
        with self._lock:
            queue = list(self._queue)
        events = (e for e in queue if isinstance(e, _Event) and e.name == _CUSTOM)
        writes = [write for write in queue if isinstance(write, HeldWrite)]
        return writes + [HeldWrite(event.args[-1]) for event in events]

    @property
    def is_empty(self) -> bool:
        return not self._queue

    def model_writes(self, run_id: UUID) -> None:
        with self._lock:
            self._first_text.setdefault(run_id, len(self._queue))

    def keeps(self, item: _Event | HeldWrite) -> bool:
        """Take it if it may not go out now."""
        with self._lock:
            if kept := bool(self.guards and (self._first_text or item.is_sample)):
                self._queue.append(item)
        return kept

    def send_token(self, run_id: UUID, text: str) -> bool:
        """Send a sentence that has passed ahead of all else. False if no handler gets it."""
        for event in (events := self._ahead(run_id, text)):
            handle_event([event.handler], event.name, None, **event.kwargs)
        return bool(events)

    async def asend_token(self, run_id: UUID, text: str) -> bool:
        for event in (events := self._ahead(run_id, text)):
            await ahandle_event([event.handler], event.name, None, **event.kwargs)
        return bool(events)

    def release(self, release: Release) -> None:
        for item in self._drain(release):
            if isinstance(item, _Event):
                handle_event([item.handler], item.name, None, *item.args, **item.kwargs)
            elif item.send:
                item.send(item.payload)

    async def arelease(self, release: Release) -> None:
        for item in self._drain(release):
            if isinstance(item, _Event):
                await ahandle_event([item.handler], item.name, None, *item.args, **item.kwargs)
            elif item.asend:
                await item.asend(item.payload)
            elif item.send:
                item.send(item.payload)

    def _ahead(self, run_id: UUID, text: str) -> list[_Event]:
        """A token for each handler. None after an earlier model: this run's start is then held."""
        with self._lock:
            if self._first_text.keys() != {run_id}:
                return []
            events = (e for e in self._queue if isinstance(e, _Event) and e.name == _TOKEN)
            last = {id(event.handler): event for event in events if event.run_id == run_id}
            if last:
                self._sent[run_id] = self._sent.get(run_id, "") + text
        return [_as_token(event, _bare(event.kwargs.get("chunk"), text)) for event in last.values()]

    def _holds(self, handler: BaseCallbackHandler) -> bool:
        return isinstance(handler, Held) and (handler.hold is self or self._holds(handler.target))

    def _drain(self, release: Release) -> list[_Event | HeldWrite]:
        with self._lock:
            self.guards = max(0, self.guards - 1) if release.is_checked else 0
            tainted = [n for run_id, n in self._first_text.items() if run_id in release.withheld]
            safe = min(tainted, default=len(self._queue))
            allowed = (self._allowed(i, release, n >= safe) for n, i in enumerate(self._queue))
            queue = [item for item in allowed if item is not None]
            if self.guards:  # the next one may be stricter
                self._queue, self._first_text = queue, dict.fromkeys(self._first_text, 0)
                return []
            self._queue, self._first_text = [], {}
        # Some handlers stop at the first run that ends, which must not be a sample.
        queue.sort(key=lambda item: item.is_sample)
        return list(_with_tokens(queue, release, self._sent))

    def _allowed(
        self, item: _Event | HeldWrite, release: Release, is_tainted: bool
    ) -> _Event | HeldWrite | None:
        if isinstance(item, HeldWrite):
            return item if not is_tainted or (item.is_state and release.is_checked) else None
        shown = release.withheld.get(item.run_id, release.muted.get(item.run_id))
        if item.name == _END:
            is_hidden = shown is not None or is_tainted or item.is_sample
            return replace(item, args=(_result(item.args[0], shown),)) if is_hidden else item
        if item.name in (_TOKEN, "on_stream_event"):
            is_sent = item.name == _TOKEN and item.run_id in self._sent
            return item if shown is None and not (is_tainted or is_sent) else None
        if not (is_tainted or release.quotes_muted([item.args[-1:], item.kwargs.get("inputs")])):
            return item
        if item.name.endswith("_start"):
            self._blanked.add(item.run_id)
        kwargs = item.kwargs | ({"inputs": None} if "inputs" in item.kwargs else {})
        if item.name in _BLANKS:
            return replace(item, args=(*item.args[:-1], _BLANKS[item.name]()), kwargs=kwargs)
        is_error = item.name.endswith("_error") and not is_stream(item.handler)
        return replace(item, kwargs=kwargs) if is_error else None

    def without_input(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        """A streamed step tells its input as it ends, which for a guard is after the release."""
        is_blanked = "inputs" in kwargs and kwargs.get("run_id") in self._blanked
        return kwargs | {"inputs": None} if is_blanked else kwargs


class Held(BaseCallbackHandler):
    """Stands in for a handler, and hands its events to a `Hold`."""

    def __init__(self, target: BaseCallbackHandler, hold: Hold) -> None:
        self.target, self.hold = target, hold

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("on_"):
            return self._gate(name)
        if name.startswith("ignore_") or name in ("run_inline", "raise_error"):
            return getattr(self.target, name)
        return super().__getattribute__(name)

    def __eq__(self, other: object) -> bool:
        """So that a model which has the same handler doesn't add it a second time."""
        return self is other or self.target == other

    def __hash__(self) -> int:
        return hash(self.target)

    def _gate(self, name: str) -> Callable[..., Any]:
        target, hold = self.target, self.hold
        method = getattr(target, name)

        def gate(*args: Any, **kwargs: Any) -> Any:
            if hold.keeps(_Event(target, name, args, kwargs)):
                return None
            sent = method(*args, **hold.without_input(kwargs))
            if name == "on_tool_start":
                internals.hold_tool_deltas(hold.stream)
            return sent

        async def async_gate(*args: Any, **kwargs: Any) -> None:
            if sending := gate(*args, **kwargs):
                await sending

        return async_gate if inspect.iscoroutinefunction(method) else gate


def _unwrapped(handler: BaseCallbackHandler) -> BaseCallbackHandler:
    return _unwrapped(handler.target) if isinstance(handler, Held) else handler


def _result(real: LLMResult, shown: AIMessage | str | None) -> LLMResult:
    """A model's result with other text. A handler that shows tokens may count them too."""
    if shown is None:
        message = getattr(real.generations[0][0], "message", None)
        shown = stand_in(message, "") if isinstance(message, AIMessage) else ""
    generation = Generation(text=shown) if isinstance(shown, str) else ChatGeneration(message=shown)
    costs = {k: v for k, v in (real.llm_output or {}).items() if k in ("model_name", "token_usage")}
    return LLMResult(generations=[[generation]], llm_output=costs or None)


def _with_tokens(
    queue: list[_Event | HeldWrite], release: Release, sent: Mapping[UUID | None, str]
) -> Iterator[_Event | HeldWrite]:
    """A model that didn't stream gets its text as one token, which is what consumers wait for."""
    done = {e.run_id for e in queue if isinstance(e, _Event) and e.name == _TOKEN}
    done |= release.muted.keys() - release.withheld.keys()
    for item in queue:
        is_end = isinstance(item, _Event) and item.name == _END and not item.is_sample
        if isinstance(item, _Event) and is_end and item.run_id not in done:
            generation = item.args[0].generations[0][0]
            said = getattr(generation, "message", generation.text)
            if item.run_id in sent:
                rest = remainder(sent[item.run_id], generation.text)
                said = rest if isinstance(said, str) else with_text(said, rest)
            yield _as_token(item, said)
        yield item


def _as_token(event: _Event, said: AIMessage | str) -> _Event:
    chunk = (
        GenerationChunk(text=said)
        if isinstance(said, str)
        else ChatGenerationChunk(message=as_chunk(said))
    )
    token = {"token": chunk.text, "chunk": chunk}
    return replace(event, name=_TOKEN, args=(), kwargs=event.kwargs | token)


def _bare(chunk: Any, text: str) -> AIMessage | str:
    """This text as a piece of the chunk's message, with nothing else of it."""
    return AIMessageChunk(content=text, id=chunk.message.id) if hasattr(chunk, "message") else text
