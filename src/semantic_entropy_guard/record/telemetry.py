"""OpenTelemetry spans and evaluation events. They go nowhere until the application sets up an SDK.

None holds a question, an answer or evidence. Nor does any hold an error's message, which might.
"""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

from opentelemetry import context, logs, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from semantic_entropy_guard.verdict import Status, Verdict

REASONS_VARIABLE = "SEGUARD_TRACE_REASONS"
_EXPLANATIONS = {
    Status.PASSED: "Delivered: the risk is low enough.",
    Status.DECLINED: "Delivered: the answer asserts nothing.",
    Status.SKIPPED: "Delivered: a rule left it unchecked.",
    Status.FLAGGED: "Withheld: the risk is too high.",
    Status.UNVERIFIED: "Withheld: it could not be checked.",
}
_tracer, _events = trace.get_tracer(__name__), logs.get_logger(__name__)
_PROPAGATOR = TraceContextTextMapPropagator()  # not baggage, which may hold anything
# The check that is under way: its span, and the context in which the answer was given.
_check: ContextVar[tuple[Span, context.Context] | None] = ContextVar("check", default=None)


def traced[Check: Callable[..., Any]](check: Check) -> Check:
    """Runs a check, sync or async, in a span that `report_verdict` fills in."""

    @wraps(check)
    def run(*arguments: Any, **options: Any) -> Any:
        with _check_span():
            return check(*arguments, **options)

    @wraps(check)
    async def arun(*arguments: Any, **options: Any) -> Any:
        with _check_span():
            return await check(*arguments, **options)

    return cast(Check, arun if inspect.iscoroutinefunction(check) else run)


def report_verdict(verdict: Verdict, response_id: str | None = None) -> None:
    """Emits the evaluation event, under the application's span and not the check's own."""
    span, judged = _check.get() or (trace.INVALID_SPAN, None)
    with_reason = os.environ.get(REASONS_VARIABLE) == "1"  # a reason may quote the answer
    explanation = verdict.reason if with_reason else _EXPLANATIONS[verdict.status]
    has_failed = verdict.status == Status.UNVERIFIED
    attributes = {
        "gen_ai.evaluation.name": "hallucination_risk",
        "gen_ai.evaluation.score.value": verdict.risk,
        "gen_ai.evaluation.score.label": str(verdict.status),
        "gen_ai.evaluation.explanation": explanation,
        "gen_ai.response.id": response_id,
        "error.type": str(verdict.status) if has_failed else None,
        "seguard.id": verdict.id,
        "seguard.run_id": verdict.run_id,
    }
    if span.is_recording():
        figures = verdict.summary() | vars(verdict.usage) | {"samples": len(verdict.samples)}
        # Phoenix and Langfuse show a span by these names of OpenInference's.
        shown = {
            "openinference.span.kind": "GUARDRAIL",
            "output.mime_type": "application/json",
            "output.value": json.dumps(verdict.summary()),
        }
        own = {f"seguard.{name}": value for name, value in figures.items()}
        span.set_attributes(_present(attributes | shown | own))
        if has_failed:
            span.set_status(StatusCode.ERROR)
    # An empty context counts as none, and the event would fall to the check's span.
    parent = trace.set_span_in_context(trace.get_current_span(judged), judged)
    _events.emit(
        event_name="gen_ai.evaluation.result", context=parent, attributes=_present(attributes)
    )


@contextmanager
def request_span(route: str, url: str) -> Iterator[dict[str, str]]:
    """A request to a model server. Yields the headers that carry the trace there."""
    with _span(f"seguard {route}", kind=SpanKind.CLIENT, attributes={"url.full": url + route}):
        headers: dict[str, str] = {}
        _PROPAGATOR.inject(headers)
        yield headers


@contextmanager
def _check_span() -> Iterator[None]:
    judged = context.get_current()
    with _span("seguard check") as span:
        before = _check.set((span, judged))
        try:
            yield
        finally:
            _check.reset(before)


@contextmanager
def _span(name: str, **options: Any) -> Iterator[Span]:
    with _tracer.start_as_current_span(
        name, record_exception=False, set_status_on_exception=False, **options
    ) as span:
        try:
            yield span
        except Exception as error:
            span.set_attribute("error.type", type(error).__name__)
            span.set_status(StatusCode.ERROR)
            raise


def _present(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}
