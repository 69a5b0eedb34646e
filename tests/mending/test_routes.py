"""Both routes over HTTP."""

import json
import shutil
import time
from pathlib import Path

import pytest

from tests.forked import ForkedServer
from tests.mending.calls import codes, customers

BEFORE, LATER = customers(600, 1), customers(600, 2, 0.8, 0.5)
CSV = LATER.to_csv(index=False)
AS_TEXT = {"Accept": "text/plain"}


def trained(client, name, **options):
    query = {"model": name, "target": "y", "validation": "none"} | options
    client.post("/train", params=query, content=BEFORE.to_csv(index=False)).raise_for_status()
    return f"/models/{name}/versions"


def test_a_version_is_recalibrated_given_a_threshold_and_promoted(client, name):
    versions = trained(client, name, description="Churn")

    made = client.post(f"{versions}/production/recalibrate", content=CSV)
    retuned = client.post(f"{versions}/2/threshold", json={"threshold": "top:0.2"}).json()
    again = client.post(f"{versions}/3/recalibrate?promote=true&reason=drift", content=CSV).json()

    assert (made.status_code, made.json()["parent"], made.json()["aliases"]) == (201, 1, [])
    assert client.get(f"{versions}/2").json() == made.json()
    assert (retuned["parent"], retuned["recalibration"]) == (2, made.json()["recalibration"])
    assert retuned["evaluation"]["metrics"]["log_loss"] == made.json()["evaluation"]["metrics"]["log_loss"]
    assert "threshold_inherited" not in codes(retuned)
    assert (again["aliases"], again["threshold_rule"], again["description"]) == (["production"], "top:0.2", "Churn")
    assert again["recalibration"]["intercept"] == pytest.approx(0, abs=1e-8)  # These rows have nothing more to teach.
    assert client.get(f"/models/{name}").json()["history"][0]["reason"] == "drift"
    assert client.get(f"/compare?models={name}@1,{name}@2").json()["code"] == "not_comparable"


@pytest.mark.parametrize("method", ["mle", "gam", "scorecard"])
def test_the_text_and_the_report_say_how_it_was_recalibrated(client, name, method):
    versions = trained(client, name, method=method)

    text = client.post(f"{versions}/1/recalibrate?method=slope", content=CSV, headers=AS_TEXT).text

    slope = client.get(f"{versions}/2").json()["recalibration"]["slope"]
    for shown in (" ".join(text.split()), client.get(f"{versions}/2/report").text):
        assert "then recalibrated on 600 rows" in shown
        assert f"{slope:.3f} times that version" in shown
        assert not any(
            words in shown
            for words in ("coefficients are those of", "Bayesian interval", "its interval holds", "McFadden")
        )


def test_a_job_and_a_retry_make_one_version(client, name):
    path, headers = f"{trained(client, name)}/1/recalibrate", {"Prefer": "respond-async", "Idempotency-Key": name}

    first, second = (client.post(path, content=CSV, headers=headers) for _ in range(2))
    deadline = time.monotonic() + 60
    while (job := client.get(first.headers["location"]).json())["state"] in ("queued", "running"):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    plain = [client.post(path, content=CSV, headers={"Idempotency-Key": f"{name}-2"}).json() for _ in range(2)]

    assert (first.status_code, second.json()["id"]) == (202, first.json()["id"])
    assert [job["result"]["version"], *(version["version"] for version in plain)] == [2, 3, 3]


def test_promoting_another_outcome_needs_force(client, name):
    path = f"{trained(client, name)}/1/recalibrate?target=late&promote=true"
    table = LATER.rename(columns={"y": "late"}).to_csv(index=False)

    assert client.post(path, content=table).json()["code"] == "conflict"
    assert client.post(f"{path}&force=true", content=table).json()["version"] == 2
    assert client.post(f"/compare?models={name}@1,{name}@2", content=table).json()["code"] == "not_comparable"


def test_the_versions_to_compare_may_be_named_anywhere(client, name):
    client.post(f"{trained(client, name)}/1/recalibrate", content=CSV).raise_for_status()
    models, rows = [name, f"{name}@latest"], LATER.to_dict("records")

    answers = [
        client.post("/compare", params={"models": ",".join(models)}, content=CSV),
        client.post("/compare", data={"models": models}, files={"data": CSV}),
        client.post("/compare", json={"models": models, "rows": rows}),
        client.post("/compare", json={"rows": rows, "models": ",".join(models), "on_error": "skip"}),
    ]

    assert [one["model"] for one in answers[0].json()["evaluations"]] == [f"{name}@1", f"{name}@2"]
    assert all(answer.json()["differences"] == answers[0].json()["differences"] for answer in answers)
    assert client.post("/compare", json={"models": models, "rows": rows[:20]}).json()["evaluations"][0]["n"] == 20
    assert "`models` is required" in client.post("/compare", content=CSV).json()["detail"]
    assert "Did you mean 'models'" in client.post(f"/compare?model={name}", content=CSV).json()["detail"]
    assert client.post(f"/compare?models={name}@1,{name}@9", content=CSV).status_code == 404


def test_versions_of_the_first_release_are_recalibrated_and_compared(tmp_path):
    release = Path(__file__).parents[1] / "fixtures/0.1.0"
    shutil.copy(release / "registry.db", tmp_path)
    with ForkedServer(tmp_path) as server:
        for model, rows in [
            ("loans", json.loads((release / "answers.json").read_text())["rows"]),
            ("hours", [{"hours": 4}]),
        ]:
            target = server.client.get(f"/models/{model}/versions/1").json()["target"]
            outcomes = [target["positive"], *3 * [target["negative"]]] * 5
            table = [row | {target["column"]: outcome} for row in rows for outcome in outcomes]

            made = server.client.post(f"/models/{model}/versions/1/recalibrate?method=intercept", json=table).json()
            compared = server.client.post(f"/compare?models={model}@1,{model}@latest", json=table).json()

            assert made["apparent"]["metrics"]["mean_probability"]["value"] == pytest.approx(0.25)
            assert compared["differences"]["log_loss"]["value"] < 0
            assert "Recalibrated from version 1" in server.client.get(f"/models/{model}/versions/latest/report").text
