"""Changing rows that are already logged, in transactions so short that new rows never wait long."""

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial

from sqlalchemy import Connection

from app.prediction_log import storage
from app.prediction_log.chunks import PARTS, Chunk, Part, key_of
from app.prediction_log.storage import EVERY_VERSION, Condition, VersionLog
from app.registry.database import Database
from app.registry.tables import log_chunks

CHUNKS_AT_ONCE = 16
PAUSE_SECONDS = 0.025  # Between transactions. SQLite has no queue: those who wait for its lock try it this often.
Change = Callable[[Connection, int, Chunk], None]


class Revision:
    """Begin it, then find the chunks that hold some rows, and then `apply` a change to those.

    Chunks may be merged meanwhile, so the change must itself pick the rows of whichever chunk it is given.
    """

    def __init__(self, database: Database, log: str, *, erases: bool) -> None:
        self._log = log
        self._write = database.free if erases else database.write
        self._last_number = self._write(lambda connection: storage.last_number(connection, log))

    def _change(self, connection: Connection, numbers: Sequence[int], parts: Collection[Part], change: Change) -> int:
        """Gives how many of the chunks were still there."""
        storage.lock_log(connection, self._log)
        chunks = 0
        for number, chunk in storage.read(connection, numbers, parts):
            change(connection, number, chunk)
            chunks += 1
        return chunks

    def apply(self, numbers: Sequence[int], parts: Collection[Part], change: Change, *conditions: Condition) -> None:
        """The conditions narrow the search for rows that have moved."""
        changed = 0
        for start in range(0, len(numbers), CHUNKS_AT_ONCE):
            if start:
                time.sleep(PAUSE_SECONDS)
            some = numbers[start : start + CHUNKS_AT_ONCE]
            changed += self._write(partial(self._change, numbers=some, parts=parts, change=change))

        def change_merged(connection: Connection) -> None:
            storage.lock_log(connection, self._log)
            is_new = (log_chunks.c.log == self._log) & (log_chunks.c.number > self._last_number)
            self._change(
                connection, [head.number for head in storage.heads(connection, is_new, *conditions)], parts, change
            )

        if changed < len(numbers):
            self._write(change_merged)


def _erase_rows(database: Database, log: str, condition: Condition, change: Change) -> None:
    revision, own = Revision(database, log, erases=True), VersionLog(log, EVERY_VERSION)
    heads = database.read(lambda connection: storage.heads(connection, own.condition, condition))
    revision.apply([head.number for head in heads], PARTS, change, condition)


def erase_id(database: Database, log: str, row_id: str) -> None:
    def without_id(connection: Connection, number: int, chunk: Chunk) -> None:
        storage.keep_only(connection, number, chunk.only(~chunk.has_id(row_id)))

    _erase_rows(database, log, storage.holding(database.engine.dialect, key_of(row_id)), without_id)


def erase_before(database: Database, log: str, earliest: int) -> None:
    def without_earlier(connection: Connection, number: int, chunk: Chunk) -> None:
        storage.keep_only(connection, number, chunk.only(chunk.decision_array()["at"] >= earliest))

    _erase_rows(database, log, log_chunks.c.first_at < earliest, without_earlier)
