"""Live traffic, as packed `Counts` for each version and day. Every replica adds to the same rows."""

from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select, tuple_, update

from app.registry.database import insert_all_absent
from app.registry.tables import counts, versions

KEYS_AT_ONCE = 500
_KEY = (counts.c.model, counts.c.version, counts.c.day)
_REPLACE = update(counts).where(*(column == bindparam(f"its_{column.name}") for column in _KEY))


class VersionDay(NamedTuple):
    model: str
    version: int
    day: int  # Since 1970, in UTC.


def _sum(stored: bytes, added: bytes) -> bytes:
    return (np.frombuffer(stored, "<f8") + np.frombuffer(added, "<f8")).astype("<f8").tobytes() if stored else added


def _of_existing_versions(connection: Connection, keys: list[VersionDay]) -> list[VersionDay]:
    """They are locked against deletion, which would otherwise leave their counts behind."""
    query = select(versions.c.model, versions.c.version).where(versions.c.model.in_({key.model for key in keys}))
    query = query.where(versions.c.version.in_({key.version for key in keys}))
    existing = set(map(tuple, connection.execute(query.with_for_update(read=True, key_share=True))))
    return [key for key in keys if (key.model, key.version) in existing]


def _add_some(connection: Connection, keys: list[VersionDay], packed: dict[VersionDay, bytes]) -> None:
    insert_all_absent(connection, counts, [key._asdict() | {"packed": b""} for key in keys])
    query = select(*_KEY, counts.c.packed).where(counts.c.model.in_({key.model for key in keys}))
    query = query.where(counts.c.day.in_({key.day for key in keys}), tuple_(*_KEY).in_(keys))
    sums = []
    for model, version, day, stored in connection.execute(query.order_by(*_KEY).with_for_update()):
        total = _sum(stored, packed[VersionDay(model, version, day)])
        sums.append({"its_model": model, "its_version": version, "its_day": day, "packed": total})
    connection.execute(_REPLACE, sums)


def add_counts(connection: Connection, packed: dict[VersionDay, bytes]) -> None:
    """Rows are locked in one order, so that two replicas cannot wait for each other."""
    ordered = sorted(packed)
    for start in range(0, len(ordered), KEYS_AT_ONCE):
        if keys := _of_existing_versions(connection, ordered[start : start + KEYS_AT_ONCE]):
            _add_some(connection, keys, packed)


def read_counts(connection: Connection, model: str, version: int, days: range) -> dict[int, bytes]:
    query = select(counts.c.day, counts.c.packed).where(counts.c.model == model, counts.c.version == version)
    query = query.where(counts.c.day >= days.start, counts.c.day < days.stop).order_by(counts.c.day)
    return {row.day: row.packed for row in connection.execute(query)}
