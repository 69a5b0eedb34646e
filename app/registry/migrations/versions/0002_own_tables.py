"""The registry's tables, which take over the content of revision 0001's if those are there.

Revision 0001, of release 0.1.0, is never run: its plain names, such as `models`, may be another program's. It kept its
number in `alembic_version`, which another program may have overwritten, so it is known by its five tables' columns.
"""

import hashlib
import uuid
from collections.abc import Iterator
from itertools import count
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = None

PIECE_BYTES = 2**18
SLICE_BYTES = 2**24  # Large, since PostgreSQL decompresses a value from its start for each slice.
OLD_COLUMNS = {
    "models": "name, last_version",
    "versions": "model, version, parent, created_at, overview, fingerprint, artifact, summary, scores",
    "aliases": "model, alias, version",
    "moves": "id, model, alias, action, previous, version, undone, at",
    "tickets": "id, key, fingerprint, is_job, state, stage, created_at, alive_until, status, location, answer",
}
ONE_VERSION = "FROM versions WHERE model = :model AND version = :version"
Key = dict[str, Any]  # A version's model and number.


def _create_tables() -> None:
    op.create_table(
        "oddsmith_models",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "oddsmith_versions",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("parent", sa.Integer),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("overview", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("artifact", sa.String(32), nullable=False),
        sa.Column("summary", sa.String(32), nullable=False),
        sa.Column("scores", sa.String(32)),
    )
    op.create_table(
        "oddsmith_pieces",
        sa.Column("blob", sa.String(32), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table("oddsmith_discarded", sa.Column("blob", sa.String(32), primary_key=True))
    op.create_table(
        "oddsmith_aliases",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("alias", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
    )
    op.create_table(
        "oddsmith_moves",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("model", sa.String(64), nullable=False),
        sa.Column("alias", sa.String(64), nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("previous", sa.Integer),
        sa.Column("version", sa.Integer),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("reason", sa.Text),
    )
    op.create_table(
        "oddsmith_tickets",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("key", sa.String(64), unique=True),
        sa.Column("fingerprint", sa.String(64)),
        sa.Column("is_job", sa.Boolean, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("stage", sa.String(32)),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.Column("answer", sa.LargeBinary),
    )


def _has_old_tables(connection: sa.Connection) -> bool:
    inspector = sa.inspect(connection)
    return all(
        inspector.has_table(table)
        and {column["name"] for column in inspector.get_columns(table)} >= set(columns.split(", "))
        for table, columns in OLD_COLUMNS.items()
    )


def _old_pieces(connection: sa.Connection, key: Key, column: str) -> Iterator[bytes]:
    if connection.dialect.name == "sqlite":
        row = connection.scalar(sa.text(f"SELECT rowid {ONE_VERSION}"), key)
        driver: Any = connection.connection.driver_connection
        with driver.blobopen("versions", column, row, readonly=True) as value:
            while piece := value.read(PIECE_BYTES):
                yield piece
        return
    as_bytes = column if column == "scores" else f"convert_to({column}, 'UTF8')"
    query = sa.text(f"SELECT substr({as_bytes}, :start, {SLICE_BYTES}) {ONE_VERSION}")
    for start in count(1, SLICE_BYTES):
        part = connection.execute(query, key | {"start": start}).scalar_one()
        for at in range(0, len(part), PIECE_BYTES):
            yield part[at : at + PIECE_BYTES]
        if len(part) < SLICE_BYTES:
            return


def _copy_to_blob(connection: sa.Connection, key: Key, column: str) -> str:
    blob, statement = uuid.uuid4().hex, sa.text("INSERT INTO oddsmith_pieces VALUES (:blob, :number, :data)")
    for number, piece in enumerate(_old_pieces(connection, key, column)):
        connection.execute(statement, {"blob": blob, "number": number, "data": piece})
    return blob


def _shared_scores(connection: sa.Connection, key: Key, copied: dict[bytes, str]) -> str:
    """The blob of a version's scores: a new one, unless the same model has the same already."""
    digest = hashlib.sha256(f"{key['model']}@".encode())
    for piece in _old_pieces(connection, key, "scores"):
        digest.update(piece)
    if digest.digest() not in copied:
        copied[digest.digest()] = _copy_to_blob(connection, key, "scores")
    return copied[digest.digest()]


def _move_versions(connection: sa.Connection) -> None:
    copy = sa.text(
        "INSERT INTO oddsmith_versions SELECT model, version, parent, created_at, overview, fingerprint, "
        f":artifact, :summary, :scores {ONE_VERSION}"
    )
    copied: dict[bytes, str] = {}
    listed = connection.exec_driver_sql("SELECT model, version, length(scores) FROM versions ORDER BY model, version")
    for model, version, size_of_scores in listed.all():
        key = {"model": model, "version": version}
        blobs = {
            "artifact": _copy_to_blob(connection, key, "artifact"),
            "summary": _copy_to_blob(connection, key, "summary"),
            "scores": _shared_scores(connection, key, copied) if size_of_scores else None,
        }
        connection.execute(copy, key | blobs)
        connection.execute(sa.text(f"DELETE {ONE_VERSION}"), key)  # SQLite uses its room for the next.


def _copy_rows(table: str, *, without: tuple[str, ...] = (), order: str = "1") -> None:
    columns = ", ".join(f'"{name}"' for name in OLD_COLUMNS[table].split(", ") if name not in without)
    op.execute(f"INSERT INTO oddsmith_{table} ({columns}) SELECT {columns} FROM {table} ORDER BY {order}")


def _leave_alembic_version(connection: sa.Connection) -> None:
    """Our row goes, and the table too if that was its only one."""
    if not sa.inspect(connection).has_table("alembic_version"):
        return
    was_ours = connection.exec_driver_sql("DELETE FROM alembic_version WHERE version_num = '0001'").rowcount
    if was_ours and not connection.exec_driver_sql("SELECT count(*) FROM alembic_version").scalar():
        op.drop_table("alembic_version")


def _take_over(connection: sa.Connection) -> None:
    if connection.dialect.name == "postgresql":  # A server of the old release may still be writing.
        op.execute(f"LOCK TABLE {', '.join(OLD_COLUMNS)} IN EXCLUSIVE MODE")
    _copy_rows("models")
    _copy_rows("aliases")
    _copy_rows("moves", without=("id",), order="id")  # Numbered anew, so that PostgreSQL's sequence follows.
    _copy_rows("tickets", without=("status", "location"))
    _move_versions(connection)
    for table in OLD_COLUMNS:
        op.drop_table(table)
    _leave_alembic_version(connection)


def upgrade() -> None:
    _create_tables()
    if _has_old_tables(op.get_bind()):
        _take_over(op.get_bind())
    op.create_index("moves_by_model", "oddsmith_moves", ["model", "id"])
