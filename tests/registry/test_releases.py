"""What each release stored still opens, and gives the answers that the release gave. Its files are never rewritten."""

import json
import tomllib

import pytest

from app.evaluation.schemas import Metrics
from tests.fixtures.calls import replay
from tests.forked import ForkedServer
from tests.storage.registries import FIRST_RELEASE, FIXTURES, restore

LATER_RELEASES = sorted(set(FIXTURES.glob("[0-9]*")) - {FIRST_RELEASE})
each_later_release = pytest.mark.parametrize("release", LATER_RELEASES, ids=lambda folder: folder.name)


def open_every_version(client):
    for model in client.get("/models").json()["models"]:
        path = f"/models/{model['model']}"
        client.get(f"/site{path}").raise_for_status()
        for version in client.get(path).json()["versions"]:
            number = version["version"]
            assert f"{model['model']}@{number}" in client.get(f"{path}/versions/{number}/report").text
            for view in ("", "/schema", "/export"):
                client.get(f"{path}/versions/{number}{view}").raise_for_status()
            client.get(f"{path}/monitor?version={number}", headers={"Accept": "text/html"}).raise_for_status()


def test_this_release_has_its_fixtures():
    """`python -m tests.fixtures.write` makes them."""
    project = tomllib.loads((FIXTURES.parents[1] / "pyproject.toml").read_text())["project"]

    assert FIXTURES / project["version"] in LATER_RELEASES


@each_later_release
def test_a_registry_and_its_log_open_whole(release, database_url, tmp_path):
    restore(release, database_url, tmp_path)
    with ForkedServer(tmp_path, database_url=database_url) as server:
        open_every_version(server.client)
        replay(server.client, release / "scores.jsonl")
        replay(server.client, release / "registry.jsonl")


@each_later_release
def test_each_artifact_imports_and_scores_as_it_did(release, tmp_path):
    with ForkedServer(tmp_path) as server:
        for artifact in release.glob("artifacts/*.json"):
            server.client.post(f"/models/{artifact.stem}/versions", content=artifact.read_bytes()).raise_for_status()
        replay(server.client, release / "scores.jsonl")


def test_the_registry_and_the_artifact_of_the_first_release_open_whole(database_url, tmp_path):
    """It had no log, and recorded no calls."""
    then = json.loads((FIRST_RELEASE / "answers.json").read_text())
    restore(FIRST_RELEASE, database_url, tmp_path)
    with ForkedServer(tmp_path, database_url=database_url) as server:
        client = server.client
        open_every_version(client)
        artifact = (FIRST_RELEASE / "artifact.json").read_bytes()
        client.post("/models/copy/versions", content=artifact).raise_for_status()
        for model in ("loans", "copy"):
            now = client.post("/predict", json={"model": model, "rows": then["rows"], "explain": True}).json()
            assert [row["probability"] for row in now["predictions"]] == pytest.approx(then["probabilities"], rel=1e-12)
            assert now["threshold"] == then["threshold"]

        # A version that was stored without a field is answered with it.
        evaluation = client.get("/models/loans/versions/1").json()["evaluation"]
        assert evaluation["direction"] == "higher"
        assert evaluation["metrics"].keys() == Metrics.model_fields.keys()

        # The stored scores give the same threshold again, and numbering and history carry on.
        again = client.post("/models/loans/versions/1/threshold", json={"threshold": "youden"}).json()
        assert (again["version"], again["threshold"]) == (3, then["threshold"])
        assert again["evaluation"]["confusion"] == then["confusion"]
        assert again["evaluation"]["metrics"]["calibration_intercept"] == evaluation["metrics"]["calibration_intercept"]
        assert client.post("/models/loans/aliases/production/rollback").json()["version"] == 1
        assert "Simulated loans" in client.get("/models/loans/versions/2/report").text
        assert client.get("/compare?models=loans@1,loans@2").status_code == 200
        hours = client.post("/predict?model=hours", json={"hours": 4}).json()
        assert hours["predictions"][0]["probability"] == pytest.approx(0.401312, abs=1e-6)  # 1 / (1 + e^0.4)
