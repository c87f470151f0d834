"""Applies a verdict to an engine's response."""

from collections.abc import AsyncGenerator, Generator
from dataclasses import dataclass, replace
from typing import Any

from llama_index.core.base.response.schema import (
    AsyncStreamingResponse,
    PydanticResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.chat_engine.types import AgentChatResponse, StreamingAgentChatResponse
from llama_index.core.chat_engine.utils import (
    aresponse_gen_from_query_engine,
    response_gen_from_query_engine,
)
from llama_index.core.schema import NodeWithScore
from llama_index.core.tools import ToolOutput

from semantic_entropy_guard.capture.prompts import take_passages
from semantic_entropy_guard.decision.actions import SUMMARY_KEY
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Stream, scope
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Step, text_of
from semantic_entropy_guard.integrations.llamaindex.check import Review
from semantic_entropy_guard.trace import Trace
from semantic_entropy_guard.trace.wording import spaced
from semantic_entropy_guard.verdict import Verdict

_QueryResponse = Response | PydanticResponse | Stream


@dataclass
class ChatStream(StreamingAgentChatResponse):
    """A chat stream that has a place for the verdict's summary."""

    metadata: dict[str, Any] | None = None


def deliver(review: Review, response: Any, verdict: Verdict) -> Any:
    """What the user gets for a whole response."""
    options, trace = review.options, review.trace
    steps = review.checked or trace.runs  # any of them may have written an untraced answer
    evidence = [passage for step in steps for passage in review.lineage.evidence(step)]
    is_withheld = not options.actions.delivers(verdict)
    was_replaced = any(s.inner and s.inner.replaced and s.inner.verdict is verdict for s in steps)
    if is_withheld and not was_replaced:
        value = options.actions.substitute(
            verdict,
            text_fits=not isinstance(response, PydanticResponse),
            may_raise=not options.include_verdict,
            **review.edits(verdict, response),
        )
        written = [text_of(response), *(step.text for step in steps)]
        response = _Censor(written, "\n".join(evidence + _unused(trace, steps))).apply(
            response, value
        )
    response = replace(
        response, metadata={**(response.metadata or {}), SUMMARY_KEY: verdict.summary()}
    )
    if outer := scope.get():
        shown = Step(review.scope.query, passages=evidence, result=text_of(response))
        outer.trace.add_run(replace(shown, inner=review.outcome(verdict)))
    return response


def streamed(like: type, response: Any, tokens: Any) -> Any:
    """A stream of this class, with the response's sources and metadata."""
    common = {"source_nodes": response.source_nodes, "metadata": getattr(response, "metadata", {})}
    if like in (StreamingResponse, AsyncStreamingResponse):
        return like(tokens, **common)
    stream = ChatStream(text_of(response), response.sources, is_writing_to_memory=False, **common)
    if isinstance(tokens, AsyncGenerator):
        stream.achat_stream = aresponse_gen_from_query_engine(tokens)
    else:
        stream.chat_stream = response_gen_from_query_engine(tokens)
    return stream


def one_token(response: Any) -> Generator[str]:
    yield text_of(response)


async def aone_token(response: Any) -> AsyncGenerator[str]:
    yield text_of(response)


def _unused(trace: Trace[Step], steps: list[Step]) -> list[str]:
    """What was retrieved, less what these steps were given: that may be a model's text."""
    given = "\n".join(passage for step in steps for passage in step.passages)
    return [passage for passage in trace.passages if passage not in given]


@dataclass(frozen=True)
class _Censor:
    """Takes withheld text out of a response. A real passage stays, even if it says the same."""

    withheld: list[str]
    real_text: str

    def apply(self, response: Any, value: Any) -> Any:
        if isinstance(value, _QueryResponse | AgentChatResponse):  # on_flag built a whole response
            return value
        nodes = self._nodes(response.source_nodes)
        ids = {node.node_id for node in nodes}
        metadata = (response.metadata or {}).items()
        changes = {
            "response": value,
            "source_nodes": nodes,
            "metadata": {k: v for k, v in metadata if k in ids or not self._shows(repr(v))},
        }
        if isinstance(response, AgentChatResponse):
            sources = (self._source(source, value) for source in response.sources)
            changes["sources"] = [source for source in sources if source]
        return replace(response, **changes)

    def _source(self, source: ToolOutput, value: Any) -> ToolOutput | None:
        raw = source.raw_output
        if isinstance(raw, _QueryResponse):
            raw = self.apply(Response(None, raw.source_nodes, raw.metadata), text_of(value))
        elif isinstance(raw, list) and all(isinstance(node, NodeWithScore) for node in raw):
            raw = self._nodes(raw)
        else:
            return None if self._shows(repr(source)) else source
        return ToolOutput(
            tool_name=source.tool_name, content=str(raw), raw_input=source.raw_input, raw_output=raw
        )

    def _nodes(self, nodes: list[NodeWithScore]) -> list[NodeWithScore]:
        texts = ((node, node.get_content().strip()) for node in nodes)
        return [node for node, text in texts if text in self.real_text or not self._shows(text)]

    def _shows(self, text: str) -> bool:
        phrase = spaced(text)
        is_edited = any(one.strip() and one in phrase for one in map(spaced, self.withheld))
        return is_edited or bool(take_passages([text], self.withheld)[0])
