"""The registry's database, whether SQLite or PostgreSQL, from a thread and from the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from sqlalchemy import URL, Connection, Engine, Insert, Table, make_url
from sqlalchemy.dialects import postgresql, sqlite

from app.registry.sqlite import Sqlite
from app.registry.sqlite_file import DiskFull
from app.registry.upgrading import upgrade_tables

if TYPE_CHECKING:
    from app.registry.postgresql import Postgresql

P = ParamSpec("P")
R = TypeVar("R")
Work = Callable[[Connection], R]
THREADS = 8  # With the cache's readers, fewer than the engine's 15 connections.


def _open(url: URL) -> "Sqlite | Postgresql":
    if url.get_backend_name() == "sqlite":
        return Sqlite(url)
    from app.registry.postgresql import Postgresql  # Its driver is an optional extra.

    return Postgresql(url)


class Database:
    """Whatever keeps it from answering is raised as `Unavailable`."""

    def __init__(self, address: str) -> None:
        self._backend = _open(make_url(address))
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
