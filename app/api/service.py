"""The parts of a running server, and their start and end."""

import asyncio
import ctypes
import multiprocessing
import shutil
import signal
import tempfile
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.api import metrics
from app.errors import Unavailable
from app.registry import tickets
from app.registry.cache import ServingCache
from app.registry.database import Database
from app.settings import Settings
from app.tables.limits import Limits
from app.workflows.pool import LocalSlot, Pool, Slot

R = TypeVar("R")
UPKEEP_SECONDS = 0.5
DATABASE_THREADS = 8  # With the cache's readers, fewer than the engine's 15 connections.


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


class Service:
    def __init__(self, settings: Settings) -> None:
        _give_back_large_blocks()
        self.limits = Limits(settings.max_body_bytes, settings.worker_memory)
        self.database = Database(settings.database_url)
        self.database.migrate()
        # Its own, so that a database that hangs cannot hold up /metrics.
        self._threads = ThreadPoolExecutor(DATABASE_THREADS, "database")
        self.scratch = Path(tempfile.mkdtemp(prefix="oddsmith-"))
        self.cache = ServingCache(self.database, metrics.stale_leases.set)
        self.pool = Pool(self._slots(settings), settings, metrics.queue_depth.set)
        self.stages: dict[str, str | None] = {}  # Of this server's open tickets; None while one is queued.
        self._jobs: set[asyncio.Task[None]] = set()
        self._upkeep = [asyncio.create_task(self._keep_up()), asyncio.create_task(self._renew_tickets())]

    def _slots(self, settings: Settings) -> list[Slot]:
        if settings.dask_scheduler:
            from app.workflows.cluster import Cluster

            return [Cluster(settings.dask_scheduler)] * settings.worker_slots
        return [LocalSlot(self.scratch, self.limits.memory_bytes) for _ in range(settings.worker_slots)]

    async def _off_loop(self, run: Callable[[Callable[[Connection], R]], R], work: Callable[[Connection], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, run, work)

    async def read(self, work: Callable[[Connection], R]) -> R:
        return await self._off_loop(self.database.read, work)

    async def write(self, work: Callable[[Connection], R]) -> R:
        return await self._off_loop(self.database.write, work)

    def start_job(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._jobs.add(task)
        task.add_done_callback(self._jobs.discard)

    async def _keep_up(self) -> None:
        while not _is_orphan():
            await asyncio.sleep(UPKEEP_SECONDS)
            self.cache.recover()
        signal.raise_signal(signal.SIGTERM)

    async def _renew_tickets(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_SECONDS)
            if self.stages:
                with suppress(Unavailable):
                    await self.write(lambda connection: tickets.renew(connection, self.stages.copy()))

    async def close(self) -> None:
        """Uvicorn has already waited for the open requests. Jobs that were accepted finish too."""
        await asyncio.gather(*self._jobs, return_exceptions=True)
        for task in self._upkeep:
            task.cancel()
        await self.pool.close()
        self.cache.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.database.engine.dispose()
        shutil.rmtree(self.scratch, ignore_errors=True)
