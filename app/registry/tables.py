"""The registry's tables, as the newest migration leaves them. Times are seconds since the epoch.

Their names have a prefix, since other programs may use the same database.
"""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, String, Table, Text

metadata = MetaData()

# A row outlives its model, so that version numbers are never used again. Writers lock it.
models = Table(
    "oddsmith_models",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("last_version", Integer, nullable=False),
)
# `artifact`, `summary` and `scores` name blobs. Versions of one model may share their scores.
versions = Table(
    "oddsmith_versions",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("parent", Integer),
    Column("created_at", Double, nullable=False),
    Column("overview", Text, nullable=False),
    Column("fingerprint", Text),
    Column("artifact", String(32), nullable=False),
    Column("summary", String(32), nullable=False),
    Column("scores", String(32)),
)
pieces = Table(
    "oddsmith_pieces",
    metadata,
    Column("blob", String(32), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
# Blobs that no version uses any more, and that are yet to be erased.
discarded = Table("oddsmith_discarded", metadata, Column("blob", String(32), primary_key=True))
aliases = Table(
    "oddsmith_aliases",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("alias", String(64), primary_key=True),
    Column("version", Integer, nullable=False),
)
moves = Table(
    "oddsmith_moves",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("model", String(64), nullable=False),
    Column("alias", String(64), nullable=False),
    Column("action", String(16), nullable=False),
    Column("previous", Integer),
    Column("version", Integer),
    Column("undone", Boolean, nullable=False),
    Column("at", Double, nullable=False),
    Column("reason", Text),  # A JSON string in ASCII, which a database of any encoding can hold.
    # Release 0.1.0 creates an index of this name, and so fails to start here, instead of making a second registry.
    Index("moves_by_model", "model", "id"),
)
# Work that a caller can come back to: a job, a request with an idempotency key, or both.
tickets = Table(
    "oddsmith_tickets",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("key", String(64), unique=True),
    Column("fingerprint", String(64)),
    Column("is_job", Boolean, nullable=False),
    Column("state", String(16), nullable=False),
    Column("stage", String(32)),
    Column("created_at", Double, nullable=False, index=True),
    Column("alive_until", Double, nullable=False),
    Column("answer", LargeBinary),
)
# Live traffic, as packed `Counts`. A day is counted from 1970, in UTC.
counts = Table(
    "oddsmith_counts",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("day", Integer, primary_key=True),
    Column("packed", LargeBinary, nullable=False),
)
# What the monitor last found. `findings` holds the codes of its warnings, parted by spaces.
checks = Table(
    "oddsmith_checks",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("due_at", Double, nullable=False),
    Column("checked_at", Double),
    Column("n", BigInteger),
    Column("findings", Text),
)
# The models that keep a log of their predictions.
logs = Table(
    "oddsmith_logs",
    metadata,
    Column("model", String(64), primary_key=True),
    Column("token", String(32), nullable=False),
    Column("retain_days", Integer, nullable=False),
    Column("horizon_days", Integer, nullable=False),
    Column("silence", String(16), nullable=False),
)
# The logs' rows, as `Chunk`s under a log's token. Their times are in microseconds. On SQLite, this table and the next
# are used in a file of their own.
log_chunks = Table(
    "oddsmith_log_chunks",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("log", String(32), nullable=False),
    Column("version", Integer, nullable=False),
    *(Column(name, BigInteger, nullable=False) for name in ("size", "first_at", "last_at", "last_serial")),
    Column("padding", LargeBinary, nullable=False),
    *(
        Column(name, LargeBinary, nullable=False)
        for name in ("keys", "decisions", "outcomes", "groups", "ids", "levels", "numbers")
    ),
    Index("oddsmith_log_chunks_by_size", "log", "version", "size"),
    sqlite_autoincrement=True,
)
# Logs that were deleted lately, whole or for one version, and which a request still under way must not add to.
closed_logs = Table(
    "oddsmith_closed_logs",
    metadata,
    Column("log", String(32), primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("at", Double, nullable=False),
)
# The browsers that are signed in. A digest gives away neither its cookie nor its key.
sessions = Table(
    "oddsmith_sessions",
    metadata,
    Column("digest", String(64), primary_key=True),
    Column("expires_at", Double, nullable=False),
)
