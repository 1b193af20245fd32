"""Prometheus metrics: this process's requests, and the record's studies and queue."""

import time
from contextlib import suppress
from http import HTTPMethod

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from separatrix_worker.errors import Unavailable
from separatrix_worker.record import Record


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        route = ["method", "route"]
        self._requests = Counter("separatrix_requests", "Requests answered.", [*route, "status"], registry=registry)
        self._seconds = Histogram(
            "separatrix_request_seconds", "Time until an answer starts.", route, registry=registry
        )

    def measure(self, app: ASGIApp) -> ASGIApp:
        """Middleware. Labels are a route's template and a known method, so that no client can multiply them."""

        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start, answered = time.perf_counter(), False

            def count(status: int) -> None:
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                route = getattr(scope.get("route"), "path", "other")
                self._requests.labels(method, route, status).inc()
                self._seconds.labels(method, route).observe(time.perf_counter() - start)

            async def send_counted(message: Message) -> None:
                nonlocal answered
                if message["type"] == "http.response.start":
                    answered = True
                    count(message["status"])
                await send(message)

            try:
                await app(scope, receive, send_counted)
            except Exception:
                if scope["type"] == "http" and not answered:
                    count(500)
                raise

        return measured

    def report(self, record: Record) -> bytes:
        """While the database is away, what it holds is left out."""
        now = CollectorRegistry()
        up = Gauge("separatrix_database_up", "Whether the database answers.", registry=now)
        with suppress(Unavailable):
            counts = record.counts()
            up.set(1)
            studies = Gauge("separatrix_studies", "Studies in the record.", ["status"], registry=now)
            for status, count in counts.studies.items():
                studies.labels(status).set(count)
            for name, meaning, value in (
                ("workers", "Living workers.", counts.load.workers),
                ("worker_slots", "Processes of living workers.", counts.load.slots),
                ("units_waiting", "Units of work that could start now.", counts.load.waiting),
                ("units_running", "Units of work in a worker's hands.", counts.load.running),
            ):
                Gauge(f"separatrix_{name}", meaning, registry=now).set(value)
        return generate_latest(self._registry) + generate_latest(now)
