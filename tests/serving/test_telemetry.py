import json
import runpy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from semantic_entropy_guard import SemanticEntropyGuard, SetupError
from semantic_entropy_guard.case import Case, Generation
from semantic_entropy_guard.record import telemetry
from tests.docs_setup import docs_namespace
from tests.serving.parts import GUESS, TOKEN, Judge, serving
from tests.support import scripted_guard


class Recorder:
    """The real SDK. A global provider could never be taken back, so it is patched in."""

    def __init__(self, monkeypatch):
        self._spans, self._events = InMemorySpanExporter(), InMemoryLogRecordExporter()
        tracers, loggers = TracerProvider(), LoggerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(self._spans))
        loggers.add_log_record_processor(SimpleLogRecordProcessor(self._events))
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", tracers)  # where FastAPI looks
        self.tracer = tracers.get_tracer("application")
        monkeypatch.setattr(telemetry, "_tracer", tracers.get_tracer("guard"))
        monkeypatch.setattr(telemetry, "_events", loggers.get_logger("guard"))

    def spans(self, name, kind=trace.SpanKind.INTERNAL):
        return [s for s in self._spans.get_finished_spans() if (s.name, s.kind) == (name, kind)]

    @property
    def events(self):
        return [event.log_record for event in self._events.get_finished_logs()]

    @property
    def text(self):
        everything = [*self._spans.get_finished_spans(), *self._events.get_finished_logs()]
        return "".join(item.to_json() for item in everything)


@pytest.fixture
def otel(monkeypatch):
    return Recorder(monkeypatch)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_check_is_a_span_and_an_event_under_the_applications_span(otel, is_async):
    app = docs_namespace()
    safe = scripted_guard().wrap(app["rag_chain"], include_verdict=True)
    with otel.tracer.start_as_current_span("answer") as answering:
        result = await safe.ainvoke(app["question"]) if is_async else safe.invoke(app["question"])
    (span,), (event,), verdict = otel.spans("seguard check"), otel.events, result.verdict
    assert span.parent.span_id == event.span_id == answering.get_span_context().span_id
    assert (span.attributes["seguard.id"], span.attributes["seguard.llm_calls"]) == (verdict.id, 3)
    assert event.event_name == "gen_ai.evaluation.result"
    assert event.attributes["gen_ai.evaluation.score.value"] == verdict.risk
    assert event.attributes["gen_ai.evaluation.score.label"] == "passed"
    assert "refund" not in otel.text and "30 days" not in otel.text


def test_the_trace_reaches_the_server_with_no_text_and_no_token(otel):
    with serving(token=TOKEN) as url:
        SemanticEntropyGuard(nli=url.replace("//", f"//{TOKEN}@")).score(**GUESS)
    (check,) = otel.spans("seguard check")
    asked = otel.spans("seguard /predict", trace.SpanKind.CLIENT)[0]
    served = otel.spans("POST /predict", trace.SpanKind.SERVER)[0]
    assert asked.parent.span_id == check.context.span_id
    assert served.parent.span_id == asked.context.span_id
    assert not any(text in otel.text for text in (TOKEN, "Sydney", "Perth", "Australia"))


def test_an_errors_message_stays_out_unless_reasons_are_asked_for(otel, monkeypatch):
    def fail(kind):
        def judge(self, pairs):
            raise kind(pairs)

        monkeypatch.setattr(Judge, "judge", judge)
        return scripted_guard(nli=Judge()).score(**GUESS)

    with pytest.raises(SetupError):
        fail(SetupError)
    assert fail(RuntimeError).status == "unverified"
    assert [span.status.is_ok for span in otel.spans("seguard check")] == [False, False]
    assert "gen_ai.evaluation.score.value" not in otel.events[0].attributes
    assert otel.events[0].attributes["error.type"] == "unverified"
    assert "Sydney" not in otel.text
    monkeypatch.setenv("SEGUARD_TRACE_REASONS", "1")
    assert fail(RuntimeError).reason == otel.events[1].attributes["gen_ai.evaluation.explanation"]


def test_the_event_names_the_providers_response(otel):
    case = Case("Where?", Generation("Oslo", response_id="chatcmpl-7"))
    scripted_guard().checker.score(case, [Generation("Oslo")] * 3)
    assert otel.events[0].attributes["gen_ai.response.id"] == "chatcmpl-7"
    assert "error.type" not in otel.events[0].attributes


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_tracer_shows_status_and_risk_on_the_guards_step_alone(is_wrapped):
    app, tracer, verdicts = docs_namespace(), RunCollectorCallbackHandler(), []
    guard = scripted_guard(on_verdict=verdicts.append)
    safe = guard.wrap(app["rag_chain"]) if is_wrapped else app["rag_chain"] | guard
    safe.invoke(app["question"], {"callbacks": [tracer], "metadata": {"user": "u1"}})
    runs = list(tracer.traced_runs)
    for run in runs:
        runs += run.child_runs
    (step,) = [run for run in runs if "semantic_entropy" in run.metadata]
    assert (step.name, step.metadata["user"]) == ("SemanticEntropyGuard", "u1")
    assert step.metadata["semantic_entropy"] == verdicts[0].summary()


def test_the_recipe_sends_a_guardrail_span_over_otlp(monkeypatch):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    def set_provider(provider):
        monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
        monkeypatch.setattr(telemetry, "_tracer", provider.get_tracer("guard"))

    monkeypatch.setattr(trace, "set_tracer_provider", set_provider)
    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        verdict = runpy.run_path(Path(__file__).parents[2] / "examples" / "tracing.py")["verdict"]
        server.shutdown()
    sent = ExportTraceServiceRequest.FromString(b"".join(bodies)).resource_spans
    spans = {s.name: s for one in sent for scope in one.scope_spans for s in scope.spans}
    shown = {one.key: one.value.string_value for one in spans["seguard check"].attributes}
    assert spans["seguard check"].parent_span_id == spans["answer a customer"].span_id
    assert shown["openinference.span.kind"] == "GUARDRAIL"
    assert json.loads(shown["output.value"]) == verdict.summary()
    assert b"90 days" not in b"".join(bodies)
