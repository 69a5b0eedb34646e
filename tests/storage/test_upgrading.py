"""Taking over a registry of release 0.1.0, and sharing a database with other programs."""

import sqlite3
import tracemalloc
from contextlib import closing

import pytest
from sqlalchemy import exc, inspect

from tests.forked import ForkedServer
from tests.operations.calls import publish, served
from tests.storage.registries import (
    FIRST_RELEASE,
    MIB,
    add,
    add_to_old,
    noise,
    opened,
    plain_connection,
    restore,
    scores_of,
    size_of,
    sql,
    start_old_release,
)


def table_names(url):
    with plain_connection(url) as connection:
        return set(inspect(connection).get_table_names())


def others(url):
    return {name for name in table_names(url) if not name.startswith("oddsmith_")}


@pytest.fixture
def old_url(database_url, tmp_path):
    restore(FIRST_RELEASE, database_url, tmp_path)
    return database_url


def test_the_history_jobs_and_scores_of_the_first_release_are_taken_over(old_url, tmp_path):
    moves = sql(old_url, "SELECT action, previous, version FROM moves WHERE model = 'loans' ORDER BY id DESC")
    sql(old_url, "INSERT INTO tickets VALUES ('job', NULL, NULL, true, 'failed', NULL, 4e9, 0, 503, '/', NULL)")

    with ForkedServer(tmp_path, database_url=old_url) as server:
        client = server.client
        client.post("/models/loans/versions/1/threshold", json={"threshold": "youden"}).raise_for_status()
        assert client.post("/models/loans/aliases/production/rollback").json()["version"] == 1
        history = client.get("/models/loans").json()["history"]
        assert [(move["action"], move["previous"], move["version"]) for move in history[1:]] == moves
        assert client.get("/jobs/job").json()["state"] == "failed"

    assert sql(old_url, "SELECT count(scores), count(DISTINCT scores) FROM oddsmith_versions") == [(3, 1)]
    assert others(old_url) == set()


def test_copies_are_stored_once_and_never_held_in_memory(database_url, tmp_path):
    start_old_release(database_url)
    large, other = noise(40 * MIB), noise(MIB, seed=1)
    stored = {("a", 1): large, ("a", 2): other, ("a", 3): large, ("a", 4): None, ("b", 1): other}
    for (model, version), scores in stored.items():
        add_to_old(database_url, model, version, scores)

    tracemalloc.start()
    with opened(database_url) as database:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        for (model, version), scores in stored.items():
            assert scores_of(database, f"{model}@{version}") == (scores or b"")

    assert peak < len(large)
    # Models share nothing, so that each can be deleted on its own.
    assert sql(database_url, "SELECT count(DISTINCT scores) FROM oddsmith_versions") == [(3,)]
    assert size_of(tmp_path) < 48 * MIB


@pytest.mark.parametrize("was_old", [False, True], ids=["new", "migrated"])
def test_the_first_release_refuses_this_registry_and_changes_nothing(database_url, was_old):
    if was_old:
        start_old_release(database_url)
    with opened(database_url) as database:
        add(database, "m", b"scores")

        with pytest.raises(exc.DBAPIError, match="already exists"):
            start_old_release(database_url)

        assert (others(database_url), scores_of(database, "m")) == (set(), b"scores")


@pytest.mark.parametrize("revision", ["0001", "0002", "5b0e9adcef9c"])
def test_the_tables_of_another_program_are_left_alone(database_url, revision):
    theirs = {"alembic_version", "models", "versions", "aliases", "moves", "tickets"}
    for name in theirs:
        sql(database_url, f"CREATE TABLE {name} (version_num VARCHAR(32))")
        sql(database_url, f"INSERT INTO {name} VALUES ('{revision}')")

    for number in (1, 2):
        with opened(database_url) as database:
            assert add(database, "m", None) == number

    assert [sql(database_url, f"SELECT * FROM {name}") for name in theirs] == [[(revision,)]] * len(theirs)


@pytest.mark.parametrize(
    "change", ["INSERT INTO alembic_version VALUES ('theirs')", "UPDATE alembic_version SET version_num = 'theirs'"]
)
def test_an_old_registry_is_taken_over_from_beside_the_revision_of_another_program(old_url, change):
    scores = sql(old_url, "SELECT scores FROM versions WHERE model = 'loans'")[0][0]
    sql(old_url, change)

    with opened(old_url) as database:
        assert scores_of(database, "loans") == scores

    assert sql(old_url, "SELECT * FROM alembic_version") == [("theirs",)]


def test_a_backup_is_a_whole_registry(tmp_path):
    (restored := tmp_path / "restored").mkdir()
    with ForkedServer(tmp_path) as server:
        publish(server, "m")
        with (
            closing(sqlite3.connect(tmp_path / "registry.db")) as live,
            closing(sqlite3.connect(restored / "registry.db")) as backup,
        ):
            live.backup(backup)

    with ForkedServer(restored) as server:
        assert served(server, "m") == 1
