"""Records a request through LlamaIndex's instrumentation, which shows the live objects."""

from collections.abc import AsyncIterator
from dataclasses import replace
from inspect import BoundArguments, Parameter
from threading import Lock
from typing import Any
from weakref import WeakValueDictionary

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.instrumentation.event_handlers import BaseEventHandler
from llama_index.core.instrumentation.events.llm import (
    LLMChatInProgressEvent,
    LLMCompletionInProgressEvent,
)
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.llms import LLM
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.response_synthesizers import BaseSynthesizer
from llama_index.core.schema import MetadataMode
from llama_index_instrumentation import get_dispatcher

from semantic_entropy_guard.capture.passages import passage_of
from semantic_entropy_guard.case import Passage
from semantic_entropy_guard.integrations.llamaindex import internals
from semantic_entropy_guard.integrations.llamaindex.capture.scope import Scope, keep_in, scope
from semantic_entropy_guard.integrations.llamaindex.capture.steps import Call, ModelResponse, Step

_open: dict[str, tuple[Scope, Scope]] = {}  # by span: the scopes around it and in it
_streaming: WeakValueDictionary[str, Call] = WeakValueDictionary()  # tokens outlast their span
_installing = Lock()


def install() -> None:
    """Listen from now on. Outside a guarded request that costs one look-up a span."""
    internals.require_engines()
    root = get_dispatcher()
    with _installing:
        if not any(isinstance(handler, _Spans) for handler in root.span_handlers):
            root.add_span_handler(_Spans())
            root.add_event_handler(_Tokens())


def query_in(bound: BoundArguments) -> str:
    """The first argument of an engine, a retriever or a synthesizer."""
    query = next(iter(bound.arguments.values()))
    return str(getattr(query, "query_str", query))


class _Spans(NullSpanHandler):
    def span_enter(  # type: ignore[override]
        self, id_: str, bound_args: BoundArguments, instance: Any = None, **_: Any
    ) -> None:
        if (outer := scope.get()) and (inner := _entered(outer, id_, bound_args, instance)):
            _open[id_] = outer, inner
            scope.set(inner)

    def span_exit(  # type: ignore[override]
        self, id_: str, instance: Any = None, result: Any = None, err: Any = None, **_: Any
    ) -> None:
        if id_ not in _open:
            return
        outer, inner = _open.pop(id_)
        scope.set(outer)
        if inner.call and isinstance(result, ModelResponse):
            inner.call.response = result
        if inner.call and not outer.call:
            inner.call.result, inner.call.error = result, err
        elif inner.step and not outer.step:
            inner.step.result = result
            keep_in(inner, result)
        elif isinstance(instance, BaseRetriever):
            nodes = result or []  # an engine of the user's own may leave the metadata out
            inner.trace.add_passages([*_passages(nodes), *(node.get_content() for node in nodes)])
            inner.trace.ranking.add(map(_ranked, nodes), ranks=True)

    span_drop = span_exit  # type: ignore[assignment]


class _Tokens(BaseEventHandler):
    def handle(self, event: Any, **kwargs: Any) -> None:
        is_token = isinstance(event, LLMChatInProgressEvent | LLMCompletionInProgressEvent)
        if is_token and (call := _streaming.get(event.span_id)):
            call.deltas.setdefault(event.span_id, []).append(event.response.delta or "")
            call.response = event.response


def _entered(outer: Scope, span_id: str, bound: BoundArguments, instance: Any) -> Scope | None:
    """The scope inside a span, or `None` for one of no interest."""
    method, trace = internals.method_of(span_id), outer.trace
    if method in ("chat", "complete", "structured_predict") and isinstance(instance, LLM):
        if isinstance(instance, StructuredLLM):  # it only passes the call on
            return None
        inner = outer if outer.call else _begin(outer, Call(instance, method, _by_name(bound)))
        _streaming[span_id] = inner.call  # type: ignore[assignment]
        return inner
    if method == "retrieve" and isinstance(instance, BaseRetriever):
        trace.add_query(query_in(bound))
        return outer
    if outer.step or span_id == outer.run_id:
        return None
    if method == "query" and isinstance(instance, BaseQueryEngine):
        return replace(outer, query=query_in(bound))
    if method in ("synthesize", "get_response") and isinstance(instance, BaseSynthesizer):
        arguments = _by_name(bound)
        passages = arguments.get("text_chunks") or _passages(arguments.get("nodes", []))
        if not trace.queries:  # the application did its own retrieval
            trace.ranking.add(map(_ranked, arguments.get("nodes", [])))
        trace.add_run(step := Step(query_in(bound), instance, method, arguments, passages))
        return replace(outer, step=step)
    return None


def _begin(outer: Scope, call: Call) -> Scope:
    for last in [outer.step] if outer.step else outer.trace.runs[-1:]:
        if last.calls and _continues(last.calls[-1], call):
            return replace(outer, step=last, call=last.calls[-1])
    if (step := outer.step) is None:
        outer.trace.add_run(step := Step(outer.query))
    step.calls.append(call)
    if outer.on_call:
        outer.on_call(step, call)
    return replace(outer, step=step, call=call)


def _continues(earlier: Call, call: Call) -> bool:
    """A `CustomLLM`'s async stream calls its sync twin when it is first read."""
    is_unread = isinstance(earlier.result, AsyncIterator) and earlier.response is None
    return is_unread and earlier.model is call.model and earlier.prompt_text == call.prompt_text


def _by_name(bound: BoundArguments) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is Parameter.VAR_POSITIONAL:  # a decorator hid the names of `complete`
            named |= zip(("prompt", "formatted"), value, strict=False)
        else:
            named |= value if kind is Parameter.VAR_KEYWORD else {name: value}
    return named


def _ranked(found: Any) -> Passage:
    node, score = getattr(found, "node", found), getattr(found, "score", None)
    return passage_of(
        node.get_content(), node.metadata, id=node.node_id, source=node.ref_doc_id, score=score
    )


def _passages(nodes: Any) -> list[str]:
    return [node.get_content(metadata_mode=MetadataMode.LLM) for node in nodes]
