"""The parts of a running server, and their start and end."""

import asyncio
import ctypes
import multiprocessing
import shutil
import signal
import tempfile
from pathlib import Path

from app import tasks
from app.api import metrics
from app.jobs.runner import Jobs
from app.registry.cache import ServingCache
from app.registry.database import AsyncDatabase, Database
from app.settings import Settings
from app.tables.limits import Limits
from app.workers.local import LocalSlot
from app.workers.pool import Pool, Slot

UPKEEP_SECONDS = 0.5


def _is_orphan() -> bool:
    """Whether this is one of several serving processes, and their supervisor was killed."""
    supervisor = multiprocessing.parent_process()
    return supervisor is not None and not supervisor.is_alive()


def _give_back_large_blocks() -> None:
    """Left to itself, glibc keeps freed blocks of up to 32 MiB, so each thread would hold on to its largest answer."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        m_trim_threshold, m_mmap_threshold = -1, -3
        mallopt(m_mmap_threshold, 2**20)
        mallopt(m_trim_threshold, 2**22)


def _slots(settings: Settings, scratch: Path) -> list[Slot]:
    if settings.dask_scheduler:
        from app.workers.dask_cluster import DaskCluster

        return [DaskCluster(settings.dask_scheduler)] * settings.worker_slots
    return [LocalSlot(scratch, settings.worker_memory, tasks.PRELOADED) for _ in range(settings.worker_slots)]


class Service:
    def __init__(self, settings: Settings) -> None:
        _give_back_large_blocks()
        database = Database(settings.database_url)
        database.migrate()
        self.limits = Limits(settings.max_body_bytes, settings.worker_memory)
        self.scratch = Path(tempfile.mkdtemp(prefix="oddsmith-"))
        self.database = AsyncDatabase(database)
        self.cache = ServingCache(database, metrics.stale_leases.set)
        self.pool = Pool(_slots(settings, self.scratch), settings, metrics.queue_depth.set)
        self.jobs = Jobs(self.database)
        self._upkeep = asyncio.create_task(self._keep_up())

    async def _keep_up(self) -> None:
        while not _is_orphan():
            await asyncio.sleep(UPKEEP_SECONDS)
            self.cache.recover()
        signal.raise_signal(signal.SIGTERM)

    async def close(self) -> None:
        """Uvicorn has already waited for the open requests."""
        await self.jobs.close()
        self._upkeep.cancel()
        await self.pool.close()
        self.cache.close()
        self.database.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
