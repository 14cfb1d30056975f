"""What a server counts, for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    """No label comes from a request, so their number is bounded."""

    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._requests = Counter(
            "samediff_requests", "Requests to the model.", ["api", "status"], registry=own
        )
        self._request_seconds = Histogram(
            "samediff_request_seconds",
            "From a request's headers to its reply, if it succeeds.",
            ["api"],
            buckets=_SECONDS,
            registry=own,
        )
        self._batch_examples = Histogram(
            "samediff_batch_examples",
            "The examples in a batch.",
            buckets=[1 << power for power in range(11)],
            registry=own,
        )
        self._batch_seconds = Histogram(
            "samediff_batch_seconds", "The time that a batch takes.", buckets=_SECONDS, registry=own
        )
        self.queue = Gauge("samediff_queue", "Requests that await their reply.", registry=own)
        self.reloads = Counter(
            "samediff_reloads", "Attempts to load a changed model.", ["result"], registry=own
        )
        for result in ("loaded", "failed"):
            self.reloads.labels(result)

    def request(self, api: str, status: int, seconds: float) -> None:
        self._requests.labels(api, status).inc()
        if status == 200:
            self._request_seconds.labels(api).observe(seconds)

    def batch(self, examples: int, seconds: float) -> None:
        self._batch_examples.observe(examples)
        self._batch_seconds.observe(seconds)
