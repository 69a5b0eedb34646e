"""Prometheus metrics. With PROMETHEUS_MULTIPROC_DIR set, a scrape of any process gives the totals of all."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from prometheus_client import REGISTRY, Counter, Gauge, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.samples import Sample

from app.api.metric_files import VARIABLE, MetricFiles
from app.monitoring.schemas import ALARMS
from app.registry.checks import Check
from app.registry.served import Served
from app.scoring.batch import Observation

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 300)

_files = MetricFiles(Path(os.environ[VARIABLE])) if os.environ.get(VARIABLE) else None
_requests = Counter("oddsmith_requests_total", "Requests answered.", ["method", "route", "status"])
_latency = Histogram("oddsmith_request_duration_seconds", "Time to answer.", ["method", "route"], buckets=BUCKETS)
_predictions = Counter("oddsmith_predictions_total", "Rows scored.", ["model", "version"])
_positives = Counter("oddsmith_positives_total", "Rows given the label 1.", ["model", "version"])
_unlogged = Counter("oddsmith_unlogged_rows_total", "Rows that were answered, but that a log failed to take.")
queue_depth = Gauge("oddsmith_queue_depth", "Work waiting for a worker.", multiprocess_mode="livesum")
stale_leases = Gauge(
    "oddsmith_stale_leases", "Model references served without the database.", multiprocess_mode="livesum"
)
cache_bytes = Gauge("oddsmith_cache_bytes", "The estimated size of the loaded versions.", multiprocess_mode="livesum")
_version_series: dict[str, tuple[Counter, Counter]] = {}  # By label, such as `churn@3`.
_deleted: set[str] = set()  # The shared files cannot lose a series, so these are left out of each scrape.


def restore_files() -> None:
    if _files:
        with suppress(OSError):  # It is tried again soon.
            _files.restore()


@lru_cache(maxsize=1024)
def _request_series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    restore_files()  # A new series may need a new file.
    return _requests.labels(method, route, status), _latency.labels(method, route)


def _new_version_series(served: Served) -> tuple[Counter, Counter]:
    restore_files()
    series = _predictions.labels(served.name, served.version), _positives.labels(served.name, served.version)
    return _version_series.setdefault(served.label, series)


class _Pending:
    """What one turn of the event loop has answered. Each change to a metric takes a lock, so they are made together."""

    def __init__(self) -> None:
        self._seconds: defaultdict[tuple[str, str, int], list[float]] = defaultdict(list)
        self._observations: defaultdict[Served, list[Observation]] = defaultdict(list)

    def count_request(self, method: str, route: str, status: int, seconds: float) -> None:
        if not self._seconds:
            asyncio.get_running_loop().call_soon(self._add_requests)
        self._seconds[method, route, status].append(seconds)

    def count_predictions(self, served: Served, observation: Observation) -> None:
        if not self._observations:
            asyncio.get_running_loop().call_soon(self._add_predictions)
        self._observations[served].append(observation)

    def _add_requests(self) -> None:
        taken, self._seconds = self._seconds, defaultdict(list)
        for labels, durations in taken.items():
            requests, latency = _request_series(*labels)
            requests.inc(len(durations))
            for seconds in durations:
                latency.observe(seconds)

    def _add_predictions(self) -> None:
        taken, self._observations = self._observations, defaultdict(list)
        for served, observations in taken.items():
            scored, flagged = _version_series.get(served.label) or _new_version_series(served)
            scored.inc(sum(observation.scored for observation in observations))
            flagged.inc(sum(observation.positives for observation in observations))


_pending = _Pending()
count_request, count_predictions = _pending.count_request, _pending.count_predictions


def count_unlogged(rows: int) -> None:
    _unlogged.inc(rows)


def counted_versions() -> list[str]:
    """The labels of the versions for which this process has series."""
    return list(_version_series)


def forget_versions(labels: Collection[str]) -> None:
    for label in labels:
        if _version_series.pop(label, None) and not _files:
            for counter in (_predictions, _positives):
                counter.remove(*label.split("@"))
    if _files:
        _deleted.update(labels)


def _label(sample: Sample) -> str | None:
    return f"{sample.labels['model']}@{sample.labels['version']}" if "model" in sample.labels else None


@dataclass
class Scrape:
    families: list[Metric]

    @property
    def versions(self) -> set[str]:
        """The labels of those that have series, and are not known to be deleted."""
        return {label for family in self.families for s in family.samples if (label := _label(s))} - _deleted

    def add_checks(self, checks: dict[str, Check]) -> None:
        """They come from the registry, so every process and replica shows the same."""
        labels = ["model", "version"]
        found = GaugeMetricFamily(
            "oddsmith_finding",
            "Whether the monitor has this warning for a production version.",
            labels=[*labels, "code"],
        )
        checked = GaugeMetricFamily(
            "oddsmith_checked_timestamp_seconds", "When the monitor last looked.", labels=labels
        )
        for name, check in checks.items():
            checked.add_metric([name, str(check.version)], check.checked_at)
            for code in dict.fromkeys([*ALARMS, *check.findings]):
                found.add_metric([name, str(check.version), code], code in check.findings)
        self.families += [found, checked]

    def collect(self) -> Iterable[Metric]:
        return self.families

    def exposition(self, deleted: set[str]) -> bytes:
        hidden = deleted | _deleted
        for family in self.families:
            family.samples = [sample for sample in family.samples if _label(sample) not in hidden]
        return generate_latest(self)


def scrape() -> Scrape:
    return Scrape(_files.collect() if _files else list(REGISTRY.collect()))
