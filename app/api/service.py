"""The parts of a running server, and their start, upkeep and end."""

import asyncio
import ctypes
import gc
import logging
import multiprocessing
import signal
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from app import logs, tasks
from app.api import metrics
from app.api.access import Access
from app.api.folders import Scratch
from app.api.model_logs import ModelLogs
from app.api.scored import Scoring
from app.api.sessions import Sessions
from app.api.shared_answers import SharedAnswers
from app.errors import Unavailable
from app.jobs.runner import Jobs
from app.prediction_log.keeper import LogKeeper
from app.prediction_log.location import LogDatabase
from app.recording.recorder import Recorder
from app.recording.watch import Watch
from app.registry import census
from app.registry.cache import ServingCache
from app.registry.database import AsyncDatabase, Database
from app.scoring.warm_up import warm_up
from app.settings import LANE_WORK_BYTES, MIB, Settings
from app.tables.limits import Limits
from app.workers.lane import Lane
from app.workers.local import LocalSlot
from app.workers.pool import Pool, Slot

UPKEEP_SECONDS = 0.5
SWEEP_SECONDS = 5  # Between looks for deleted versions.
LANE_CPU_SECONDS = 2  # Work that its size did not give away is stopped after this, and moves on to a slot.
FREEZE_STEP_BYTES = 8 * MIB
# How long a busy thread keeps the GIL from the event loop, which needs it back several times for each request.
SWITCH_SECONDS = 0.0005


def _is_orphan() -> bool:
    """Whether this is one of several serving processes, and their supervisor was killed."""
    supervisor = multiprocessing.parent_process()
    return supervisor is not None and not supervisor.is_alive()


def _give_back_large_blocks() -> None:
    """Left to itself, glibc keeps freed blocks of up to 32 MiB, so each thread would hold on to its largest answer."""
    try:
        mallopt = ctypes.CDLL(None).mallopt
    except (TypeError, OSError, AttributeError):  # Windows has no such library, and macOS no such function.
        return
    m_trim_threshold, m_mmap_threshold = -1, -3
    mallopt(m_mmap_threshold, 2**20)
    mallopt(m_trim_threshold, 2**22)


def _local_slots(settings: Settings, scratch: Path) -> list[Slot]:
    return [LocalSlot(scratch, settings.worker_memory, tasks.PRELOADED) for _ in range(settings.worker_slots)]


def _slots(settings: Settings, scratch: Path) -> list[Slot]:
    if settings.dask_scheduler:
        from app.workers.dask_cluster import DaskCluster

        return [DaskCluster(settings.dask_scheduler)] * settings.worker_slots
    return _local_slots(settings, scratch)


def _lane(settings: Settings, scratch: Path) -> Lane:
    """It is local even with Dask, whose workers may all be busy."""
    slot = LocalSlot(scratch, LANE_WORK_BYTES, is_urgent=True, cpu_seconds=LANE_CPU_SECONDS)
    return Lane(slot, warm_up, settings.deadline_seconds)


class Service:
    def __init__(self, settings: Settings) -> None:
        _give_back_large_blocks()
        sys.setswitchinterval(SWITCH_SECONDS)
        database = Database(settings.database_url)
        database.migrate()
        if shortfall := settings.memory_shortfall:
            logs.log("memory_short", logging.WARNING, missing_bytes=shortfall)
        self.limits = Limits(settings.max_body_bytes, settings.worker_memory)
        self.scratch = Scratch()
        self.database = AsyncDatabase(database)
        self.sessions = Sessions(Access(settings), self.database)
        self.cache = ServingCache(database, settings.cache_bytes, metrics.stale_leases.set)
        self.pool = Pool(_slots(settings, self.scratch.path), settings, metrics.queue_depth.set)
        self.lane = _lane(settings, self.scratch.path)
        self.answers = SharedAnswers()
        self.jobs = Jobs(self.database)
        self._frozen_bytes = 0
        self.recorder = Recorder(self.database)
        self.log_keeper = LogKeeper(self.database, LogDatabase(database, settings.database_url))
        self.scoring = Scoring(self.cache, self.recorder, self.log_keeper.writer)
        # Dask's workers may have no way to the database, so the log is read here. A slot starts only when it is used.
        self._local_pool = self.pool
        if settings.dask_scheduler:
            self._local_pool = Pool(_local_slots(settings, self.scratch.path), settings, lambda _: None)
        self.logs = ModelLogs(self.database, self.log_keeper, self.jobs.eraser, self._local_pool, self.limits)
        self.watch = Watch(self.database, self.pool, self.recorder, self.logs, settings.monitor_seconds)
        self._upkeep = [asyncio.create_task(self._keep_up()), asyncio.create_task(self._follow_registry())]

    def _freeze_new_versions(self) -> None:
        """A full collection walks every loaded version and holds up scoring meanwhile: 400 ms for 2,000 of them.

        A frozen version is still freed when it is dropped, but a frozen cycle never is. So this is done only when
        the cache is larger than it has ever been, which happens a bounded number of times.
        """
        if self.cache.loaded.bytes > self._frozen_bytes + FREEZE_STEP_BYTES:
            self._frozen_bytes = self.cache.loaded.bytes
            gc.collect()
            gc.freeze()

    async def _keep_up(self) -> None:
        """What must go on even while the database hangs."""
        while not _is_orphan():
            await asyncio.sleep(UPKEEP_SECONDS)
            self.cache.recover()
            self._freeze_new_versions()
            if self.lane.is_wanted or self.cache.has_models:
                self.lane.keep_warm()
            metrics.restore_files()
            with suppress(OSError):  # Of the shared files, which are tried again.
                metrics.cache_bytes.set(self.cache.loaded.bytes)
        signal.raise_signal(signal.SIGTERM)

    async def _follow_registry(self) -> None:
        """Versions are made and deleted on other replicas too."""
        while True:
            pause: float = SWEEP_SECONDS
            with suppress(Unavailable):
                await self.forget_deleted()
                if not self.lane.is_wanted:
                    if await self.database.read(census.has_versions):
                        self.lane.keep_warm()
                    pause = UPKEEP_SECONDS
            await asyncio.sleep(pause)

    async def forget_deleted(self, others: Collection[str] = ()) -> set[str]:
        """Let go of the deleted versions, among those that this process knows of and `others`. Gives their labels."""
        labels = {*self.cache.loaded.labels, *metrics.counted_versions(), *others}
        deleted = await self.database.read(census.deleted_among, labels) if labels else set()
        self.cache.loaded.forget_versions(deleted)
        metrics.forget_versions(deleted)
        return deleted

    async def close(self) -> None:
        """Uvicorn has already waited for the open requests."""
        await self.jobs.close()
        self.watch.close()
        await self.recorder.close()
        for task in self._upkeep:
            task.cancel()
        await self.lane.close()
        for pool in {self.pool, self._local_pool}:
            await pool.close()
        self.log_keeper.close()
        self.cache.close()
        self.database.close()
        self.scratch.remove()
