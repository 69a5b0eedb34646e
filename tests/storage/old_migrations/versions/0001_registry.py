"""The migration of release 0.1.0, which makes its tables and is how that release starts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "models",
        sa.Column("name", sa.String(64), primary_key=True),
        sa.Column("last_version", sa.Integer, nullable=False),
    )
    op.create_table(
        "versions",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True),
        sa.Column("parent", sa.Integer),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("overview", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text),
        sa.Column("artifact", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("scores", sa.LargeBinary),
    )
    op.create_table(
        "aliases",
        sa.Column("model", sa.String(64), primary_key=True),
        sa.Column("alias", sa.String(64), primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
    )
    op.create_table(
        "moves",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("model", sa.String(64), nullable=False),
        sa.Column("alias", sa.String(64), nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("previous", sa.Integer),
        sa.Column("version", sa.Integer),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Index("moves_by_model", "model", "id"),
    )
    op.create_table(
        "tickets",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("key", sa.String(64), unique=True),
        sa.Column("fingerprint", sa.String(64)),
        sa.Column("is_job", sa.Boolean, nullable=False),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("stage", sa.String(32)),
        sa.Column("created_at", sa.Double, nullable=False, index=True),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.Column("status", sa.Integer),
        sa.Column("location", sa.Text),
        sa.Column("answer", sa.LargeBinary),
    )
