"""The latest check of each model's production version, for the index and the metrics. Replicas share the work."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, and_, exists, func, or_, select, update

from app.registry.database import insert_if_absent
from app.registry.names import PRODUCTION, Reference
from app.registry.tables import aliases, checks, counts

_IS_PRODUCTION = and_(
    aliases.c.alias == PRODUCTION, aliases.c.model == checks.c.model, aliases.c.version == checks.c.version
)


class Check(NamedTuple):
    version: int
    checked_at: float  # In seconds since 1970.
    n: int
    findings: list[str]  # The codes of its warnings.


def next_due(connection: Connection) -> Reference | None:
    """Of the production versions that have had traffic, the one whose check is most overdue."""
    has_traffic = exists().where(counts.c.model == aliases.c.model, counts.c.version == aliases.c.version)
    query = select(aliases.c.model, aliases.c.version).select_from(aliases.outerjoin(checks, _IS_PRODUCTION))
    query = query.where(aliases.c.alias == PRODUCTION, has_traffic)
    query = query.where(or_(checks.c.due_at.is_(None), checks.c.due_at <= time.time()))
    row = connection.execute(query.order_by(func.coalesce(checks.c.due_at, 0)).limit(1)).first()
    return None if row is None else Reference(row.model, row.version)


def claim(connection: Connection, version: Reference, seconds: float) -> bool:
    """Put off its next check by so long. False if another replica has just done that."""
    name, number = version
    now = time.time()
    if insert_if_absent(connection, checks, model=name, version=number, due_at=now + seconds):
        return True
    due = update(checks).where(checks.c.model == name, checks.c.version == number, checks.c.due_at <= now)
    return connection.execute(due.values(due_at=now + seconds)).rowcount > 0


def store_check(connection: Connection, name: str, check: Check) -> None:
    insert_if_absent(connection, checks, model=name, version=check.version, due_at=check.checked_at)
    own = update(checks).where(checks.c.model == name, checks.c.version == check.version)
    connection.execute(own.values(checked_at=check.checked_at, n=check.n, findings=" ".join(check.findings)))


def latest_checks(connection: Connection, names: Collection[str] | None = None) -> dict[str, Check]:
    """By model; of all, unless `names` is given."""
    query = select(checks).join(aliases, _IS_PRODUCTION).where(checks.c.n > 0)
    rows = connection.execute(query if names is None else query.where(checks.c.model.in_(names)))
    return {row.model: Check(row.version, row.checked_at, row.n, row.findings.split()) for row in rows}
