"""Registries of this release and of earlier ones, filled without a fit, and what their files hold."""

import gzip
import random
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, func, make_url, select, text

from app import tasks
from app.registry import versions
from app.registry.database import Database
from app.registry.names import Reference
from app.registry.upgrading import MIGRATIONS, REVISION_TABLE
from tests import direct
from tests.operations.calls import EQUATION

MIB = 2**20
FIXTURES = Path(__file__).parents[1] / "fixtures"
FIRST_RELEASE = FIXTURES / "0.1.0"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def marked(mark, size):
    """Scores of which any 16 bytes give away whose they are."""
    return f"<{mark:06}>".encode() * (size // 8)


def equation(model):
    return tasks.import_version(model, direct.upload(EQUATION))


@contextmanager
def opened(url):
    with closing(Database(url)) as database:
        database.migrate()
        yield database


def add(database, model, scores):
    new = replace(equation(model), scores=scores)
    return database.write(lambda c: versions.add_version(c, new)).version


def scores_of(database, text):
    return database.read(lambda c: b"".join(versions.read_scores(c, Reference.parse(text))))


@contextmanager
def plain_connection(url):
    """One transaction, as another program would make it."""
    is_sqlite = url.startswith("sqlite")
    if is_sqlite:
        engine = create_engine(url, connect_args={"isolation_level": None})
    else:
        engine = create_engine(make_url(url).set(drivername="postgresql+psycopg"))
    try:
        with engine.begin() as connection:
            if is_sqlite:
                connection.exec_driver_sql("PRAGMA secure_delete = ON")
                connection.exec_driver_sql("BEGIN")
            yield connection
    finally:
        engine.dispose()


def sql(url, statement):
    with plain_connection(url) as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def migrate(url, migrations, revision, **attributes):
    with plain_connection(url) as connection:
        config = Config(attributes={"connection": connection, **attributes})
        config.set_main_option("script_location", str(migrations))
        command.upgrade(config, revision)


def start_old_release(url):
    migrate(url, Path(__file__).with_name("old_migrations"), "head")


def copy_rows(file, postgres_url):
    """PostgreSQL's sequences go on from the rows, as if they had numbered them."""
    with plain_connection(f"sqlite:///{file}") as source, plain_connection(postgres_url) as target:
        tables = MetaData()
        tables.reflect(source, only=lambda name, _: name not in ("alembic_version", REVISION_TABLE))
        for table in tables.sorted_tables:
            if rows := source.execute(table.select()).mappings().all():
                target.execute(table.insert(), rows)
                if (number := table.autoincrement_column) is not None:
                    sequence = func.pg_get_serial_sequence(table.name, number.name)
                    target.execute(select(func.setval(sequence, func.max(number))))


def restore(release, url, folder):
    """The registry and the log that a release wrote: its own files in this folder, or the same rows in PostgreSQL."""
    for kept in release.glob("registry.db*"):
        content = gzip.decompress(kept.read_bytes()) if kept.suffix == ".gz" else kept.read_bytes()
        (folder / kept.name.removesuffix(".gz")).write_bytes(content)
    if url.startswith("sqlite"):
        return
    if release == FIRST_RELEASE:
        start_old_release(url)
    else:
        [(revision,)] = sql(f"sqlite:///{folder}/registry.db", f"SELECT version_num FROM {REVISION_TABLE}")
        migrate(url, MIGRATIONS, revision, version_table=REVISION_TABLE)
    for file in list(folder.glob("registry.db*")):
        copy_rows(file, url)
        file.unlink()


def add_to_old(url, model, version, scores):
    row = vars(equation(model)) | {"version": version, "scores": scores}
    with plain_connection(url) as connection:
        connection.execute(text("DELETE FROM models WHERE name = :model"), row)
        connection.execute(text("INSERT INTO models VALUES (:model, :version)"), row)
        values = ":model, :version, NULL, 0, :overview, NULL, :artifact, :summary, :scores"
        connection.execute(text(f"INSERT INTO versions VALUES ({values})"), row)


def size_of(folder):
    return sum(file.stat().st_size for file in folder.glob("registry.db*"))


def content_of(folder):
    """Never call this in a process that has the registry open: closing a file drops the process's locks on it."""
    return b"".join(file.read_bytes() for file in folder.glob("registry.db*"))
