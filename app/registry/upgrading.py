"""Bringing the registry's tables up to this release's."""

from pathlib import Path

from sqlalchemy import Connection, String, column, inspect, select, table

MIGRATIONS = Path(__file__).with_name("migrations")
# It has a table of its own, since `alembic_version` may be that of another program in the same database.
REVISION_TABLE = "oddsmith_revision"


def _is_current(connection: Connection) -> bool:
    """The name of each migration's file starts with its revision."""
    newest = max(path.name.partition("_")[0] for path in MIGRATIONS.glob("versions/*.py"))
    stored = select(column("version_num", String)).select_from(table(REVISION_TABLE))
    return inspect(connection).has_table(REVISION_TABLE) and connection.scalar(stored) == newest


def upgrade_tables(connection: Connection) -> None:
    if _is_current(connection):
        return
    from alembic import command, config, util  # A server would hold their 8 MB for as long as it runs.

    settings = config.Config(attributes={"connection": connection, "version_table": REVISION_TABLE})
    settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise RuntimeError("The registry was written by a newer release of Oddsmith. Run that one.") from error
