"""Registries of this release and the last, filled without a fit, and what their files hold."""

import json
import random
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, make_url, text

from app import tasks
from app.registry import versions
from app.registry.database import Database
from app.registry.names import Reference
from tests import direct

MIB = 2**20
EQUATION = {"coefficients": {"Intercept": 0, "x": 1}, "target": "y"}
FIXTURE = Path(__file__).parents[1] / "fixtures" / "0.1.0" / "registry.db"


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def marked(mark, size):
    """Scores of which any 16 bytes give away whose they are."""
    return f"<{mark:06}>".encode() * (size // 8)


def equation(model):
    return tasks.import_version(model, direct.upload(json.dumps(EQUATION)))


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


def start_old_release(url):
    with plain_connection(url) as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("old_migrations")))
        command.upgrade(config, "head")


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
