"""Storing, finding, listing and deleting versions. Each function works within its caller's transaction."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, bindparam, delete, func, insert, select, update

from app.errors import Conflict, NotFound, listing, quote
from app.registry import blobs
from app.registry.aliases import aliases_of, lock_model, move_alias, returning_to
from app.registry.database import insert_if_absent
from app.registry.names import LATEST, PRODUCTION, Reference
from app.registry.records import NewVersion, StoredVersion
from app.registry.schemas import (
    LARGEST_VERSION,
    Identity,
    ListedModel,
    ListedVersion,
    ModelDetail,
    ModelList,
    ModelPage,
    Move,
    VersionPage,
)
from app.registry.summary import Version
from app.registry.tables import aliases, checks, counts, logs, models, moves, versions

HISTORY_SHOWN = 1000
_SMALL = (versions.c.model, versions.c.version, versions.c.parent, versions.c.created_at, versions.c.overview)
_OF_MODEL = versions.c.model == bindparam("name")
_BY_NUMBER = select(versions.c.version).where(_OF_MODEL, versions.c.version == bindparam("which"))
_BY_ALIAS = select(aliases.c.version).where(aliases.c.model == bindparam("name"), aliases.c.alias == bindparam("which"))
_NEWEST = select(func.max(versions.c.version)).where(_OF_MODEL)


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds, 3), UTC)


def _identity(row: Row[*tuple[Any, ...]], pointing: dict[str, int]) -> dict[str, Any]:
    return {
        "model": row.model,
        "version": row.version,
        "aliases": [alias for alias, version in pointing.items() if version == row.version],
        "parent": row.parent,
        "created_at": _time(row.created_at),
    }


def _move(row: Row[*tuple[Any, ...]]) -> Move:
    return Move(
        alias=row.alias,
        action=row.action,
        previous=row.previous,
        version=row.version,
        undone=row.undone,
        at=_time(row.at),
        reason=row.reason and json.loads(row.reason),
    )


def _no_model(name: str) -> NotFound:
    return NotFound(f"There is no model {quote(name)}. GET /models lists them.")


def _find(connection: Connection, name: str, which: int | str) -> int | None:
    if isinstance(which, str):
        query = _NEWEST if which == LATEST else _BY_ALIAS
    elif which <= LARGEST_VERSION:
        query = _BY_NUMBER
    else:
        return None  # The database would refuse the number.
    number: int | None = connection.scalar(query, {"name": name, "which": which})
    return number


def resolve(connection: Connection, reference: Reference) -> int:
    name, which = reference
    if (number := _find(connection, name, which)) is not None:
        return number
    if _find(connection, name, LATEST) is None:
        raise _no_model(name)
    kind = "alias" if isinstance(which, str) else "version"
    raise NotFound(f"{quote(name)} has no {kind} {quote(which)}. Its newest version is {name}@{LATEST}.")


def _row(connection: Connection, reference: Reference) -> Row[*tuple[Any, ...]]:
    query = select(versions).where(_OF_MODEL, versions.c.version == bindparam("which"))
    return connection.execute(query, {"name": reference.model, "which": resolve(connection, reference)}).one()


def load(connection: Connection, reference: Reference, *parts: Literal["summary", "artifact"]) -> StoredVersion:
    row = _row(connection, reference)
    identity = Identity(**_identity(row, aliases_of(connection, reference.model)))
    texts: dict[str, Any] = {part: blobs.read_text(connection, getattr(row, part)) for part in parts}
    return StoredVersion(identity, row.fingerprint, **texts)


def read_scores(connection: Connection, reference: Reference) -> Iterator[bytes]:
    """A version's packed scores, piece by piece. An imported version has none."""
    if blob := _row(connection, reference).scores:
        yield from blobs.read(connection, blob)


def load_version(connection: Connection, reference: Reference) -> Version:
    return load(connection, reference, "summary").as_version()


def load_all(connection: Connection, references: list[Reference]) -> list[StoredVersion]:
    return [load(connection, reference, "summary", "artifact") for reference in references]


def add_version(connection: Connection, new: NewVersion) -> Identity:
    parts = {  # Before the model is locked, since this may take long.
        "artifact": blobs.write(connection, new.artifact.encode()),
        "summary": blobs.write(connection, new.summary.encode()),
        "scores": None if new.scores is None else blobs.write(connection, new.scores),
    }
    insert_if_absent(connection, models, name=new.model, last_version=0)
    counted = update(models).where(models.c.name == new.model).values(last_version=models.c.last_version + 1)
    number = connection.execute(counted.returning(models.c.last_version)).scalar_one()
    if new.parent is not None:
        parent = _row(connection, Reference(new.model, new.parent))  # It may have been deleted meanwhile.
        if new.shares_scores:
            parts["scores"] = parent.scores
    now = time.time()
    row = {"model": new.model, "version": number, "parent": new.parent, "created_at": now}
    overview = json.dumps(json.loads(new.overview))  # In ASCII, which a database of any encoding can hold.
    connection.execute(insert(versions), row | parts | {"overview": overview, "fingerprint": new.fingerprint})
    promoted = new.promotion.promote
    if promoted is None:
        promoted = PRODUCTION not in aliases_of(connection, new.model)
    if promoted:
        move_alias(connection, new.model, PRODUCTION, number, force=new.promotion.force, reason=new.promotion.reason)
    return Identity(
        model=new.model,
        version=number,
        aliases=[PRODUCTION] if promoted else [],
        parent=new.parent,
        created_at=_time(now),
    )


