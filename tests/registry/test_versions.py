import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.errors import Conflict, NotFound
from app.registry import aliases, versions
from app.registry.names import Reference
from app.registry.records import NewVersion
from app.registry.schemas import ModelPage, Promotion, VersionPage

OVERVIEW = {"method": "mle", "threshold": 0.5, "target": "y", "description": None, "tags": {}, "auc": None}
SUMMARY = '{"threshold": 0.5, "target": {"column": "y", "positive": "1", "negative": "0"}, "features": []}'


def add(database, model="m", promote=None, parent=None):
    overview = json.dumps(OVERVIEW | {"warnings": 0})
    new = NewVersion(
        model, Promotion(promote=promote), '{"é": 0.1}', SUMMARY, overview, bytes(range(256)), None, parent
    )
    return database.write(lambda c: versions.add_version(c, new)).version


def resolve(database, text):
    return database.read(lambda c: versions.resolve(c, Reference.parse(text)))


def delete(database, text, **options):
    database.write(lambda c: versions.delete_version(c, Reference.parse(text), **options))


def move(database, version, expected=None):
    database.write(lambda c: aliases.move_alias(c, "m", "production", version, expected))


def roll_back(database):
    return database.write(lambda c: aliases.roll_back(c, "m", "production")).version


def describe(database, **page):
    return database.read(lambda c: versions.describe_model(c, "m", VersionPage(**page)))


def test_a_version_comes_back_as_stored_and_only_the_first_is_promoted_unasked(database):
    add(database), add(database)

    stored = database.read(lambda c: versions.load(c, Reference.parse("M"), "artifact"))
    scores = database.read(lambda c: b"".join(versions.read_scores(c, Reference.parse("M"))))

    assert (stored.identity.version, stored.artifact, scores) == (1, '{"é": 0.1}', bytes(range(256)))
    assert resolve(database, "m@latest") == 2
    for absent in ("other", "m@0", "m@staging", f"m@{10**30}"):
        with pytest.raises(NotFound):
            resolve(database, absent)


def test_numbers_are_never_reused(database):
    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(lambda _: add(database), range(12))) == list(range(1, 13))
    delete(database, "m@12")
    assert add(database) == 13

    database.write(lambda c: versions.delete_model(c, "m", force=True))

    assert add(database) == 14
    assert [change.version for change in describe(database).history] == [14]


def test_the_history_goes_with_the_last_version(database):
    add(database), add(database), add(database, "other")
    database.write(lambda c: aliases.delete_alias(c, "m", "production"))
    delete(database, "m@1", force=True)
    assert len(describe(database).history) == 2

    delete(database, "m@2")

    assert add(database) == 3
    assert [change.version for change in describe(database).history] == [3]
    assert len(database.read(lambda c: versions.describe_model(c, "other", VersionPage())).history) == 1


def test_what_has_an_alias_is_not_deleted(database):
    add(database)

    with pytest.raises(Conflict):
        delete(database, "m@1")
    with pytest.raises(Conflict):
        database.write(lambda c: versions.delete_model(c, "m", force=False))
    assert resolve(database, "m") == 1


def test_a_version_whose_parent_is_gone_leaves_no_trace(database):
    add(database)

    with pytest.raises(NotFound):
        add(database, parent=7)
    assert add(database) == 2


def test_a_move_needs_its_version_and_its_expectation(database):
    add(database), add(database)

    with pytest.raises(Conflict):
        move(database, 2, expected=2)
    with pytest.raises(NotFound):
        move(database, 3)
    move(database, 2, expected=1)
    assert resolve(database, "m") == 2


def test_a_rollback_and_a_first_move_can_be_guarded(database):
    add(database, promote=False), add(database, promote=False)
    move(database, 1, expected=0)
    with pytest.raises(Conflict, match="expected not to exist"):
        move(database, 2, expected=0)
    move(database, 2)

    with pytest.raises(Conflict, match="points at version 2"):
        database.write(lambda c: aliases.roll_back(c, "m", "production", expected=1))
    assert database.write(lambda c: aliases.roll_back(c, "m", "production", expected=2)).version == 1


def test_rollbacks_walk_back_through_the_history(database):
    for _ in range(3):
        add(database, promote=True)
    move(database, 3)
    database.write(lambda c: aliases.delete_alias(c, "m", "production"))

    assert [roll_back(database) for _ in range(3)] == [3, 2, 1]
    with pytest.raises(Conflict):
        roll_back(database)
    assert [(m.action, m.previous, m.version, m.undone) for m in describe(database).history[::-1]] == [
        ("move", None, 1, False),
        ("move", 1, 2, True),
        ("move", 2, 3, True),
        ("delete", 3, None, True),
        ("rollback", None, 3, False),
        ("rollback", 3, 2, False),
        ("rollback", 2, 1, False),
    ]


def test_a_rollback_to_a_deleted_version_changes_nothing(database):
    add(database), add(database, promote=True)
    delete(database, "m@1", force=True)

    with pytest.raises(Conflict):
        roll_back(database)
    assert resolve(database, "m") == 2


def test_pages_cover_everything_once(database):
    for name in ("m", "a", "m", "b", "m"):
        add(database, name)

    first = database.read(lambda c: versions.list_models(c, ModelPage(limit=2)))
    last = database.read(lambda c: versions.list_models(c, ModelPage(limit=1, after=first.next)))
    newest = describe(database, limit=2)
    oldest = describe(database, limit=1, after=newest.next)

    assert [(m.model, m.version_count) for m in first.models + last.models] == [("a", 1), ("b", 1), ("m", 3)]
    assert [v.version for v in newest.versions + oldest.versions] == [3, 2, 1]
    assert (last.next, oldest.next) == (None, None)
