"""Which request the running code belongs to, through threads, tasks and streams."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from llama_index.core.base.response.schema import AsyncStreamingResponse, StreamingResponse

from semantic_entropy_guard.integrations.llamaindex.capture.steps import Call, Step
from semantic_entropy_guard.trace import Trace

Stream = StreamingResponse | AsyncStreamingResponse


@dataclass(frozen=True)
class Scope:
    """Where in a request the running code is."""

    trace: Trace[Step]
    query: str = ""
    step: Step | None = None
    call: Call | None = None
    run_id: str | None = None  # of the request's outermost span
    on_call: Callable[[Step, Call], None] | None = None
    on_chat_streamed: Callable[[str], None] | None = None


scope: ContextVar[Scope | None] = ContextVar("semantic_entropy_scope", default=None)


@contextmanager
def within(inner: Scope) -> Iterator[None]:
    token = scope.set(inner)
    try:
        yield
    finally:
        scope.reset(token)


def recorded(tokens: Iterator[str], inner: Scope) -> Iterator[str]:
    """A stream calls the model only as it is read, so the scope has to go with it."""
    while True:
        with within(inner):
            token = next(tokens, None)
        if token is None:
            return
        yield token


async def arecorded(tokens: AsyncIterator[str], inner: Scope) -> AsyncIterator[str]:
    while True:
        with within(inner):
            token = await anext(tokens, None)
        if token is None:
            return
        yield token


def keep_in(inner: Scope, response: Any) -> None:
    """Record what a streaming response does when it is read."""
    if isinstance(response, Stream):
        tokens: Any = response.response_gen
        follow: Any = arecorded if isinstance(tokens, AsyncIterator) else recorded
        response.response_gen = follow(tokens, inner)
