"""A scored batch as the prediction log keeps it."""

import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from random import getrandbits
from typing import TypeVar, cast

import numpy as np
from msgspec import Struct

from app.model.inputs import DecodedRows
from app.model.values import Value
from app.numerics.arrays import Ints
from app.prediction_log.chunk_file import ChunkFile
from app.prediction_log.chunks import (
    CHUNK_BYTES,
    DECISION,
    NO_GROUPS,
    NO_OUTCOME,
    NUMBER,
    Chunk,
    key_of,
    keys_of,
    pack_decision,
    to_lines,
)
from app.prediction_log.spans import MICROSECONDS_A_DAY, microseconds
from app.registry.logged import OpenLog
from app.scoring.batch import LogNote, ScoredBatch

T = TypeVar("T")
BYTES_PER_ROW = 75  # Without its inputs and groups, and with an id of the usual length.
BYTES_PER_TEXT = 16
COPIES_ON_THE_WAY = 3  # As chunks, as they are sent to the server, and as Python's objects before that.
_last_serial = 0


def _take(cells: list[T], rows: Ints) -> list[T]:
    """Rows without times mostly follow one another."""
    if (np.diff(rows) == 1).all():
        return cells[rows[0] : rows[-1] + 1]
    return [cells[row] for row in rows.tolist()]


def _group_line(cells: Mapping[str, str | None]) -> bytes:
    return to_lines([{name: cell for name, cell in cells.items() if cell is not None}])


class LogStamp(Struct, gc=False):
    """What the server decides for a request that is to be logged. A worker's clock is never asked."""

    log: OpenLog
    serial: int  # In nanoseconds since 1970.
    id_prefix: str  # Of the ids that are made up.

    @classmethod
    def new(cls, log: OpenLog) -> "LogStamp":
        global _last_serial
        _last_serial = max(time.time_ns(), _last_serial + 1)  # Some clocks tick only every few milliseconds.
        return cls(log, _last_serial, f"{getrandbits(64):016x}-")

    @property
    def at(self) -> int:
        return self.serial // 1000


class LogEntry(Struct, gc=False):
    """A batch on its way to the log."""

    stamp: LogStamp
    batch: ScoredBatch
    numbers: list[Value]  # As they were decoded, since scoring imputes the blanks; and then any question.
    rows: Ints | None = None  # Those to keep, in the order of their times; None for the one row of a plain request.

    def note(self) -> LogNote:
        """Give each scored row an id, and settle which are kept. The answer is written after this."""
        batch, prefix = self.batch, self.stamp.id_prefix
        rows: DecodedRows = batch.rows
        if not rows.has_arrays:
            if rows.ids is None or not rows.ids[0] or rows.ids[0].isspace():
                rows.ids = [f"{prefix}0"]
            return LogNote(True, 0, prefix)
        self.rows = scored = np.flatnonzero(~np.isnan(np.atleast_1d(batch.probability)))
        rows.ids = ids = rows.ids or [None] * rows.height
        is_blank = np.array([not given or given.isspace() for given in ids], np.bool_)
        for row in scored[is_blank[scored]].tolist():
            ids[row] = f"{prefix}{row}"
        if rows.times is not None:
            at = microseconds(rows.times[scored])
            order = np.argsort(at, kind="stable")
            self.rows = scored[order[at[order] >= self.stamp.at - self.stamp.log.retain_days * MICROSECONDS_A_DAY]]
        return LogNote(len(self.rows) > 0, len(scored) - len(self.rows), prefix)

    @property
    def ids(self) -> list[str]:
        """Once `note` has given one to each scored row."""
        return cast("list[str]", self.batch.rows.ids)

    @property
    def _bytes_per_row(self) -> int:
        return BYTES_PER_ROW + NUMBER.itemsize * len(self.numbers) + BYTES_PER_TEXT * len(self.batch.rows.texts)

    @property
    def estimated_bytes(self) -> int:
        return COPIES_ON_THE_WAY * self._bytes_per_row * self.batch.rows.height

    def _chunk_of_one_row(self) -> Chunk:
        batch, stamp, texts = self.batch, self.stamp, self.batch.rows.texts
        columns = batch.served.logged_columns
        groups = {name: texts[name][0] for name in columns.groups if name in texts} if texts else None
        return Chunk(
            key_of(self.ids[0]),
            pack_decision(stamp.at, stamp.serial, batch.probability, batch.threshold),
            NO_OUTCOME,
            _group_line(groups) if groups else NO_GROUPS,
            to_lines(self.ids),
            to_lines([texts[name][0] for name in columns.levels]) if texts else b"",
            struct.pack(f"<{len(self.numbers)}d", *self.numbers),
        )

    def _group_lines(self, rows: Ints) -> bytes:
        texts = self.batch.rows.texts
        names = [name for name in self.batch.served.logged_columns.groups if name in texts]
        if not names:
            return NO_GROUPS * len(rows)
        cells = list(zip(*(_take(texts[name], rows) for name in names), strict=True))
        lines = {row: _group_line(dict(zip(names, row, strict=True))) for row in set(cells)}
        return b"".join(map(lines.__getitem__, cells))

    def _chunk(self, rows: Ints) -> Chunk:
        batch, decisions = self.batch, np.empty(len(rows), DECISION)
        decisions["at"] = self.stamp.at if batch.rows.times is None else microseconds(batch.rows.times[rows])
        decisions["serial"] = self.stamp.serial + rows
        decisions["probability"], decisions["threshold"] = np.atleast_1d(batch.probability)[rows], batch.threshold
        numbers = np.array([np.broadcast_to(column, batch.rows.height)[rows] for column in self.numbers], NUMBER)
        levels = [_take(batch.rows.texts[name], rows) for name in batch.served.logged_columns.levels]
        ids = _take(self.ids, rows)
        return Chunk(
            keys=keys_of(ids),
            decisions=decisions.tobytes(),
            outcomes=NO_OUTCOME * len(rows),
            groups=self._group_lines(rows),
            ids=to_lines(ids),
            levels=to_lines(chain.from_iterable(zip(*levels, strict=True))),
            numbers=numbers.T.tobytes(),
        )

    def _each_chunk(self, rows: Ints) -> Iterator[Chunk]:
        step = max(1, CHUNK_BYTES // self._bytes_per_row)
        return (self._chunk(rows[start : start + step]) for start in range(0, len(rows), step))

    def chunks(self, spare_file: Path | None = None) -> list[Chunk] | ChunkFile:
        """In the file, if one is given and its disk has room for them."""
        if self.rows is None:
            return [self._chunk_of_one_row()]
        if spare_file is not None:
            with suppress(OSError):
                return ChunkFile.written_over(spare_file, self._each_chunk(self.rows))
        return list(self._each_chunk(self.rows))
