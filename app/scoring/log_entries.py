"""A scored batch as the prediction log keeps it."""

import struct
import time
from collections.abc import Sequence
from random import getrandbits

import numpy as np
from msgspec import Struct

from app.model.inputs import DecodedRows
from app.model.values import Value
from app.numerics.arrays import Ints
from app.prediction_log.chunks import (
    CHUNK_BYTES,
    DAY,
    DECISION,
    NO_GROUPS,
    NO_OUTCOME,
    NUMBER,
    Chunk,
    keys_of,
    pack_decision,
    to_lines,
)
from app.prediction_log.spans import microseconds
from app.registry.logged import OpenLog
from app.scoring.batch import LogNote, ScoredBatch

BYTES_PER_ROW = 75  # Without its inputs and groups, and with an id of the usual length.
BYTES_PER_TEXT = 16
COPIES_ON_THE_WAY = 3  # As chunks, as they are sent to the server, and as Python's objects before that.
_last_serial = 0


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
    numbers: list[Value]  # As they were decoded. Scoring imputes the blanks.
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
        for row in scored.tolist():
            if not (given := ids[row]) or given.isspace():
                ids[row] = f"{prefix}{row}"
        if rows.times is not None:
            at = microseconds(rows.times[scored])
            order = np.argsort(at, kind="stable")
            self.rows = scored[order[at[order] >= self.stamp.at - self.stamp.log.retain_days * DAY]]
        return LogNote(len(self.rows) > 0, len(scored) - len(self.rows), prefix)

    @property
    def _bytes_per_row(self) -> int:
        return BYTES_PER_ROW + NUMBER.itemsize * len(self.numbers) + BYTES_PER_TEXT * len(self.batch.rows.texts)

    @property
    def estimated_bytes(self) -> int:
        return COPIES_ON_THE_WAY * self._bytes_per_row * self.batch.rows.height

    def _group_lines(self, rows: Sequence[int]) -> bytes:
        texts = self.batch.rows.texts
        groups: list[dict[str, str]] = [{} for _ in rows]
        for name in self.batch.served.logged_columns.groups:
            if (cells := texts.get(name)) is not None:
                for own, row in zip(groups, rows, strict=True):
                    if (cell := cells[row]) is not None:
                        own[name] = cell
        return to_lines(groups)

    def _level_lines(self, rows: Sequence[int]) -> bytes:
        levels = [self.batch.rows.texts[name] for name in self.batch.served.logged_columns.levels]
        return to_lines([cells[row] for row in rows for cells in levels])

    def _chunk(self, rows: Sequence[int], decisions: bytes, numbers: bytes) -> Chunk:
        columns, given = self.batch.served.logged_columns, self.batch.rows.ids or []
        ids = [given[row] or "" for row in rows]
        return Chunk(
            keys=keys_of(ids),
            decisions=decisions,
            outcomes=NO_OUTCOME * len(rows),
            groups=self._group_lines(rows) if columns.groups else NO_GROUPS * len(rows),
            ids=to_lines(ids),
            levels=self._level_lines(rows) if columns.levels else b"",
            numbers=numbers,
        )

    def _chunk_of_arrays(self, rows: Ints) -> Chunk:
        batch, decisions = self.batch, np.empty(len(rows), DECISION)
        decisions["at"] = self.stamp.at if batch.rows.times is None else microseconds(batch.rows.times[rows])
        decisions["serial"] = self.stamp.serial + rows
        decisions["probability"], decisions["threshold"] = np.atleast_1d(batch.probability)[rows], batch.threshold
        numbers = np.array([np.atleast_1d(column)[rows] for column in self.numbers], NUMBER)
        return self._chunk(rows.tolist(), decisions.tobytes(), numbers.T.tobytes())

    def chunks(self) -> list[Chunk]:
        if self.rows is None:
            decision = pack_decision(self.stamp.at, self.stamp.serial, self.batch.probability, self.batch.threshold)
            return [self._chunk((0,), decision, struct.pack(f"<{len(self.numbers)}d", *self.numbers))]
        step = max(1, CHUNK_BYTES // self._bytes_per_row)
        return [self._chunk_of_arrays(self.rows[start : start + step]) for start in range(0, len(self.rows), step)]
