"""Erasure, expiry and deletion."""

import random
import time
from contextlib import closing

from app.prediction_log import revising, storage
from app.prediction_log.chunks import PARTS
from app.prediction_log.storage import EVERY_VERSION, VersionLog
from app.registry.database import Database
from tests.operations.calls import problem
from tests.prediction_log.logs import OWN, append, chunk_of, passed, stored_ids
from tests.storage.registries import content_of, opened


def held(log):
    """Every id in the database, and on SQLite all the bytes of its files."""
    url = log.server.environment["ODDSMITH_DATABASE_URL"]
    if url.startswith("sqlite"):
        return content_of(log.server.folder)
    with closing(Database(url)) as database:
        return " ".join(stored_ids(database)).encode()


def test_erasing_an_id_takes_its_rows_of_every_version_and_no_others(log):
    gone, kept = f"{log.name}-gone", f"{log.name}-kept"
    log.predict({"id": kept, "x": 1}, {"id": gone, "x": 2}, {"id": kept, "x": 3})
    log.post({"id": gone, "y": 0}, {"id": kept, "y": 1})
    log.publish(promote=True).predict({"id": gone, "x": 4})
    assert gone.encode() in held(log)

    log.erase(gone)
    log.erase("never-seen")

    assert [(row["inputs"]["x"], row["outcome"]) for row in log.rows()] == [(3, 1), (1, None)]
    assert gone.encode() not in held(log)
    assert problem(log.client.delete(f"{log.path}/predictions")) == (422, "invalid_option")


def test_a_shorter_retention_erases_at_once(log):
    log.predict(*({"id": f"{log.name}-{year}", "x": 0, "on": f"{year}-01-01"} for year in (1990, 2020)))
    log.predict({"id": f"{log.name}-1991", "x": 0, "on": "1991-01-01"})

    log.turn_on(retain_days=int(time.time() // 86400) - 365 * 40)

    assert log.shown("id") == [f"{log.name}-2020"]
    assert f"{log.name}-199".encode() not in held(log)


def test_turning_the_log_off_and_deleting_the_model_erase_it(log):
    for deleted in (f"{log.path}/log", f"{log.path}?force=true"):
        log.turn_on().predict({"id": f"{log.name}-row", "x": 0})

        passed(log.client.delete(deleted), 204)

        assert f"{log.name}-row".encode() not in held(log)
    assert "logged" not in log.publish().predict({"x": 0})


def test_a_version_with_logged_predictions_needs_force(log):
    log.publish().publish()
    log.predict({"id": f"{log.name}-two", "x": 0}, model=f"{log.name}@2")
    log.predict({"id": "one", "x": 0})

    assert "logged predictions" in passed(log.client.delete(f"{log.path}/versions/2"), 409).json()["detail"]
    assert "alias" in passed(log.client.delete(f"{log.path}/versions/1?force=true"), 409).json()["detail"]
    passed(log.client.delete(f"{log.path}/versions/3"), 204)
    passed(log.client.delete(f"{log.path}/versions/2?force=true"), 204)

    assert log.shown("id") == ["one"]
    assert f"{log.name}-two".encode() not in held(log)


def test_a_version_that_a_rollback_would_return_to_needs_force(log):
    log.publish(promote=True).publish(promote=True)

    assert "rollback" in passed(log.client.delete(f"{log.path}/versions/2"), 409).json()["detail"]
    passed(log.client.delete(f"{log.path}/versions/1"), 204)
    passed(log.client.delete(f"{log.path}/versions/2?force=true"), 204)


def test_a_request_under_way_cannot_add_to_a_closed_log(database_url):
    with opened(database_url) as database:
        other = VersionLog(OWN.log, 2)
        database.write(lambda connection: storage.close(connection, OWN))
        assert (append(database, chunk_of("a")), append(database, chunk_of("b"), own=other)) == (set(), {other})

        database.write(lambda connection: storage.close(connection, VersionLog(OWN.log, EVERY_VERSION)))
        assert append(database, chunk_of("c"), own=other) == set()
        assert stored_ids(database) == ["b"]


def test_a_change_follows_rows_that_are_merged_meanwhile(database_url):
    def without_b(connection, number, chunk):
        storage.keep_only(connection, number, chunk.only(~chunk.has_id("b")))

    with opened(database_url) as database:
        for each in "abc":
            append(database, chunk_of(each))
        revision = revising.Revision(database, OWN.log, erases=True)
        found = [head.number for head in database.read(storage.heads)][1:2]
        database.write(lambda connection: storage.merge_small(connection, OWN))
        assert len(database.read(storage.heads)) == 1

        revision.apply(found, PARTS, without_b)

        assert stored_ids(database) == ["a", "c"]


def test_no_copy_of_an_erased_id_is_left_where_sqlite_has_moved_rows(tmp_path):
    draw, kept, erased = random.Random(0), [], []
    with opened(f"sqlite:///{tmp_path}/registry.db") as database:
        for turn in range(150):
            ids = [f"<{turn}-{row}>" for row in range(draw.choice([1, 1, 3, 20, 100]))]
            append(database, chunk_of(*ids))
            kept += ids[:2]
            if turn % 40 == 39:
                database.write(lambda connection: storage.merge_small(connection, OWN))
            if turn % 2:
                erased.append(kept.pop(draw.randrange(len(kept))))
                revising.erase_id(database, OWN.log, erased[-1])
        assert set(kept) <= set(stored_ids(database))

    content = content_of(tmp_path)
    assert [each for each in erased if each.encode() in content] == []


def test_a_model_with_logged_predictions_needs_force(log):
    passed(log.client.delete(f"{log.path}/aliases/production"), 204)
    log.predict({"id": "one", "x": 0}, model=f"{log.name}@1")

    assert "logged predictions" in passed(log.client.delete(log.path), 409).json()["detail"]

    assert log.shown("id") == ["one"]
    log.erase("one")
    passed(log.client.delete(log.path), 204)


def test_the_log_ends_with_the_models_last_version(log):
    passed(log.client.delete(f"{log.path}/versions/1"), 409)
    assert log.predict({"id": f"{log.name}-row", "x": 0})["logged"]
    passed(log.client.delete(f"{log.path}/aliases/production"), 204)

    passed(log.client.delete(f"{log.path}/versions/1?force=true"), 204)

    assert f"{log.name}-row".encode() not in held(log)
    assert "logged" not in log.publish(promote=True).predict({"x": 0})
