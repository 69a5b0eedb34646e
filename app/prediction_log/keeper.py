"""The logs as a server keeps them: it writes them, erases from them, and lets their old rows expire."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, TypeVar

from app import logs
from app.errors import Unavailable
from app.prediction_log import revising, storage
from app.prediction_log.location import Addresses, LogDatabase
from app.prediction_log.spans import END_OF_TIME, earliest_kept
from app.prediction_log.storage import EVERY_VERSION, Condition, VersionLog
from app.prediction_log.writer import LogWriter
from app.registry import census, log_settings
from app.registry.database import AsyncDatabase, Database, ping
from app.registry.logged import OpenLog
from app.registry.sqlite_file import DiskFull
from app.registry.tables import log_chunks

R = TypeVar("R")
THREADS = 3
DELETED_AT_ONCE = 8  # Chunks.
SWEEP_SECONDS = 30  # Between looks for the rows of a deletion that was cut short.
EXPIRY_SECONDS = 3600


def _delete_some(database: Database, own: VersionLog, *conditions: Condition) -> bool:
    try:
        return database.free(lambda connection: storage.delete_some(connection, own, DELETED_AT_ONCE, *conditions))
    except DiskFull:  # SQLite logs what it overwrites, and only one chunk is sure to fit in the reserve.
        database.give_back_room()
        return database.free(lambda connection: storage.delete_some(connection, own, 1, *conditions))


class LogKeeper:
    def __init__(self, registry: AsyncDatabase, database: LogDatabase) -> None:
        self._registry, self._database = registry, database
        self._threads = ThreadPoolExecutor(THREADS, "log-keeper")
        self._has_erased = False  # Since SQLite's files were last cleared of what was erased.
        self.writer = LogWriter(database)
        self._upkeep = asyncio.create_task(self._keep_up())

    async def _run(self, work: Callable[..., R], *args: Any) -> R:
        """`work` is given the log's database, and then the arguments."""
        return await asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: work(self._database.open(), *args)
        )

    async def addresses(self) -> Addresses:
        """The log's database is ready for a worker to open once this returns."""
        await self._run(Database.read, ping)
        return self._database.addresses

    async def has_predictions(self, log: OpenLog, version: int) -> bool:
        conditions = VersionLog(log.token, version).condition, storage.during(earliest_kept(log), END_OF_TIME)
        return bool(await self._run(Database.read, lambda connection: storage.heads(connection, *conditions)))

    async def _clear_files(self) -> None:
        self._has_erased = True
        await self._run(Database.give_back_room)
        self._has_erased = False

    async def _delete_chunks(self, own: VersionLog, *conditions: Condition) -> None:
        while await self._run(_delete_some, own, *conditions):
            await self._clear_files()
            await asyncio.sleep(revising.PAUSE_SECONDS)

    async def erase_id(self, log: OpenLog, row_id: str) -> None:
        """Once this returns, the id is in none of SQLite's files."""
        await self._run(revising.erase_id, log.token, row_id)
        await self._clear_files()

    async def erase(self, token: str, version: int = EVERY_VERSION) -> None:
        """A log, or a version's part of it, that the registry no longer has. If this is cut short, it is resumed."""
        own = VersionLog(token, version)
        try:
            await self._run(Database.free, lambda connection: storage.close(connection, own))
            await self._delete_chunks(own)
        except Unavailable:
            logs.log("erasure_postponed", logging.WARNING)

    async def expire(self, log: OpenLog) -> None:
        """Erase the rows that are older than it keeps. No read shows them meanwhile."""
        own, earliest = VersionLog(log.token, EVERY_VERSION), earliest_kept(log)
        conditions = own.condition, log_chunks.c.first_at < earliest
        with suppress(Unavailable):
            if await self._run(Database.read, lambda connection: storage.heads(connection, *conditions)):
                await self._delete_chunks(own, log_chunks.c.last_at < earliest)
                await self._run(revising.erase_before, log.token, earliest)
                await self._clear_files()

    async def finish_erasing(self) -> None:
        """Whatever a deletion has left, because it was cut short or is still under way."""
        if self._database.may_have_rows:
            await self._sweep(expires=False)
            await self._clear_files()

    async def _sweep(self, *, expires: bool) -> None:
        # In this order, since the registry knows of a log and a version before they have any row.
        stored = await self._run(Database.read, storage.version_logs)
        if not stored:
            return
        open_logs = log_settings.parse_open_logs(await self._registry.read(log_settings.open_logs_text))
        labels = await self._registry.read(census.version_labels, open_logs)
        models = {log.token: name for name, log in open_logs.items()}
        for own in stored:
            if own.log not in models or f"{models[own.log]}@{own.version}" not in labels:
                await self.erase(*own)
        if expires:
            for log in open_logs.values():
                await self.expire(log)
            for own in stored:
                await self._run(Database.write, partial(storage.merge_small, own=own))

    async def _keep_up(self) -> None:
        next_expiry = 0.0
        while True:
            try:
                if self._database.may_have_rows:
                    expires = monotonic() >= next_expiry
                    await self._sweep(expires=expires)
                    if expires:
                        next_expiry = monotonic() + EXPIRY_SECONDS
                    if self._has_erased:
                        await self._clear_files()
            except Unavailable:
                pass
            except Exception as error:
                logs.log_crash(error)
            await asyncio.sleep(SWEEP_SECONDS)

    def close(self) -> None:
        self._upkeep.cancel()
        self.writer.close()
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._database.close()
