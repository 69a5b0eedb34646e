"""What each release stored still opens, and gives the answers that the release gave. Its files are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

from app.evaluation.schemas import Metrics
from tests.forked import ForkedServer

RELEASES = sorted((Path(__file__).parents[1] / "fixtures").iterdir())


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_a_registry_and_an_artifact_of_a_release_open_whole(release, tmp_path):
    then = json.loads((release / "answers.json").read_text())
    shutil.copy(release / "registry.db", tmp_path)
    with ForkedServer(tmp_path) as server:
        client = server.client
        client.post("/models/copy/versions", content=(release / "artifact.json").read_bytes()).raise_for_status()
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
