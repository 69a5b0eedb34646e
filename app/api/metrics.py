"""Prometheus metrics. With PROMETHEUS_MULTIPROC_DIR set, a scrape of any process gives the totals of all."""

import os
from functools import lru_cache
from pathlib import Path

import psutil
from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

from app.registry.served import Served
from app.scoring.batch import Observation

SHARED_DIRECTORY = "PROMETHEUS_MULTIPROC_DIR"
BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300)

_requests = Counter("oddsmith_requests_total", "Requests answered.", ["method", "route", "status"])
_latency = Histogram("oddsmith_request_duration_seconds", "Time to answer.", ["method", "route"], buckets=BUCKETS)
_predictions = Counter("oddsmith_predictions_total", "Rows scored.", ["model", "version"])
_positives = Counter("oddsmith_positives_total", "Rows given the label 1.", ["model", "version"])
queue_depth = Gauge("oddsmith_queue_depth", "Work waiting for a worker.", multiprocess_mode="livesum")
stale_leases = Gauge(
    "oddsmith_stale_leases", "Model references served without the database.", multiprocess_mode="livesum"
)


@lru_cache(maxsize=1024)
def _request_series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _requests.labels(method, route, status), _latency.labels(method, route)


@lru_cache(maxsize=1024)
def _model_series(model: str, version: int) -> tuple[Counter, Counter]:
    return _predictions.labels(model, version), _positives.labels(model, version)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, latency = _request_series(method, route, status)
    requests.inc()
    latency.observe(seconds)


def count_predictions(served: Served, observation: Observation) -> None:
    scored, flagged = _model_series(served.name, served.version)
    scored.inc(observation.scored)
    if observation.positives:
        flagged.inc(observation.positives)


def exposition() -> bytes:
    directory = os.environ.get(SHARED_DIRECTORY)
    if not directory:
        return generate_latest(REGISTRY)
    for gauges in Path(directory).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(int(gauges.stem.rpartition("_")[2])):
            gauges.unlink(missing_ok=True)  # A dead process has no queue.
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
