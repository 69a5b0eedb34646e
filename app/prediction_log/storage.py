"""The statements on the log's tables. Each function works within its caller's transaction."""

import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Dialect,
    LargeBinary,
    bindparam,
    delete,
    func,
    insert,
    literal,
    select,
    update,
)

from app.prediction_log.chunks import CHUNK_BYTES, PARTS, Chunk, Part
from app.registry.database import insert_if_absent
from app.registry.sqlite_file import PAGE_BYTES
from app.registry.tables import closed_logs, log_chunks

EVERY_VERSION = 0
CLOSED_SECONDS = 7 * 24 * 3600  # No request that began before a log was closed lasts this long.
SMALL_CHUNK_BYTES = CHUNK_BYTES // 2
MERGED_AT_ONCE = 256
READ_AT_ONCE = 32
APPENDING_LOCK, REVISING_LOCK = 0x0DD6, 0x0DD7  # PostgreSQL's advisory locks are named by numbers.
# SQLite zeroes what it deletes, but not always the copies that it leaves when it moves a row between pages. It moves
# only a row's first page, so that holds no part of any prediction.
SQLITE_PADDING = bytes(PAGE_BYTES)

_INSERT = insert(log_chunks)
_CLOSED = select(closed_logs.c.log, closed_logs.c.version)
_CLOSED_AMONG = _CLOSED.where(closed_logs.c.log.in_(bindparam("logs", expanding=True)))
_SHARE_APPENDING_LOCK = select(func.pg_advisory_xact_lock_shared(APPENDING_LOCK, 0))
Condition = ColumnElement[bool]


class VersionLog(NamedTuple):
    """The part of a log that one version wrote."""

    log: str
    version: int

    @property
    def condition(self) -> Condition:
        of_log = log_chunks.c.log == self.log
        return of_log if self.version == EVERY_VERSION else of_log & (log_chunks.c.version == self.version)


class ChunkHead(NamedTuple):
    """What is known of a chunk without reading its rows."""

    number: int
    version: int
    size: int
    last_at: int
    last_serial: int


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def lock_log(connection: Connection, log: str) -> None:
    """Changes to the chunks that a log already has take turns. On SQLite, all changes already do."""
    if not _is_sqlite(connection):
        connection.execute(select(func.pg_advisory_xact_lock(REVISING_LOCK, zlib.crc32(log.encode()) >> 1)))


def _values(chunk: Chunk) -> dict[str, Any]:
    decisions = chunk.decision_array()
    return {part: getattr(chunk, part) for part in PARTS} | {
        "size": chunk.size,
        "first_at": int(decisions["at"].min()),
        "last_at": int(decisions["at"].max()),
        "last_serial": int(decisions["serial"].max()),
    }


def _insert(connection: Connection, chunks: Iterable[tuple[VersionLog, Chunk]]) -> None:
    padding = SQLITE_PADDING if _is_sqlite(connection) else b""
    if rows := [own._asdict() | _values(chunk) | {"padding": padding} for own, chunk in chunks]:
        connection.execute(_INSERT, rows)


