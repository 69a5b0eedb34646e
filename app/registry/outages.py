"""Which of a database's errors mean that it cannot answer, and what the caller is told."""

import logging

from sqlalchemy import exc

from app.errors import Unavailable
from app.logs import log
from app.registry import sqlite_file
from app.registry.sqlite_file import DiskFull

FULL_DISK = {*sqlite_file.FULL_DISK, "53100"}  # The last is PostgreSQL's.
DAMAGED = {"SQLITE_CORRUPT", "SQLITE_NOTADB"}
UNREACHABLE = "The registry's database cannot be reached. Loaded models still score; retry soon."
# A standby refuses a write with InternalError.
_OUTAGES = (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError)


def raise_if_outage(error: exc.SQLAlchemyError) -> None:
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
