"""The prediction log: each model's terms, the logged rows, and the logs that take no more."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

PARTS = ("keys", "decisions", "outcomes", "groups", "ids", "levels", "numbers")


def upgrade() -> None:
    op.create_table(
        "oddsmith_logs",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("token", sa.String(32), nullable=False),
        sa.Column("retain_days", sa.Integer, nullable=False),
        sa.Column("horizon_days", sa.Integer, nullable=False),
        sa.Column("silence", sa.String(16), nullable=False),
    )
    op.create_table(
        "oddsmith_log_chunks",
        sa.Column("number", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("log", sa.String(32), nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("size", "first_at", "last_at", "last_serial")),
        *(sa.Column(name, sa.LargeBinary, nullable=False) for name in ("padding", *PARTS)),
        sqlite_autoincrement=True,
    )
    op.create_index("oddsmith_log_chunks_by_size", "oddsmith_log_chunks", ["log", "version", "size"])
    op.create_table(
        "oddsmith_closed_logs",
        sa.Column("log", sa.String(32), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":  # To compress these would take longer than to score them.
        for part in PARTS:
            op.execute(f'ALTER TABLE oddsmith_log_chunks ALTER COLUMN "{part}" SET STORAGE EXTERNAL')