def _delete_versions(connection: Connection, name: str, *which: ColumnElement[bool]) -> None:
    """Their blobs are discarded, except for scores that another version shares. The history goes with the last."""
    own = versions.c.model == name
    deletion = delete(versions).where(own, *which).returning(versions.c.artifact, versions.c.summary, versions.c.scores)
    used = {blob for row in connection.execute(deletion) for blob in row if blob is not None}
    remaining = select(versions.c.version).where(own)
    for table in (counts, checks):
        connection.execute(delete(table).where(table.c.model == name, table.c.version.not_in(remaining)))
    connection.execute(delete(moves).where(moves.c.model == name, ~remaining.exists()))
    blobs.discard(connection, used - set(connection.scalars(select(versions.c.scores).where(own))))


def delete_version(
    connection: Connection, reference: Reference, *, force: bool = False, is_logged: bool = False
) -> None:
    """`is_logged` says whether the prediction log has rows of it."""
    name = reference.model
    lock_model(connection, name)
    number = resolve(connection, reference)
    if held := [alias for alias, version in aliases_of(connection, name).items() if version == number]:
        raise Conflict(f"{name}@{number} has the alias {listing(held)}. Move or delete that first.")
    if is_logged and not force:
        raise Conflict(f"{name}@{number} has logged predictions, which would be erased with it. Send force=true.")
    if not force and (returning := returning_to(connection, name, number)):
        raise Conflict(f"A rollback of {listing(returning)} would return to {name}@{number}. Send force=true.")
    _delete_versions(connection, name, versions.c.version == number)


def delete_model(connection: Connection, name: str, *, force: bool) -> None:
    lock_model(connection, name)
    resolve(connection, Reference(name, LATEST))
    if (held := aliases_of(connection, name)) and not force:
        raise Conflict(f"{quote(name)} has the alias {listing(held)}, so callers may depend on it. Send force=true.")
    for table in (aliases, logs):
        connection.execute(delete(table).where(table.c.model == name))
    _delete_versions(connection, name)


def list_models(connection: Connection, page: ModelPage) -> ModelList:
    query = select(versions.c.model, func.max(versions.c.version), func.count()).group_by(versions.c.model)
    query = query.where(versions.c.model > (page.after or "").lower()).order_by(versions.c.model)
    rows = connection.execute(query.limit(page.limit + 1)).all()
    pointing: dict[str, dict[str, int]] = {name: {} for name, *_ in rows}
    for name, alias, version in connection.execute(
        select(aliases).where(aliases.c.model.in_(pointing)).order_by(aliases.c.alias)
    ):
        pointing[name][alias] = version
    listed = [
        ListedModel(model=name, aliases=pointing[name], latest=latest, version_count=count)
        for name, latest, count in rows[: page.limit]
    ]
    return ModelList(models=listed, next=listed[-1].model if len(rows) > page.limit else None)


def describe_models(connection: Connection, page: ModelPage, each: VersionPage) -> tuple[list[ModelDetail], str | None]:
    """A page of models with their versions, and the `after` of the next page."""
    listed = list_models(connection, page)
    return [describe_model(connection, model.model, each) for model in listed.models], listed.next


def describe_model(connection: Connection, name: str, page: VersionPage) -> ModelDetail:
    own = versions.c.model == name
    latest, count = connection.execute(select(func.max(versions.c.version), func.count()).where(own)).one()
    if not count:
        raise _no_model(name)
    query = select(*_SMALL).where(own, versions.c.version < (page.after or LARGEST_VERSION))
    rows = connection.execute(query.order_by(versions.c.version.desc()).limit(page.limit + 1)).all()
    pointing = aliases_of(connection, name)
    listed = [ListedVersion(**_identity(row, pointing), **json.loads(row.overview)) for row in rows[: page.limit]]
    history = select(moves).where(moves.c.model == name).order_by(moves.c.id.desc()).limit(HISTORY_SHOWN)
    return ModelDetail(
        model=name,
        aliases=pointing,
        latest=latest,
        version_count=count,
        versions=listed,
        history=[_move(row) for row in connection.execute(history)],
        next=listed[-1].version if len(rows) > page.limit else None,
    )
