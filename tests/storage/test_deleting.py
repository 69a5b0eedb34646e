"""Scores are stored once, and a deletion erases them and gives their room back, even on a full disk."""

import asyncio
import os
import random
import re
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress

import pytest

from app.jobs.erasing import Eraser
from app.registry import blobs, versions
from app.registry.database import AsyncDatabase, Database
from app.registry.names import Reference
from tests.forked import ForkedServer
from tests.operations.calls import numbers, problem, publish, served, table, train
from tests.servers import wait_until
from tests.storage import registries
from tests.storage.registries import MIB, add, content_of, marked, noise, opened, scores_of, size_of, sql


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, leaving=0):
    with suppress(OSError), (folder / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(MIB))
    os.truncate(folder / "filler", (folder / "filler").stat().st_size - leaving)


def stored_bytes(url):
    return sql(url, "SELECT coalesce(sum(length(data)), 0) FROM oddsmith_pieces")[0][0]


def test_thresholds_share_their_scores_until_the_last_is_deleted(tmp_path, database_url):
    with ForkedServer(tmp_path, database_url=database_url) as server:
        client, path = server.client, "/models/m/versions"
        train(server, "m", table(60_000), promote=False)
        first = stored_bytes(database_url)
        expected = client.post(f"{path}/1/threshold", json={"threshold": "youden", "promote": False}).json()
        client.post(f"{path}/2/threshold", json={"threshold": 0.3, "promote": False}).raise_for_status()
        assert first > 8 * 60_000
        assert stored_bytes(database_url) < 1.2 * first

        assert [client.delete(f"{path}/{number}").status_code for number in (1, 2)] == [204, 204]
        again = client.post(f"{path}/3/threshold", json={"threshold": "youden", "promote": False}).json()
        assert (again["threshold"], again["evaluation"]) == (expected["threshold"], expected["evaluation"])

        assert [client.delete(f"{path}/{number}").status_code for number in (4, 3)] == [204, 204]
        assert stored_bytes(database_url) == 0
        assert sql(database_url, "SELECT * FROM oddsmith_discarded") == []


@pytest.mark.parametrize("size", [1, blobs.PIECE_BYTES * blobs.PIECES_AT_ONCE, 5 * MIB + 1])
def test_scores_come_back_whole_from_pieces(database_url, size):
    with opened(database_url) as database:
        add(database, "m", noise(size))

        assert scores_of(database, "m") == noise(size)
    assert sql(database_url, "SELECT max(length(data)) FROM oddsmith_pieces")[0][0] <= MIB


@pytest.mark.parametrize(("is_migrated", "starts_full"), [(False, True), (True, False)], ids=["new", "migrated"])
def test_a_full_disk_is_freed_by_deleting(tmp_path, small_disk, is_migrated, starts_full):
    url = f"sqlite:///{small_disk}/registry.db"
    contents = {"first": marked(1, 10 * MIB), "kept": noise(6 * MIB)}
    if is_migrated:
        registries.start_old_release(url)
        for model, scores in contents.items():
            registries.add_to_old(url, model, 1, scores)
    with opened(url) as database:
        for model, scores in {} if is_migrated else contents.items():
            add(database, model, scores)
    if starts_full:
        fill(small_disk)

    with ForkedServer(tmp_path, database_url=url) as server:
        fill(small_disk)
        refused = publish(server, "new")
        assert problem(refused) == (503, "unavailable")
        assert "disk is full" in refused.json()["detail"]

        assert server.client.delete("/models/first?force=true").status_code == 204

        assert shutil.disk_usage(small_disk).free > 9 * MIB
        assert marked(1, 8) not in content_of(small_disk)
        assert publish(server, "new").status_code == 201
        fill(small_disk)  # The reserve is back.
        assert server.client.delete("/models/new/aliases/production").status_code == 204
        assert server.client.delete("/models/new/versions/1?force=true").status_code == 204
    (small_disk / "filler").unlink()
    with opened(url) as database:
        assert scores_of(database, "kept@1") == contents["kept"]
    assert sql(url, "PRAGMA integrity_check") == [("ok",)]


