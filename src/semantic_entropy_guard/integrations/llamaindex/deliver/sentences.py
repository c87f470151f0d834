"""`stream="sentences"`: an engine's stream, with each sentence sent once it has passed."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import closing
from typing import Any

from llama_index.core.base.response.schema import Response
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse

from semantic_entropy_guard.checking.sentences import SentenceGate, continued, remainder
from semantic_entropy_guard.integrations.llamaindex.capture.scope import arecorded, recorded
from semantic_entropy_guard.integrations.llamaindex.capture.steps import text_of
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.integrations.llamaindex.deliver.response import deliver, streamed
from semantic_entropy_guard.sampling.threads import off_loop
from semantic_entropy_guard.verdict import Verdict


class SentenceStream:
    """`stream` is what the user reads. `store` is given all that it showed, as it ends."""

    def __init__(
        self, review: Review, response: Any, store: Callable[[str], object], *, is_async: bool
    ) -> None:
        self._review, self._response, self._store = review, response, store
        self._gate, self._text = SentenceGate(review.checker, review.case_so_far), ""
        tokens = self._atokens() if is_async else self._tokens()
        self.stream = streamed(type(response), response, tokens)
        # Sources can be shown early, unless an earlier model call may have written some.
        self._show(response if len(review.trace.runs) < 2 else Response(None), metadata={})

    def _tokens(self) -> Iterator[str]:
        review = self._review
        with closing(review):
            for token in recorded(self._response.response_gen, review.scope):
                self._text += token
                if new := self._gate.advance(self._text):
                    yield new
            whole = self._whole()
            yield self._rest(whole, review.judge(whole))

    async def _atokens(self) -> AsyncIterator[str]:
        review = self._review
        with closing(review):
            async for token in arecorded(self._response.async_response_gen(), review.scope):
                self._text += token
                if new := await self._gate.aadvance(self._text):
                    yield new
            whole = self._whole()
            yield await off_loop(self._rest, whole, await review.ajudge(whole))

    def _whole(self) -> Any:
        response = self._response
        if isinstance(response, StreamingAgentChatResponse):
            return AgentChatResponse(self._text, response.sources, response.source_nodes)
        return Response(self._text, response.source_nodes, response.metadata)

    def _rest(self, whole: Any, verdict: Verdict) -> str:
        shown, sent = deliver(self._review, whole, verdict), self._gate.passed
        self._show(shown, shown.metadata)
        self._store(continued(sent, text_of(shown)))
        return remainder(sent, text_of(shown))

    def _show(self, response: Any, metadata: dict[str, Any]) -> None:
        self.stream.source_nodes, self.stream.metadata = response.source_nodes, metadata
        if isinstance(self.stream, StreamingAgentChatResponse):
            self.stream.sources = getattr(response, "sources", [])
