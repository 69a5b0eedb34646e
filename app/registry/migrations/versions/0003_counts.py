"""The counts of live traffic, and the latest check of each version."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "oddsmith_counts",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "oddsmith_checks",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("checked_at", sa.Double),
        sa.Column("n", sa.BigInteger),
        sa.Column("findings", sa.Text),
    )
