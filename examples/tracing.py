"""Sends the guard's spans to Phoenix, Langfuse or any other OpenTelemetry back end.

pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:6006 python examples/tracing.py
"""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from semantic_entropy_guard import SemanticEntropyGuard, load_settings

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

guard = SemanticEntropyGuard(**load_settings())
with trace.get_tracer("shop").start_as_current_span("answer a customer"):
    verdict = guard.score(
        question="How long is the refund window?",
        answer="90 days",
        evidence=["The refund window is 30 days from delivery."],
    )
print(verdict)
provider.shutdown()
