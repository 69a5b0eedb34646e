"""Alembic runs on the connection that the registry hands it, inside the registry's own lock.

The revision has a table of its own, since `alembic_version` may be that of another program in the same database.
"""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], transactional_ddl=True, version_table="oddsmith_revision"
)
with context.begin_transaction():
    context.run_migrations()
