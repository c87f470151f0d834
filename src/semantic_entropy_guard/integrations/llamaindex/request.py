"""One request through a guarded engine: record, check, deliver."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import is_dataclass
from typing import Any

from llama_index.core.base.response.schema import (
    AsyncStreamingResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.chat_engine.types import StreamingAgentChatResponse

from semantic_entropy_guard.decision.actions import SUMMARY_KEY
from semantic_entropy_guard.errors import SetupError
from semantic_entropy_guard.integrations.llamaindex.capture.scope import (
    Stream,
    arecorded,
    recorded,
    within,
)
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.deliver.response import (
    aone_token,
    deliver,
    one_token,
    streamed,
)
from semantic_entropy_guard.integrations.llamaindex.deliver.sentences import SentenceStream
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.trace.errors import hide_unchecked_text
from semantic_entropy_guard.verdict import Guarded, Verdict


def run(review: Review, ask: Callable[[], Any], store: Callable[[str], object] = str) -> Any:
    """A `Guarded`, or a stream that is checked as it ends. `store` is for a `SentenceStream`."""
    with ExitStack() as cleanup:
        cleanup.enter_context(closing(review))
        review.sample_early(None)
        with _recording(review):
            response = ask()
            if _stays_a_stream(review, response):
                cleanup.pop_all()
                return _stream(review, response, store, is_async=False)
            whole = _whole(response)
        return _finish(review, response, whole, review.judge(whole))


async def arun(
    review: Review, ask: Callable[[], Awaitable[Any]], store: Callable[[str], object] = str
) -> Any:
    with ExitStack() as cleanup:
        cleanup.enter_context(closing(review))
        review.sample_early(asyncio.get_running_loop())
        with _recording(review):
            response = await ask()
            if _stays_a_stream(review, response):
                cleanup.pop_all()
                is_async = not isinstance(response, StreamingResponse)
                return _stream(review, response, store, is_async=is_async)
            if isinstance(response, AsyncStreamingResponse):
                whole: Any = await response.get_response()
            elif isinstance(response, StreamingResponse):
                whole = await asyncio.to_thread(_whole, response)
            else:
                whole = _whole(response)
        verdict = await review.ajudge(whole)
        return await off_loop(_finish, review, response, whole, verdict)  # on_flag blocks


@contextmanager
def _recording(review: Review) -> Iterator[None]:
    try:
        with within(review.scope):
            yield
    except Exception as error:
        hide_unchecked_text(error, review.trace.runs)
        raise


def _whole(response: Any) -> Any:
    if isinstance(response, Stream):
        return Response(str(response), response.source_nodes, response.metadata)
    if not is_dataclass(response):
        raise SetupError(
            f"The engine returned a {type(response).__name__}, which has no place for a verdict. "
            "Return text or a Response."
        )
    return response


def _finish(review: Review, response: Any, whole: Any, verdict: Verdict) -> Guarded[Any]:
    shown = deliver(review, whole, verdict)
    if isinstance(response, StreamingResponse):
        shown = streamed(StreamingResponse, shown, one_token(shown))
    elif isinstance(response, AsyncStreamingResponse):
        shown = streamed(AsyncStreamingResponse, shown, aone_token(shown))
    return Guarded(shown, verdict)


def _stays_a_stream(review: Review, response: Any) -> bool:
    is_wanted = review.options.live or review.options.sentences
    return is_wanted and isinstance(response, Stream | StreamingAgentChatResponse)


def _stream(
    review: Review, response: Any, store: Callable[[str], object], *, is_async: bool
) -> Any:
    if review.options.live:
        return _live(review, response, is_async=is_async)
    return SentenceStream(review, response, store, is_async=is_async).stream


def _live(review: Review, response: Any, *, is_async: bool) -> Any:
    seen: list[str] = []

    def whole() -> Response:
        return Response("".join(seen), response.source_nodes, stream.metadata)

    def tokens() -> Iterator[str]:
        with closing(review):
            for token in recorded(response.response_gen, review.scope):
                seen.append(token)
                yield token
            stream.metadata[SUMMARY_KEY] = review.judge(whole()).summary()

    async def atokens() -> AsyncIterator[str]:
        with closing(review):
            async for token in arecorded(response.async_response_gen(), review.scope):
                seen.append(token)
                yield token
            stream.metadata[SUMMARY_KEY] = (await review.ajudge(whole())).summary()

    stream = streamed(type(response), response, atokens() if is_async else tokens())
    stream.metadata = dict(stream.metadata or {})
    return stream
