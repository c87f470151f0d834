"""Shadow mode: checks and records answers off the request's path, and changes nothing."""

import copy
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from inspect import BoundArguments
from typing import TYPE_CHECKING, Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.chat_engine.types import BaseChatEngine, StreamingAgentChatResponse
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from pydantic import PrivateAttr

from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.integrations.llamaindex.capture import recorder
from semantic_entropy_guard.integrations.llamaindex.capture.scope import (
    Stream,
    keep_in,
    scope,
)
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.engines import (
    GuardedChatEngine,
    GuardedQueryEngine,
)
from semantic_entropy_guard.integrations.llamaindex.options import Options
from semantic_entropy_guard.integrations.shadow import check_later, finish_at_sigterm
from semantic_entropy_guard.sampling.background import Background

if TYPE_CHECKING:
    from semantic_entropy_guard.guard import SemanticEntropyGuard


class ShadowHandler(NullSpanHandler):
    """Checks the answer of every query engine and chat engine that isn't guarded already.

    get_dispatcher().add_span_handler(ShadowHandler(guard))
    """

    _options: Options = PrivateAttr()
    _background: Background = PrivateAttr()
    _reviews: dict[str, Review] = PrivateAttr(default_factory=dict)

    def __init__(self, guard: "SemanticEntropyGuard") -> None:
        super().__init__()
        self._options = Options(checker=guard.checker, actions=guard.actions)
        self._background = guard.background
        recorder.install()
        finish_at_sigterm(guard.background)

    def span_enter(  # type: ignore[override]
        self, id_: str, bound_args: BoundArguments, instance: Any = None, **_: Any
    ) -> None:
        if (
            scope.get() is None
            and internals.method_of(id_) in ("query", "chat")
            and isinstance(instance, BaseQueryEngine | BaseChatEngine)
            and not isinstance(instance, GuardedQueryEngine | GuardedChatEngine)
        ):
            review = Review(self._options, instance, recorder.query_in(bound_args))
            self._reviews[id_] = review
            review.scope = replace(
                review.scope, on_chat_streamed=partial(self._check_later, review)
            )
            scope.set(review.scope)

    def span_exit(  # type: ignore[override]
        self, id_: str, instance: Any = None, result: Any = None, err: Any = None, **_: Any
    ) -> None:
        # A chat engine reads its own stream, in a thread or a task that inherits the scope.
        if internals.method_of(id_) == "write_response_to_history" and err is None:
            current = scope.get()
            if current and current.on_chat_streamed:
                current.on_chat_streamed(instance.response)
        if (review := self._reviews.pop(id_, None)) is None:
            return
        scope.set(None)
        if isinstance(result, Stream):
            keep_in(review.scope, result)
            tokens: Any = result.response_gen
            follow: Any = self._afollow if isinstance(tokens, AsyncIterator) else self._follow
            result.response_gen = follow(review, tokens)
        elif not isinstance(result, StreamingAgentChatResponse | None):
            self._check_later(review, copy.copy(result))  # the application may change its own

    span_drop = span_exit  # type: ignore[assignment]

    def _follow(self, review: Review, tokens: Iterator[str]) -> Iterator[str]:
        seen = []
        for token in tokens:
            seen.append(token)
            yield token
        self._check_later(review, "".join(seen))

    async def _afollow(self, review: Review, tokens: AsyncIterator[str]) -> AsyncIterator[str]:
        seen = []
        async for token in tokens:
            seen.append(token)
            yield token
        self._check_later(review, "".join(seen))

    def _check_later(self, review: Review, output: Any) -> None:
        judge = partial(review.judge, output)
        check_later(self._background, judge, partial(review.give_up, output))
