"""Serves /metrics for Prometheus, and /health."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import prometheus_client
import redis
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from harvester import environment
from harvester.errors import HarvesterError
from harvester_workers.redis_client import connect


class Gauge(NamedTuple):
    """One sample of a Prometheus gauge. `text` is its help line."""

    name: str
    text: str
    value: float
    labels: Mapping[str, str] = {}


class _Gauges(Collector):
    def __init__(self, read: Callable[[], Iterable[Gauge]]) -> None:
        self._read = read

    def collect(self) -> Iterable[GaugeMetricFamily]:
        families: dict[str, GaugeMetricFamily] = {}
        for name, text, value, labels in self._read():
            family = families.setdefault(name, GaugeMetricFamily(f"harvester_{name}", text, labels=list(labels)))
            family.add_metric(list(labels.values()), value)
        return families.values()


def serve(address: tuple[str, int], problems: Callable[[], list[str]], gauges: Callable[[], Iterable[Gauge]]) -> None:
    registry = prometheus_client.CollectorRegistry()
    registry.register(_Gauges(gauges))

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                metrics = prometheus_client.generate_latest(registry)
                self._reply(200, "text/plain; version=0.0.4; charset=utf-8", metrics)
            elif path == "/health":
                found = problems()
                self._reply(503 if found else 200, "application/json", json.dumps({"problems": found}).encode())
            else:
                self._reply(404, "text/plain", b"There are /metrics and /health.\n")

        def _reply(self, status: int, kind: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """Log nothing, since a line for every scrape would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise HarvesterError(f"--metrics: cannot listen on {address[0]}:{address[1]}: {error.strerror}") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()


def redis_problem() -> str | None:
    try:
        with connect(environment.redis_url()) as client:
            client.ping()
    except redis.RedisError as error:
        return f"Redis cannot be reached: {error}"
    return None


class RedisWatch:
    """Pings Redis from a thread, so that a Redis which hangs holds up no tick."""

    def __init__(self) -> None:
        self.problem: str | None = None
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while True:
            self.problem = redis_problem()
            time.sleep(1)
