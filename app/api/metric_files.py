"""The folder in which several serving processes keep their metrics, so that a scrape of any gives the totals."""

import os
from contextlib import suppress
from pathlib import Path

import psutil
from prometheus_client import Metric, multiprocess, values

from app.api.folders import OWNER_ONLY

VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


class MetricFiles:
    """It must be made before any metric is."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._losses = folder.absolute(), 0
        self._writer = f"{os.getpid()}-0"
        self._own: set[Path] = set()
        self.restore()
        # When its writer has a new name, the library starts new files, and counts from zero as after a restart.
        values.ValueClass = values.MultiProcessValue(lambda: self._writer)  # type: ignore[no-untyped-call]

    def restore(self) -> None:
        """If a cleaner has removed the folder or one of this process's files, begin again."""
        self._folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        kinds = ("counter", "histogram", "gauge_livesum")
        present = {file for kind in kinds if (file := self._folder / f"{kind}_{self._writer}.db").exists()}
        if self._own <= present:
            self._own = present
            return
        (self._folder / f"gauge_livesum_{self._writer}.db").unlink(missing_ok=True)
        self._losses += 1
        self._writer, self._own = f"{os.getpid()}-{self._losses}", set()

    def collect(self) -> list[Metric]:
        for gauges in self._folder.glob("gauge_livesum_*.db"):
            pid = gauges.stem.rpartition("_")[2].partition("-")[0]
            if not psutil.pid_exists(int(pid)):  # A dead process has no queue.
                with suppress(OSError):
                    gauges.unlink()
        collector = multiprocess.MultiProcessCollector(None, str(self._folder))  # type: ignore[no-untyped-call]
        return list(collector.collect())  # type: ignore[no-untyped-call]
