"""Alembic runs on the connection that the registry hands it, inside the registry's own lock."""

from alembic import context

context.configure(**context.config.attributes, transactional_ddl=True)
with context.begin_transaction():
    context.run_migrations()