def test_a_version_that_fits_only_in_the_log_is_refused_and_leaves_its_room(tmp_path, small_disk):
    with ForkedServer(tmp_path, database_url=f"sqlite:///{small_disk}/registry.db") as server:
        publish(server, "m")
        fill(small_disk, leaving=3 * MIB // 2)

        assert "disk is full" in train(server, "m", table(60_000)).json()["detail"]  # About 1.1 MiB of scores.

        assert shutil.disk_usage(small_disk).free >= 3 * MIB // 2
        assert (numbers(server, "m"), served(server, "m"), train(server, "m").status_code) == ([1], 1, 201)


def test_deleting_needs_little_room(tmp_path):
    with opened(f"sqlite:///{tmp_path}/registry.db") as database:
        add(database, "m", noise(24 * MIB))
        add(database, "kept", noise(8 * MIB))
    with ForkedServer(tmp_path) as server:
        sizes = [size_of(tmp_path)]
        deletion = threading.Thread(target=server.client.delete, args=["/models/m?force=true"])
        deletion.start()
        while deletion.is_alive():
            with suppress(FileNotFoundError):
                sizes.append(size_of(tmp_path))

        assert max(sizes) < sizes[0] + 3 * MIB
        assert size_of(tmp_path) < sizes[0] - 23 * MIB


def test_an_erasure_that_was_cut_short_is_finished_by_the_next_server(tmp_path):
    with opened(f"sqlite:///{tmp_path}/registry.db") as database:
        add(database, "m", marked(1, 4 * MIB))
        database.free(lambda c: versions.delete_model(c, "m", force=True))
        database.free(blobs.erase_some)

    with ForkedServer(tmp_path):
        wait_until(lambda: not sql(f"sqlite:///{tmp_path}/registry.db", "SELECT * FROM oddsmith_discarded"))
        assert marked(1, 8) not in content_of(tmp_path)


def test_a_running_backup_postpones_the_erasure_and_not_the_deletion(tmp_path, monkeypatch):
    monkeypatch.setattr("app.registry.sqlite.READERS_SECONDS", 0.1)
    monkeypatch.setattr("app.jobs.erasing.RESUME_SECONDS", 0.05)

    async def delete_during_backup(database):
        with closing(AsyncDatabase(database)) as threads, closing(Eraser(threads)) as eraser:
            with closing(sqlite3.connect(tmp_path / "registry.db")) as backup:
                backup.executescript("BEGIN; SELECT count(*) FROM oddsmith_pieces")
                await eraser.delete(versions.delete_model, "m", force=True)
                assert 8 * MIB < size_of(tmp_path) < 12 * MIB
            async with asyncio.timeout(30):
                while await threads.read(blobs.any_discarded):
                    await asyncio.sleep(0.05)

    database = Database(f"sqlite:///{tmp_path}/registry.db")
    database.migrate()
    add(database, "m", marked(1, 8 * MIB))
    asyncio.run(delete_during_backup(database))

    assert marked(1, 8) not in content_of(tmp_path)


def test_no_trace_of_deleted_scores_is_left_among_many(tmp_path):
    """SQLite moves rows between pages as they fill and empty, and may leave copies behind."""
    draw, alive = random.Random(0), []
    with opened(f"sqlite:///{tmp_path}/registry.db") as database:
        add(database, "m", None)
        for mark in range(150):
            size = draw.choice([draw.randrange(800, 20_000), draw.randrange(800, 600_000)])
            alive.append((add(database, "m", marked(mark, size)), mark))
            if draw.random() < 0.6:
                number, _ = alive.pop(draw.randrange(len(alive)))
                database.free(lambda c, number=number: versions.delete_version(c, Reference("m", number)))
                while database.free(blobs.erase_some):
                    pass

    found = set(re.findall(rb"<(\d{6})>", content_of(tmp_path)))
    assert {int(mark) for mark in found} == {mark for _, mark in alive}
