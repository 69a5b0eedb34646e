"""A SQLite registry's files: their settings, whether they are still in place, and their room on the disk."""

import logging
import os
import shutil
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine

from app.errors import Unavailable
from app.logs import log

LOCK_SECONDS = 30
STARTING_LOCK_SECONDS = 24 * 3600  # Another process may be migrating a large registry.
RETRY_SECONDS = 0.02
PAGE_BYTES = 2**14  # Of a new file. Larger pages store the scores sooner.
PAGE_CACHE_BYTES = 2**21  # What SQLite may hold back from the log until a commit.
RESERVE_BYTES = 2**21
LONGEST_KEPT_LOG = 2**20  # Bytes.
FULL_DISK = {"SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"}
AUTO_VACUUM_FULL = 1


class DiskFull(Unavailable):
    """The registry has no room for a change."""

    @classmethod
    def of_registry(cls) -> "DiskFull":
        return cls("The registry's disk is full, so nothing was changed. Free some space, or delete a model.")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """When several processes create the file at once, this fails instead of waiting, so it is tried again."""
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA schema_version")  # Any read opens the log.
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(RETRY_SECONDS)


class SqliteFile:
    def __init__(self, url: URL) -> None:
        name = url.database or ":memory:"
        if name == ":memory:":
            raise ValueError("The registry needs a file: ODDSMITH_DATABASE_URL=sqlite:///models/registry.db")
        self._path = Path(name.removeprefix("file:") if "uri" in url.query else name).resolve()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._reserve = Path(f"{self._path}-reserve")
        # While this connection is open, SQLite keeps the log's files, and no other file can get their inodes.
        self._keeper, self._keeper_lock = self._first_connection(), threading.Lock()
        self._inodes = self._inodes_now()
        self.engine = create_engine(
            URL.create("sqlite", database=str(self._path)), creator=self._connect, hide_parameters=True
        )

    def _connect(self, lock_seconds: float = LOCK_SECONDS) -> sqlite3.Connection:
        # Transactions are begun explicitly. A cached statement would keep a copy of the last values bound to it.
        connection = sqlite3.connect(
            self._path, lock_seconds, isolation_level=None, check_same_thread=False, cached_statements=0
        )
        try:
            connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            _use_write_ahead_log(connection)
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA secure_delete = ON")
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _first_connection(self) -> sqlite3.Connection:
        try:
            return self._connect(RETRY_SECONDS)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname not in FULL_DISK:
                raise
            self.release_reserve()  # A server must start on a full disk, or nothing could be deleted.
            return self._connect(RETRY_SECONDS)

    def _inodes_now(self) -> list[int] | None:
        try:
            return [os.stat(f"{self._path}{suffix}").st_ino for suffix in ("", "-wal", "-shm")]
        except OSError:
            return None

    def check_in_place(self) -> None:
        """SQLite goes on writing to a file that was removed, and all of that would be lost."""
        if self._inodes_now() == self._inodes:
            return
        log("database_error", logging.WARNING, code="file_removed")
        self.try_to_empty_log()  # Or the next start would apply it to the file that took this one's place.
        raise Unavailable(
            "The registry's SQLite file, or its folder, was removed or replaced while the service ran, so nothing can "
            "be stored. Loaded models still score. Put the registry back and restart the service."
        )

    def release_reserve(self) -> None:
        """Give up the file that holds some room on the disk for deletions, which must write before they can free."""
        self._reserve.unlink(missing_ok=True)

    def fill_reserve(self) -> None:
        """As far as there is room, and with bytes that no file system can compress."""
        with suppress(OSError), self._reserve.open("ab", buffering=0) as reserve:
            reserve.write(os.urandom(max(0, RESERVE_BYTES - reserve.tell())))

    def backlog(self, connection: Connection) -> int:
        """By how many bytes the file must grow to take in the log."""
        size: int = connection.exec_driver_sql(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).scalar_one()
        self.check_in_place()
        return size - self._path.stat().st_size

    def check_room(self, backlog: int) -> None:
        """A change that fits in the log but not in the file would keep the log full for good."""
        if shutil.disk_usage(self._path).free < backlog + min(backlog, PAGE_CACHE_BYTES):
            raise DiskFull.of_registry()

    def empty_log(self, seconds: float = 0) -> None:
        """Move the log into the file and cut it to nothing, waiting this long for those who still read it."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                with self._keeper_lock:
                    is_in_use, *_ = self._keeper.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            except sqlite3.Error as error:
                raise DiskFull.of_registry() from error
            if not is_in_use:
                return
            if time.monotonic() > deadline:
                raise Unavailable("The registry is held by a long read, such as a backup. Retry when it has ended.")
            time.sleep(RETRY_SECONDS)

    def catch_up(self, backlog: int) -> None:
        """Move the log into the file. A short log keeps its room, since to sync a file that grows takes far longer."""
        if backlog > LONGEST_KEPT_LOG:
            self.try_to_empty_log()
            return
        with suppress(sqlite3.Error), self._keeper_lock:
            self._keeper.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()

    def try_to_empty_log(self) -> None:
        with suppress(Unavailable):
            self.empty_log()

    def make_shrinkable(self) -> None:
        """A file gives back what is deleted only once it was rewritten for that. With no room, the next start tries."""
        self.try_to_empty_log()
        try:
            with closing(self._connect(STARTING_LOCK_SECONDS)) as connection:
                if connection.execute("PRAGMA auto_vacuum").fetchone() != (AUTO_VACUUM_FULL,):
                    connection.execute("PRAGMA auto_vacuum = FULL")
                    connection.execute("VACUUM")
        except sqlite3.OperationalError as error:
            log("database_not_compacted", logging.WARNING, code=error.sqlite_errorname)
        self.try_to_empty_log()

    def close(self) -> None:
        self.try_to_empty_log()
        with self._keeper_lock:
            self._keeper.close()
