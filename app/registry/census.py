"""Questions about many models at once, for the serving cache and the metrics.

Names go in as one value and answers come back as one, since Python would otherwise work on each, beside the scoring.
"""

import json
from collections.abc import Collection

from sqlalchemy import JSON, ColumnElement, Connection, String, Table, cast, func, literal, select

from app.registry.tables import aliases, versions


def _texts(connection: Connection, table: Table, text: ColumnElement[str], names: Collection[str]) -> set[str]:
    """The text of each of these models' rows."""
    if not names:
        return set()
    as_json = literal(json.dumps(list(names)), String)
    if connection.dialect.name == "sqlite":
        wanted = select(func.json_each(as_json).table_valued("value").c.value)
    else:
        wanted = select(func.json_array_elements_text(cast(as_json, JSON)))
    joined = connection.scalar(select(func.aggregate_strings(text, " ")).where(table.c.model.in_(wanted)))
    return set((joined or "").split())


def version_labels(connection: Connection, names: Collection[str]) -> set[str]:
    """These models' versions, each as `churn@3`."""
    return _texts(connection, versions, versions.c.model + "@" + cast(versions.c.version, String), names)


def alias_targets(connection: Connection, names: Collection[str]) -> set[str]:
    """These models' aliases, each as `churn@production=3`."""
    target = aliases.c.model + "@" + aliases.c.alias + "=" + cast(aliases.c.version, String)
    return _texts(connection, aliases, target, names)


def deleted_among(connection: Connection, labels: Collection[str]) -> set[str]:
    """Of versions that once existed. A number is never used again, so these are gone for good."""
    return set(labels) - version_labels(connection, {label.partition("@")[0] for label in labels})


def has_versions(connection: Connection) -> bool:
    return connection.scalar(select(versions.c.version).limit(1)) is not None
