"""What a server counts, for Prometheus. No label comes from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.requests = Counter(
            "seguard_requests", "Requests, by status.", ["route", "status"], registry=self.registry
        )
        self.seconds = Histogram(
            "seguard_request_seconds",
            "Time to answer a request that succeeded, queue included.",
            ["route"],
            buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60),
            registry=self.registry,
        )
        self.batches = Histogram(
            "seguard_batch_inputs",
            "Inputs in each merged batch.",
            ["route"],
            buckets=[2**power for power in range(11)],
            registry=self.registry,
        )
        self.queued = Gauge(
            "seguard_queued_inputs", "Inputs waiting or running.", ["route"], registry=self.registry
        )