def _packed(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The same rows, with small chunks joined."""
    held: list[Chunk] = []
    size = 0
    for chunk in chunks:
        held.append(chunk)
        size += chunk.size
        if size >= SMALL_CHUNK_BYTES:
            yield Chunk.joined(held)
            held, size = [], 0
    if held:
        yield Chunk.joined(held)


def append(connection: Connection, new: Mapping[VersionLog, Sequence[Chunk]]) -> set[VersionLog]:
    """Gives those that took their chunks, which are all that are not closed."""
    if not _is_sqlite(connection):
        connection.execute(_SHARE_APPENDING_LOCK)
    closed = set(map(tuple, connection.execute(_CLOSED_AMONG, {"logs": [own.log for own in new]})))
    taken = {own for own in new if own not in closed and (own.log, EVERY_VERSION) not in closed}
    _insert(connection, ((own, chunk) for own in taken for chunk in _packed(new[own])))
    return taken


def close(connection: Connection, own: VersionLog) -> None:
    """Once this is committed, no request that is still under way can add a row."""
    if not _is_sqlite(connection):
        connection.execute(select(func.pg_advisory_xact_lock(APPENDING_LOCK, 0)))
    connection.execute(delete(closed_logs).where(closed_logs.c.at < time.time() - CLOSED_SECONDS))
    insert_if_absent(connection, closed_logs, **own._asdict(), at=time.time())


def version_logs(connection: Connection) -> list[VersionLog]:
    """All that have rows."""
    return [VersionLog(*row) for row in connection.execute(select(log_chunks.c.log, log_chunks.c.version).distinct())]


def holding(dialect: Dialect, key: bytes) -> Condition:
    """The chunks whose keys hold these bytes. The database searches them, so that they need not be fetched."""
    wanted = literal(key, LargeBinary)
    position = func.instr if dialect.name == "sqlite" else func.pg_catalog.position
    return position(log_chunks.c["keys"], wanted) > 0


def during(since: int, until: int) -> Condition:
    """The chunks that may have a row from one time to the other, both included."""
    return (log_chunks.c.last_at >= since) & (log_chunks.c.first_at <= until)


def heads(connection: Connection, *conditions: Condition) -> list[ChunkHead]:
    query = select(*(log_chunks.c[name] for name in ChunkHead._fields)).where(*conditions)
    return [ChunkHead(*row) for row in connection.execute(query.order_by(log_chunks.c.number))]


def read(connection: Connection, numbers: Sequence[int], parts: Collection[Part]) -> Iterator[tuple[int, Chunk]]:
    """Those of these chunks that still exist, each with its number."""
    names = [part for part in PARTS if part == "keys" or part in parts]
    query = select(log_chunks.c.number, *(log_chunks.c[name] for name in names))
    for start in range(0, len(numbers), READ_AT_ONCE):
        some = query.where(log_chunks.c.number.in_(numbers[start : start + READ_AT_ONCE]))
        for number, *data in connection.execute(some).all():
            yield number, Chunk(**dict(zip(names, data, strict=True)))


def keep_only(connection: Connection, number: int, rest: Chunk) -> None:
    """Replace a chunk by some or none of its rows."""
    own = log_chunks.c.number == number
    connection.execute(
        update(log_chunks).where(own).values(_values(rest)) if rest.height else delete(log_chunks).where(own)
    )


def replace_parts(connection: Connection, number: int, old: Chunk, parts: Mapping[Part, bytes]) -> None:
    growth = sum(len(data) - len(getattr(old, part)) for part, data in parts.items())
    values: dict[str, Any] = {"size": log_chunks.c.size + growth, **parts}  # type: ignore[dict-item]
    connection.execute(update(log_chunks).where(log_chunks.c.number == number).values(values))


def delete_some(connection: Connection, own: VersionLog, most: int, *conditions: Condition) -> bool:
    """Whether there were any. The last go first, so that SQLite need not move others into their place."""
    lock_log(connection, own.log)
    some = select(log_chunks.c.number).where(own.condition, *conditions).order_by(log_chunks.c.number.desc())
    return connection.execute(delete(log_chunks).where(log_chunks.c.number.in_(some.limit(most)))).rowcount > 0


def merge_small(connection: Connection, own: VersionLog) -> None:
    """Each commit makes a chunk, however few its rows. The merged ones get new numbers, higher than any before."""
    lock_log(connection, own.log)
    numbers, size = [], 0
    for head in heads(connection, own.condition, log_chunks.c.size < SMALL_CHUNK_BYTES)[:MERGED_AT_ONCE]:
        if size < 2 * CHUNK_BYTES:
            numbers.append(head.number)
            size += head.size
    if len(numbers) > 1:
        chunks = [chunk for _, chunk in read(connection, numbers, PARTS)]
        connection.execute(delete(log_chunks).where(log_chunks.c.number.in_(numbers)))
        _insert(connection, ((own, chunk) for chunk in _packed(chunks)))


def last_number(connection: Connection, log: str) -> int:
    """Whatever is merged after this call gets a higher one."""
    lock_log(connection, log)
    return connection.scalar(select(func.max(log_chunks.c.number))) or 0
