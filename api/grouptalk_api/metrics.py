"""What the gateway counts for Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "grouptalk_requests", "Requests answered.", ["method", "route", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "grouptalk_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=registry
        )
        self.stage_seconds = Histogram(
            "grouptalk_stage_seconds",
            "Time that a request spends in each stage.",
            ["stage"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.queue_photos = Gauge("grouptalk_queue_photos", "Photos waiting or in work.", registry=registry)
        self.queue_bytes = Gauge("grouptalk_queue_bytes", "Bytes of uploads in memory.", registry=registry)
        self.loaded_models = Gauge("grouptalk_loaded_models", "Model versions in memory.", registry=registry)
        self.jobs = Gauge("grouptalk_jobs", "Training jobs.", ["status"], registry=registry)
        self.database_up = Gauge("grouptalk_database_up", "1 if the database answers.", registry=registry)
