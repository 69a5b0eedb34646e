"""The registry's tables, as the newest migration leaves them. Times are seconds since the epoch."""

from sqlalchemy import Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

# A row outlives its model, so that version numbers are never used again. Writers lock it.
models = Table(
    "models",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("last_version", Integer, nullable=False),
)
# The large columns come last, where SQLite does not have to read through them.
versions = Table(
    "versions",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", Double, nullable=False),
    Column("overview", Text, nullable=False),
    Column("fingerprint", Text),
    Column("artifact", Text, nullable=False),
    Column("summary", Text, nullable=False),
    Column("scores", LargeBinary),
)
aliases = Table(
    "aliases",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("alias", String(64), primary_key=True),
    Column("version", Integer, nullable=False),
)
moves = Table(
    "moves",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model", String(64), nullable=False),
    Column("alias", String(64), nullable=False),
    Column("action", String(16), nullable=False),
    Column("previous", Integer),
    Column("version", Integer),
    Column("undone", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Index("moves_by_model", "model", "id"),
)
# Work that a caller can come back to: a job, a request with an idempotency key, or both.
tickets = Table(
    "tickets",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("key", String(64), unique=True),
    Column("fingerprint", String(64)),
    Column("is_job", Boolean, nullable=False),
    Column("state", String(16), nullable=False),
    Column("stage", String(32)),
    Column("created_at", Double, nullable=False, index=True),
    Column("alive_until", Double, nullable=False),
    Column("status", Integer),
    Column("location", Text),
    Column("answer", LargeBinary),
)
