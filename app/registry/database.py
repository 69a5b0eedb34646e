"""The connection to SQLite or PostgreSQL: transactions, migrations and what their failures mean."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from time import monotonic
from typing import Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Insert, Table, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Unavailable
from app.logs import log
from app.registry import sqlite_file
from app.registry.sqlite_file import DiskFull, SqliteFile
from app.registry.upgrading import upgrade_tables

P = ParamSpec("P")
R = TypeVar("R")
Work = Callable[[Connection], R]
THREADS = 8  # With the cache's readers, fewer than the engine's 15 connections.
FULL_DISK = {*sqlite_file.FULL_DISK, "53100"}
DAMAGED = {"SQLITE_CORRUPT", "SQLITE_NOTADB"}
READERS_SECONDS = 5  # How long a deletion waits for those who still read what it deleted.
SHEDDING_SECONDS = 0.5  # After one call met silence, those that queued behind it fail without trying.
UNREACHABLE = "The registry's database cannot be reached. Loaded models still score; retry soon."
# A standby refuses a write with InternalError.
_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


def _raise_if_outage(error: exc.SQLAlchemyError) -> None:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if not isinstance(error, _OUTAGES) and code not in DAMAGED:
        return
    log("database_error", logging.WARNING, code=code or type(cause).__name__)
    if code in FULL_DISK:
        raise DiskFull.of_registry() from error
    if code in DAMAGED:
        raise Unavailable("The registry's SQLite file is damaged or was overwritten. Restore a backup.") from error
    raise Unavailable(UNREACHABLE) from error


class _Sqlite:
    def __init__(self, url: URL) -> None:
        self._file = SqliteFile(url)
        self.engine = self._file.engine

    def _transact(self, opening: str, work: Work[R]) -> R:
        self._file.check_in_place()
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(opening)
                return work(connection)
        except exc.SQLAlchemyError as error:
            _raise_if_outage(error)
            raise

    def _change(self, work: Work[R]) -> R:
        try:
            result = self._transact("BEGIN IMMEDIATE", work)
        except DiskFull:
            self._file.try_to_empty_log()  # The part that was written would keep the disk full.
            raise
        self._file.check_in_place()
        return result

    def read(self, work: Work[R]) -> R:
        return self._transact("BEGIN", work)

    def write(self, work: Work[R]) -> R:
        backlog = 0

        def within_the_room(connection: Connection) -> R:
            nonlocal backlog
            self._file.fill_reserve()
            result = work(connection)
            backlog = self._file.backlog(connection)
            if backlog > sqlite_file.LARGEST_BACKLOG:
                self._file.check_room(backlog)
            return result

        result = self._change(within_the_room)
        if backlog > sqlite_file.LARGEST_BACKLOG:
            self._file.catch_up(backlog)
        return result

    def free(self, work: Work[R]) -> R:
        def with_the_reserve(connection: Connection) -> R:
            self._file.release_reserve()  # Under the write lock, so that no other change fills it again meanwhile.
            return work(connection)

        try:
            return self._change(work)
        except DiskFull:
            return self._change(with_the_reserve)

    def give_back_room(self) -> None:
        try:
            self._file.empty_log(READERS_SECONDS)
        except DiskFull:
            self._file.release_reserve()
            self._file.empty_log(READERS_SECONDS)

    def migrate(self, upgrade: Work[None]) -> None:
        def within_the_room(connection: Connection) -> None:
            before = self._file.backlog(connection)
            upgrade(connection)
            if (backlog := self._file.backlog(connection)) > max(before, 0):
                self._file.check_room(backlog)

        with self.engine.connect() as connection:  # The pool's only one so far, and so the one that migrates.
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {sqlite_file.STARTING_LOCK_SECONDS * 1000}")
        self.free(within_the_room)
        self.engine.dispose()
        self._file.make_shrinkable()
        self._file.fill_reserve()

    def close(self) -> None:
        self.engine.dispose()
        self._file.close()


class _Postgresql:
    def __init__(self, url: URL) -> None:
        from app.registry import postgresql  # Its driver is an optional extra.

        self._driver, self._shedding_until = postgresql, 0.0
        self.engine = postgresql.open_engine(url)

    def _transact(self, work: Work[R], *, writes: bool) -> R:
        if monotonic() < self._shedding_until:
            raise Unavailable(UNREACHABLE)
        try:
            with self.engine.connect() as connection:
                self._driver.begin(connection, writes=writes)
                result = work(connection)
                connection.commit()
                return result
        except exc.SQLAlchemyError as error:
            if isinstance(getattr(error, "orig", None), self._driver.NO_ANSWER):
                self._shedding_until = monotonic() + SHEDDING_SECONDS
            _raise_if_outage(error)
            raise

    def read(self, work: Work[R]) -> R:
        return self._transact(work, writes=False)

    def write(self, work: Work[R]) -> R:
        return self._transact(work, writes=True)

    free = write

    def give_back_room(self) -> None:
        """That is the work of PostgreSQL's own vacuum."""

    def migrate(self, upgrade: Work[None]) -> None:
        def in_turn(connection: Connection) -> None:
            self._driver.wait_for_turn_to_migrate(connection)
            upgrade(connection)

        self.write(in_turn)

    def close(self) -> None:
        self.engine.dispose()


