"""Logged predictions of one version, held part by part. Two chunks are joined by joining the bytes of each part."""

import struct
from collections.abc import Iterable, Sequence
from hashlib import blake2s
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from app.numerics.arrays import Bools, Floats, Ints
from app.registry.logged import LoggedColumns
from app.tables.cells import normalised

CHUNK_BYTES = 2**19  # About the most that one holds. To erase a row is to write its chunk again.
KEY_BYTES = 8
# `at` is in whole microseconds since 1970 UTC.
# `serial` orders the rows that have the same time: it is the nanosecond of their request, plus their place in it.
# A row that was told of several outcomes has the probability of the likeliest, and NaN for a threshold.
DECISION = np.dtype([("at", "<i8"), ("serial", "<i8"), ("probability", "<f8"), ("threshold", "<f8")])
NUMBER = np.dtype("<f8")
NO_GROUPS = b"{}\n"
NO_OUTCOME = struct.pack("<d", np.nan)

Part = Literal["keys", "decisions", "outcomes", "groups", "ids", "levels", "numbers"]
PARTS: tuple[Part, ...] = get_args(Part)
_LINE_PARTS = ("groups", "ids", "levels")

pack_decision = struct.Struct("<qqdd").pack
to_lines = msgspec.json.Encoder().encode_lines
from_lines = msgspec.json.Decoder().decode_lines


def key_of(row_id: str) -> bytes:
    """A hash of the id, by which its rows are searched for."""
    return blake2s(row_id.encode()).digest()[:KEY_BYTES]


def keys_of(ids: Iterable[str]) -> bytes:
    return b"".join(map(key_of, ids))


def key_array(keys: bytes) -> NDArray[np.int64]:
    return np.frombuffer(keys, "<i8")


class Chunk(msgspec.Struct, gc=False):
    """Each part has an entry for each row. A part that was not read is empty, but the keys always are read."""

    keys: bytes
    decisions: bytes = b""
    outcomes: bytes = b""  # The label, or the number itself under `positive_above`; NaN where none was posted.
    groups: bytes = b""  # JSON Lines: an object for each row, with its group columns, and some outcomes' text.
    ids: bytes = b""  # JSON Lines.
    levels: bytes = b""  # JSON Lines: the text of each categorical feature, row after row.
    numbers: bytes = b""  # Row after row: each numeric feature, with NaN for a blank, and then any question.

    @classmethod
    def joined(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        return cls(*map(b"".join, zip(*map(msgspec.structs.astuple, chunks), strict=True))) if chunks else cls(b"")

    @property
    def height(self) -> int:
        return len(self.keys) // KEY_BYTES

    @property
    def size(self) -> int:
        return sum(map(len, msgspec.structs.astuple(self)))

    def decision_array(self) -> NDArray[Any]:
        return np.frombuffer(self.decisions, DECISION)

    def outcome_array(self) -> Floats:
        return np.frombuffer(self.outcomes, NUMBER)

    def identities(self) -> NDArray[np.int64]:
        """A number for each row, which stays its own when chunks are joined."""
        return np.asarray(key_array(self.keys) ^ self.decision_array()["serial"])

    def numbers_by_name(self, columns: LoggedColumns) -> dict[str, Any]:
        flat = np.frombuffer(self.numbers, NUMBER)
        return {name: flat[at :: columns.numbers_per_row] for at, name in enumerate(columns.numbers)}

    def questions(self, columns: LoggedColumns) -> Floats:
        """For a model of several outcomes: each row's `question_code`."""
        return np.frombuffer(self.numbers, NUMBER)[len(columns.numbers) :: columns.numbers_per_row]

    def levels_by_name(self, columns: LoggedColumns) -> dict[str, Any]:
        flat, names = from_lines(self.levels), columns.levels
        return {name: flat[at :: len(names)] for at, name in enumerate(names)}

    def groups_by_name(self) -> dict[str, list[str | None]]:
        """The columns that some row has. Postings may have spelt a name differently, but a row has it only once."""
        rows = from_lines(self.groups)
        found: dict[str, list[str | None]] = {}
        spellings: dict[str, str] = {}
        for name in sorted(set().union(*rows)):
            cells, first = [row.get(name) for row in rows], spellings.setdefault(normalised(name), name)
            found[first] = (
                cells if first == name else [own or other for own, other in zip(found[first], cells, strict=True)]
            )
        return found

    def has_id(self, row_id: str) -> Bools:
        return np.array([own == row_id for own in from_lines(self.ids)], np.bool_)

    def _take_part(self, part: Part, rows: Ints) -> bytes:
        data: bytes = getattr(self, part)
        if not data or not len(rows):
            return b""
        if part not in _LINE_PARTS:
            return np.frombuffer(data, np.uint8).reshape(self.height, -1)[rows].tobytes()
        lines = np.array(data.splitlines(keepends=True), object).reshape(self.height, -1)
        return b"".join(lines[rows].ravel().tolist())

    def only(self, kept: Bools) -> "Chunk":
        if kept.all():
            return self
        return Chunk(*(self._take_part(part, np.flatnonzero(kept)) for part in PARTS))
