"""A SQLite registry whose files are taken from under a running server."""

import shutil

import pytest

from app.errors import Unavailable
from tests.forked import ForkedServer
from tests.operations.calls import ASYNC, numbers, problem, publish, served, train
from tests.storage.registries import add, opened, scores_of


def test_with_its_folder_removed_nothing_is_acknowledged_and_loaded_models_score(tmp_path):
    with ForkedServer(tmp_path, database_url="sqlite:///models/registry.db") as server:
        publish(server, "m")
        assert served(server, "m") == 1

        shutil.rmtree(tmp_path / "models")

        refused = [train(server, "m"), train(server, "m", headers=ASYNC), publish(server, "m")]
        refused.append(server.client.delete("/models/m?force=true"))
        assert [problem(answer) for answer in refused] == [(503, "unavailable")] * 4
        assert all("removed or replaced" in answer.json()["detail"] for answer in refused)
        assert served(server, "m") == served(server, "m@1") == 1
        assert server.client.get("/ready").json() == {"ready": True, "database": False}
    assert not (tmp_path / "models").exists()


def test_a_file_put_in_its_place_is_neither_written_nor_damaged(tmp_path):
    with opened(f"sqlite:///{tmp_path}/backup.db") as backup:
        add(backup, "restored", None)
    with ForkedServer(tmp_path) as server:
        publish(server, "m")

        (tmp_path / "backup.db").replace(tmp_path / "registry.db")

        assert problem(publish(server, "m")) == (503, "unavailable")
        server.kill()

    with ForkedServer(tmp_path) as server:
        assert (numbers(server, "restored"), numbers(server, "m")) == ([1], [])


@pytest.mark.parametrize("suffix", ["", "-wal", "-shm"])
def test_a_write_is_not_acknowledged_if_a_file_goes_while_it_runs(tmp_path, suffix):
    with opened(f"sqlite:///{tmp_path}/registry.db") as database, pytest.raises(Unavailable, match="removed"):
        database.write(lambda _: (tmp_path / f"registry.db{suffix}").unlink())


def test_what_was_acknowledged_outlives_the_removal_of_the_log(tmp_path):
    url = f"sqlite:///{tmp_path}/registry.db"
    with opened(url) as database:
        add(database, "m", b"scores")
        (tmp_path / "registry.db-wal").unlink()

    with opened(url) as database:
        assert scores_of(database, "m") == b"scores"


def test_a_relative_path_is_fixed_at_the_start(tmp_path, monkeypatch):
    (working := tmp_path / "working").mkdir()
    monkeypatch.chdir(working)
    with opened("sqlite:///../registry.db") as database:
        working.rmdir()
        database.engine.dispose()  # So that it must connect again.

        assert add(database, "m", None) == 1