class Database:
    """The registry's database, of either kind. Whatever keeps it from answering is raised as `Unavailable`."""

    def __init__(self, address: str) -> None:
        url = make_url(address)
        self._backend = _Sqlite(url) if url.get_backend_name() == "sqlite" else _Postgresql(url)
        self.engine: Engine = self._backend.engine

    def read(self, work: Work[R]) -> R:
        """Run `work` on one snapshot."""
        return self._backend.read(work)

    def write(self, work: Work[R]) -> R:
        """Run `work` in one transaction, which is on disk when this returns."""
        return self._backend.write(work)

    def free(self, work: Work[R]) -> R:
        """A small write that deletes. On a full disk it takes the reserve, which the next `write` fills again."""
        return self._backend.free(work)

    def give_back_room(self) -> None:
        """Once this returns, what was deleted is in none of SQLite's files, and they have shrunk by it."""
        self._backend.give_back_room()

    def migrate(self) -> None:
        """Bring the tables up to date. Processes that start together take turns."""
        try:
            self._backend.migrate(upgrade_tables)
        except DiskFull as error:
            raise RuntimeError(
                "The registry's disk is full, so it was not migrated. That needs room for up to three copies of it."
            ) from error

    def close(self) -> None:
        self._backend.close()


class AsyncDatabase:
    """The database as the event loop uses it: each call is one transaction, on a thread.

    The threads are its own, so that a database that hangs cannot hold up anything else.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._threads = database, ThreadPoolExecutor(THREADS, "database")

    async def _run(self, call: Callable[..., R], *args: Any) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, call, *args)

    async def read(self, work: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(self._database.read, lambda connection: work(connection, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(self._database.write, lambda connection: work(connection, *args, **kwargs))

    async def free(self, work: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(self._database.free, lambda connection: work(connection, *args, **kwargs))

    async def give_back_room(self) -> None:
        await self._run(self._database.give_back_room)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._database.close()


def ping(connection: Connection) -> None:
    connection.exec_driver_sql("SELECT 1").all()


def _insert_or_nothing(connection: Connection, table: Table) -> Insert:
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    return insert(table).on_conflict_do_nothing()


def insert_if_absent(connection: Connection, table: Table, **values: Any) -> bool:
    """Whether the row went in."""
    statement = _insert_or_nothing(connection, table).values(values).returning(*table.primary_key)
    return connection.execute(statement).first() is not None


def insert_all_absent(connection: Connection, table: Table, rows: list[dict[str, Any]]) -> None:
    connection.execute(_insert_or_nothing(connection, table), rows)
