"""The connection to SQLite or PostgreSQL: transactions, migrations and what their failures mean."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Table, create_engine, event, exc, make_url, text
from sqlalchemy.dialects import postgresql, sqlite

from app.errors import Unavailable
from app.logs import log

P = ParamSpec("P")
R = TypeVar("R")
THREADS = 8  # With the cache's readers, fewer than the engine's 15 connections.
LOCK_SECONDS = 30
MIGRATION_LOCK = 0x0DD5  # PostgreSQL's advisory locks are named by numbers.
FULL_DISK = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE", "53100"}


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # Transactions are begun explicitly.
    connection.execute("PRAGMA page_size = 16384")  # Of a new file. Larger pages store the scores sooner.
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # When several processes create the file at once, this statement fails instead of waiting.
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    for pragma in ("synchronous = FULL", "secure_delete = ON", "journal_size_limit = 67108864"):
        connection.execute(f"PRAGMA {pragma}")


def _unavailable(error: exc.SQLAlchemyError) -> Unavailable:
    cause = getattr(error, "orig", error)
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    log("database_error", logging.WARNING, code=code or type(cause).__name__)
    if code in FULL_DISK:
        return Unavailable("The registry's disk is full, so nothing was changed. Free some space and retry.")
    return Unavailable("The registry's database cannot be reached. Loaded models still score; retry soon.")


class Database:
    def __init__(self, address: str) -> None:
        url = make_url(address)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # A cached statement keeps a copy of the last values bound to it, and a version's scores can be large.
        options: dict[str, Any] = {"timeout": LOCK_SECONDS, "cached_statements": 0}
        if self.is_sqlite:
            if url.database in (None, "", ":memory:"):
                raise ValueError("The registry needs a file: ODDSMITH_DATABASE_URL=sqlite:///models/registry.db")
            Path(url.database or "").parent.mkdir(parents=True, exist_ok=True)
        else:
            url = url.set(drivername="postgresql+psycopg")
            timeouts = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
            options = {name: value for name, value in timeouts.items() if name not in url.query}
        self.engine = create_engine(
            url, connect_args=options, pool_pre_ping=not self.is_sqlite, hide_parameters=True, pool_timeout=10
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _prepare_sqlite)

    def read(self, work: Callable[[Connection], R]) -> R:
        """Run `work` on one snapshot."""
        return self._run(work, "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def write(self, work: Callable[[Connection], R]) -> R:
        """Run `work` in one transaction, which is on disk when this returns."""
        return self._run(work, "BEGIN IMMEDIATE" if self.is_sqlite else f"SET LOCAL lock_timeout = '{LOCK_SECONDS}s'")

    def _run(self, work: Callable[[Connection], R], opening: str) -> R:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(opening)
                return work(connection)
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as error:
            raise _unavailable(error) from error  # A standby refuses a write with InternalError.

    def migrate(self) -> None:
        """Bring the tables up to date. Processes that start together take turns."""

        def upgrade(connection: Connection) -> None:
            if not self.is_sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": MIGRATION_LOCK})
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                raise RuntimeError("The registry was written by a newer release of Oddsmith. Run that one.") from error

        self.write(upgrade)


class AsyncDatabase:
    """The database as the event loop uses it: each call is one transaction, on a thread.

    The threads are its own, so that a database that hangs cannot hold up anything else.
    """

    def __init__(self, database: Database) -> None:
        self._database, self._threads = database, ThreadPoolExecutor(THREADS, "database")

    async def _run(self, transact: Callable[[Callable[[Connection], R]], R], work: Callable[[Connection], R]) -> R:
        return await asyncio.get_running_loop().run_in_executor(self._threads, copy_context().run, transact, work)

    async def read(self, work: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(self._database.read, lambda connection: work(connection, *args, **kwargs))

    async def write(self, work: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._run(self._database.write, lambda connection: work(connection, *args, **kwargs))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._database.engine.dispose()


def ping(connection: Connection) -> None:
    connection.exec_driver_sql("SELECT 1").all()


def insert_if_absent(connection: Connection, table: Table, **values: Any) -> bool:
    """Whether the row went in."""
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).values(values).on_conflict_do_nothing().returning(*table.primary_key)
    return connection.execute(statement).first() is not None
