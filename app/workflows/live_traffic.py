"""What the server hands a worker to judge live traffic, and what it gets back."""

import time
from dataclasses import dataclass

from app.monitoring.schemas import LiveMonitorOptions, Monitoring
from app.prediction_log.reader import LogAddress
from app.registry.checks import Check
from app.registry.records import StoredVersion


@dataclass(frozen=True)
class LiveTraffic:
    version: StoredVersion  # With its summary and artifact.
    options: LiveMonitorOptions
    packed_counts: dict[int, bytes]  # By day.
    log: LogAddress | None  # If the model keeps one.


@dataclass(frozen=True)
class LiveAnswer:
    answer: str
    check: Check

    @classmethod
    def of(cls, monitoring: Monitoring, answer: str) -> "LiveAnswer":
        warnings = dict.fromkeys(finding.code for finding in monitoring.findings if finding.severity == "warning")
        return cls(answer, Check(monitoring.version, time.time(), monitoring.n, list(warnings)))
