import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from app.registry.tables import metadata
from tests.storage.registries import plain_connection

MIGRATE_ON_SIGNAL = """
import sys
from app.registry.database import Database
database = Database(sys.argv[1])
print(flush=True)
sys.stdin.read()
database.migrate()
"""


def test_processes_that_migrate_at_once_leave_the_declared_tables(database_url):
    command = [sys.executable, "-c", MIGRATE_ON_SIGNAL, database_url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()

    assert [process.wait(120) for process in processes] == [0, 0, 0]
    with plain_connection(database_url) as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "oddsmith_revision"})
        assert compare_metadata(context, metadata) == []


def test_a_registry_that_is_up_to_date_needs_no_alembic(database_url):
    command = [sys.executable, "-c", MIGRATE_ON_SIGNAL + "print('alembic' in sys.modules)", database_url]

    loaded = [subprocess.run(command, input="", capture_output=True, text=True).stdout.strip() for _ in range(2)]

    assert loaded == ["True", "False"]


def test_a_registry_from_a_newer_release_is_left_alone(database):
    database.write(lambda c: c.exec_driver_sql("UPDATE oddsmith_revision SET version_num = '9999'"))

    with pytest.raises(RuntimeError, match="newer release"):
        database.migrate()
