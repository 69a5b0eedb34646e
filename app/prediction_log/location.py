"""Where the logs are kept: beside the registry's tables on PostgreSQL, and in a file of their own on SQLite.

SQLite has one writer for each file, so in the registry's file the log would hold up trainings and promotions.
"""

import logging
import sqlite3
import threading
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL

from app.errors import Unavailable
from app.logs import log
from app.registry.database import Database


def _sqlite_address(file: Path) -> str:
    return URL.create("sqlite", database=str(file)).render_as_string()


class Addresses(NamedTuple):
    """Of the two databases."""

    registry: str
    log: str


class LogDatabase:
    """It has connections of its own. They are opened, and the file is made, only once some model has a log."""

    def __init__(self, registry: Database, registry_address: str) -> None:
        self._file: Path | None = None
        self.addresses = Addresses(registry_address, registry_address)
        if registry.engine.dialect.name == "sqlite":
            beside = Path(registry.engine.url.database or "")
            self._file = beside.with_name(f"{beside.name}-log")
            self.addresses = Addresses(*(_sqlite_address(file) for file in (beside, self._file)))
        self._opened: Database | None = None
        self._lock = threading.Lock()

    @property
    def may_have_rows(self) -> bool:
        return self._file is None or self._opened is not None or self._file.exists()

    def open(self) -> Database:
        """On a thread. The file has all of the registry's tables, so that one series of migrations serves both."""
        with self._lock:
            if self._opened is None:
                self._opened = Database(self.addresses.log) if self._file is None else self._open_file()
            return self._opened

    def _open_file(self) -> Database:
        try:
            database = Database(self.addresses.log)
            try:
                database.migrate()
            except BaseException:
                database.close()
                raise
        except (OSError, sqlite3.Error, RuntimeError) as error:
            log("database_error", logging.WARNING, code=type(error).__name__)
            raise Unavailable(
                "The prediction log's SQLite file cannot be opened. Check it, its folder and the room on its disk."
            ) from error
        return database

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()
