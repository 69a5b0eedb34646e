"""Aliases, and the history that a rollback walks back through."""

import json
import time
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from app.errors import Conflict, InvalidOption, NotFound, quote
from app.registry import blobs
from app.registry.names import PRODUCTION
from app.registry.production import Decision, Production
from app.registry.schemas import Alias
from app.registry.tables import aliases, models, moves, versions


def lock_model(connection: Connection, name: str) -> None:
    """Changes to one model take turns. On SQLite, all changes already do."""
    connection.execute(select(models.c.name).where(models.c.name == name).with_for_update())


def aliases_of(connection: Connection, name: str) -> dict[str, int]:
    query = select(aliases.c.alias, aliases.c.version).where(aliases.c.model == name).order_by(aliases.c.alias)
    return {row.alias: row.version for row in connection.execute(query)}


def decision_of(connection: Connection, name: str, version: int) -> Decision:
    query = select(versions.c.summary).where(versions.c.model == name, versions.c.version == version)
    return Decision.model_validate_json(blobs.read_text(connection, connection.execute(query).scalar_one()))


def production_of(connection: Connection, name: str) -> Production | None:
    version = connection.scalar(select(aliases.c.version).where(aliases.c.model == name, aliases.c.alias == PRODUCTION))
    return None if version is None else Production(f"{name}@{version}", decision_of(connection, name, version))


def _lock_and_find(connection: Connection, name: str, alias: str) -> int | None:
    lock_model(connection, name)
    return aliases_of(connection, name).get(alias)


def _exists(connection: Connection, name: str, version: int) -> bool:
    query = select(versions.c.version).where(versions.c.model == name, versions.c.version == version)
    return connection.scalar(query) is not None


def _check_expected(alias: str, current: int | None, expected: int | None) -> None:
    """An `expected` of 0 stands for no alias."""
    if expected is not None and (current or 0) != expected:
        where = "does not exist" if current is None else f"points at version {current}"
        instead = f"not at {expected} as expected" if expected else "but was expected not to exist"
        raise Conflict(f"{quote(alias)} {where}, {instead}. Nothing was changed.")


def _point(
    connection: Connection,
    name: str,
    alias: str,
    action: str,
    previous: int | None,
    version: int | None,
    reason: str | None,
) -> None:
    connection.execute(delete(aliases).where(aliases.c.model == name, aliases.c.alias == alias))
    row = {"model": name, "alias": alias, "version": version}
    if version is not None:
        connection.execute(insert(aliases), row)
    move = {"action": action, "previous": previous, "undone": False, "at": time.time()}
    connection.execute(insert(moves), row | move | {"reason": json.dumps(reason) if reason else None})


def move_alias(
    connection: Connection,
    name: str,
    alias: str,
    version: int,
    expected: int | None = None,
    *,
    force: bool = False,
    reason: str | None = None,
) -> Alias:
    current = _lock_and_find(connection, name, alias)
    if not _exists(connection, name, version):
        raise NotFound(f"There is no version {name}@{version}.")
    _check_expected(alias, current, expected)
    if force and alias != PRODUCTION:
        raise InvalidOption("`force` has no effect unless the alias is production.")
    if alias == PRODUCTION and not force and (production := production_of(connection, name)):
        production.check_successor(decision_of(connection, name, version).target)
    if current != version:
        _point(connection, name, alias, "move", current, version, reason)
    return Alias(alias=alias, version=version)


def delete_alias(connection: Connection, name: str, alias: str, reason: str | None = None) -> None:
    current = _lock_and_find(connection, name, alias)
    if current is None:
        raise NotFound(f"{quote(name)} has no alias {quote(alias)}.")
    _point(connection, name, alias, "delete", current, None, reason)


def _last_move(connection: Connection, name: str, alias: str) -> Row[*tuple[Any, ...]] | None:
    """The last move or deletion that is not yet undone."""
    own = select(moves).where(moves.c.model == name, moves.c.alias == alias, moves.c.action != "rollback")
    return connection.execute(own.where(~moves.c.undone).order_by(moves.c.id.desc()).limit(1)).first()


def returning_to(connection: Connection, name: str, version: int) -> list[str]:
    """The aliases whose next rollback goes to this version."""
    left = select(moves.c.alias).where(moves.c.model == name, moves.c.previous == version).distinct()
    last_moves = (_last_move(connection, name, alias) for alias in sorted(connection.scalars(left)))
    return [move.alias for move in last_moves if move is not None and move.previous == version]


def roll_back(
    connection: Connection,
    name: str,
    alias: str,
    reason: str | None = None,
    expected: int | None = None,
    version: int | None = None,
) -> Alias:
    """Undo the last move or deletion that is not yet undone."""
    current = _lock_and_find(connection, name, alias)
    last = _last_move(connection, name, alias)
    if last is None:
        raise NotFound(f"{quote(name)} has no alias {quote(alias)}.")
    _check_expected(alias, current, expected)
    if last.previous is None:
        raise Conflict(f"{quote(alias)} pointed nowhere before its last move, so there is nothing to go back to.")
    if version not in (None, last.previous):
        raise Conflict(
            f"{quote(alias)} would return to version {last.previous}, not to {version}. Nothing was changed."
        )
    if not _exists(connection, name, last.previous):
        raise Conflict(f"{quote(alias)} last pointed at version {last.previous}, which is deleted. Move it with PUT.")
    connection.execute(update(moves).where(moves.c.id == last.id).values(undone=True))
    _point(connection, name, alias, "rollback", current, last.previous, reason)
    return Alias(alias=alias, version=last.previous)
