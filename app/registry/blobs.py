"""Large values, kept in small pieces, so that no statement, buffer or deletion has to hold one whole."""

import uuid
from collections.abc import Collection, Iterator
from itertools import count

from sqlalchemy import Connection, bindparam, delete, exists, func, insert, select

from app.registry.tables import discarded, pieces

PIECE_BYTES = 2**18
PIECES_AT_ONCE = 8  # In one read.
ERASED_AT_ONCE = 2**20  # Bytes. SQLite logs what it overwrites, and on a full disk that must fit in the reserve.
LEAST_ERASED = 2**16  # Bytes of the pages that even the smallest piece may touch.
_OF_BLOB = pieces.c.blob == bindparam("which")
_SOME_PIECES = (
    select(pieces.c.data)
    .where(_OF_BLOB, pieces.c.number >= bindparam("start"), pieces.c.number < bindparam("end"))
    .order_by(pieces.c.number)
)


def write(connection: Connection, value: bytes) -> str:
    """Store a value, and return the name of its blob."""
    blob = uuid.uuid4().hex
    for number, start in enumerate(range(0, len(value), PIECE_BYTES)):
        connection.execute(insert(pieces), {"blob": blob, "number": number, "data": value[start : start + PIECE_BYTES]})
    return blob


def read(connection: Connection, blob: str) -> Iterator[bytes]:
    for start in count(0, PIECES_AT_ONCE):
        found = connection.scalars(_SOME_PIECES, {"which": blob, "start": start, "end": start + PIECES_AT_ONCE}).all()
        yield from found
        if len(found) < PIECES_AT_ONCE:
            return


def read_text(connection: Connection, blob: str) -> str:
    return b"".join(read(connection, blob)).decode()


def discard(connection: Connection, blobs: Collection[str]) -> None:
    """Leave these blobs for `erase_some`."""
    connection.execute(insert(discarded), [{"blob": blob} for blob in blobs])


def any_discarded(connection: Connection) -> bool:
    return connection.scalar(select(discarded.c.blob).limit(1)) is not None


def erase_some(connection: Connection) -> bool:
    """Erase a few discarded pieces. If there are none, forget their blobs and return False."""
    query = select(pieces.c.blob, pieces.c.number, func.length(pieces.c.data))
    query = query.where(pieces.c.blob.in_(select(discarded.c.blob))).order_by(pieces.c.blob, pieces.c.number)
    erased = 0
    for blob, number, size in connection.execute(query.limit(ERASED_AT_ONCE // LEAST_ERASED)).all():
        erased += max(size, LEAST_ERASED)
        if erased > ERASED_AT_ONCE:
            break
        connection.execute(delete(pieces).where(_OF_BLOB, pieces.c.number == number), {"which": blob})
    if not erased:
        connection.execute(delete(discarded).where(~exists().where(pieces.c.blob == discarded.c.blob)))
    return erased > 0
