"""Judging live traffic: when someone asks, and every few minutes for each production version that has any."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import Protocol

from sqlalchemy import Connection

from app import logs, tasks
from app.errors import OddsmithError, Unavailable
from app.media_types import JSON
from app.monitoring.schemas import LiveMonitorOptions
from app.prediction_log.reader import LogAddress
from app.recording.recorder import Recorder
from app.registry import checks, versions
from app.registry.daily_counts import read_counts
from app.registry.database import AsyncDatabase
from app.registry.log_settings import ModelLog
from app.registry.names import Reference
from app.tables.times import Window
from app.workers.pool import Pool
from app.workflows.live_traffic import LiveTraffic

IDLE_SECONDS = 10.0  # Between looks for a version that is due.
REST_PER_SECOND_OF_WORK = 10  # So that checks take a tenth of one slot's time at most.


def _read_traffic(
    connection: Connection, version: Reference, options: LiveMonitorOptions, log: LogAddress | None
) -> LiveTraffic:
    stored = versions.load(connection, version, "summary", "artifact")
    days = Window.of(options.since, options.until).days
    return LiveTraffic(stored, options, read_counts(connection, version.model, stored.identity.version, days), log)


class Logs(Protocol):
    """The models' prediction logs."""

    pool: Pool  # Of workers that can read them.

    async def find(self, name: str) -> ModelLog | None: ...

    async def address(self, log: ModelLog) -> LogAddress: ...


class Watch:
    def __init__(
        self, database: AsyncDatabase, pool: Pool, recorder: Recorder, model_logs: Logs, seconds: float
    ) -> None:
        """`seconds` are those between checks of one version; with 0, it is checked only when someone asks."""
        self._database, self._pool, self._recorder, self._seconds = database, pool, recorder, seconds
        self._logs = model_logs
        self._watching = asyncio.create_task(self._keep_watch())

    @asynccontextmanager
    async def _arguments(
        self, version: Reference, options: LiveMonitorOptions, log: LogAddress | None, media_type: str, base_url: str
    ) -> AsyncIterator[tuple[LiveTraffic, str, str]]:
        """Read only once a worker is free, so that a queue of requests holds none."""
        yield await self._database.read(_read_traffic, version, options, log), media_type, base_url

    async def judge(self, version: Reference, options: LiveMonitorOptions, media_type: str, base_url: str = "") -> str:
        """A look at all that is kept also becomes the version's latest check. Pages and text need `base_url`."""
        with suppress(Unavailable):  # A full disk still lets the stored counts be read.
            await self._recorder.store()
        pool, address = self._pool, None
        if log := await self._logs.find(version.model):
            pool, address = self._logs.pool, await self._logs.address(log)
        arguments = self._arguments(version, options, address, media_type, base_url)
        verdict = await pool.submit_unloaded(tasks.monitor_live, arguments)
        if options.since is None and options.until is None and not options.groups and options.positive is None:
            with suppress(Unavailable):
                await self._database.write(checks.store_check, version.model, verdict.check)
        return verdict.answer

    async def _check_one(self) -> bool:
        """Whether any was due."""
        due = await self._database.read(checks.next_due)
        if due is not None and await self._database.write(checks.claim, due, self._seconds):
            await self.judge(due, LiveMonitorOptions(), JSON)
        return due is not None

    async def _keep_watch(self) -> None:
        if not self._seconds:
            return
        pause = idle = min(IDLE_SECONDS, self._seconds)
        while True:
            await asyncio.sleep(pause)
            began, pause = monotonic(), idle
            try:
                if await self._check_one():
                    pause = min(REST_PER_SECOND_OF_WORK * (monotonic() - began), self._seconds)
            except OddsmithError as error:
                logs.log("check_postponed", logging.WARNING, code=error.code)
            except Exception as error:
                logs.log_crash(error)

    def close(self) -> None:
        self._watching.cancel()
