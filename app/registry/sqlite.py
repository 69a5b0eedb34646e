"""Transactions on SQLite, which acknowledge nothing that a removed file or a full disk would lose."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import URL, Connection, exc

from app.registry.outages import raise_if_outage
from app.registry.sqlite_file import STARTING_LOCK_SECONDS, DiskFull, SqliteFile

R = TypeVar("R")
Work = Callable[[Connection], R]
LARGEST_BACKLOG = 2**18  # Bytes by which the log may have outgrown the file. The reserve must cover them.
READERS_SECONDS = 5  # How long a deletion waits for those who still read what it deleted.


class Sqlite:
    """`Database` describes its methods."""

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
            raise_if_outage(error)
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
            if backlog > LARGEST_BACKLOG:
                self._file.check_room(backlog)
            return result

        result = self._change(within_the_room)
        if backlog > LARGEST_BACKLOG:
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
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {STARTING_LOCK_SECONDS * 1000}")
        self.free(within_the_room)
        self.engine.dispose()
        self._file.make_shrinkable()
        self._file.fill_reserve()

    def close(self) -> None:
        self.engine.dispose()
        self._file.close()
