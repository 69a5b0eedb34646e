"""Monitoring a model with a random intercept."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from tests.clustered import clustered
from tests.direct import train
from tests.monitoring.test_several_outcomes import alarms, monitor
from tests.prediction_log.logs import Log, passed

OPTIONS = {"target": "y", "features": "x,plan", "method": "mixed", "cluster": "site"}
EFFECTS = np.random.default_rng(0).normal(size=1000)  # Of the sites, of which training sees the first 150.


def visits(sites, each, seed, shift=0.0):
    rng, site = np.random.default_rng(seed), np.repeat(sites, each)
    table = clustered([len(site)], 0.0, seed)[["x", "plan"]].assign(site=[f"site{number:03}" for number in site])
    return table.assign(y=1 * (rng.random(len(site)) < expit(shift - 0.5 + 0.8 * table.x + EFFECTS[site])))


@pytest.fixture(scope="module")
def model():
    return train(visits(range(150), 15, 0), **OPTIONS)


def test_the_drift_of_the_scores_does_not_depend_on_which_clusters_are_known(model):
    known = visits(np.argsort(EFFECTS[:150])[-30:], 50, 1)

    answers = [monitor(model, table) for table in (known, known.assign(site="new"), known.drop(columns="site"))]

    assert answers[0].mean_probability > answers[1].mean_probability + 0.1
    assert answers[0].drift == answers[1].drift == answers[2].drift
    assert not answers[0].drift.score.drifted


@pytest.mark.parametrize(("first", "count", "each"), [(0, 8, 250), (150, 1, 1500), (150, 5, 400), (150, 40, 50)])
def test_the_chance_of_which_clusters_came_raises_no_alarm(model, first, count, each):
    tables = [visits(first + count * seed + np.arange(count), each, seed + 1) for seed in range(12)]

    assert [alarms(monitor(model, table)) for table in tables] == [set()] * 12


@pytest.mark.parametrize("sites", [range(150), range(150, 300)])
def test_a_shift_in_every_cluster_asks_for_retraining(model, sites):
    answer = monitor(model, visits(sites, 20, 1, shift=1.2))

    assert alarms(answer) == {"miscalibrated"}
    assert "recalibrat" not in answer.model_dump_json().lower()


def test_the_live_monitor_allows_for_clusters_and_names_none(server, name):
    log = Log(server, name)
    log.train(pl.from_pandas(visits(range(150), 15, 0)), **OPTIONS)
    high_and_new = 150 + np.flatnonzero(EFFECTS[150:] > 1)[:2]
    table = pl.from_pandas(visits(high_and_new, 700, 1)).with_row_index("id")
    log.turn_on().predict_file(table)
    passed(log.client.post(f"{log.path}/outcomes?id_column=id", content=table.write_csv()))

    live = log.monitor()

    assert live["calibration"][0]["odds_ratio"] > 2
    assert [finding for finding in live["findings"] if finding["severity"] == "warning"] == []
    for accept in ["application/json", "text/plain", "text/html"]:
        page = passed(log.client.get(f"{log.path}/monitor", headers={"Accept": accept})).text
        assert not any(site in page for site in table["site"].unique())
    for groups in ["site", "x*SITE"]:
        asked_live = log.client.get(f"{log.path}/monitor", params={"groups": groups})
        posted = log.client.post("/monitor", params={"model": name, "groups": groups}, content=table.write_csv())
        for refusal in (asked_live, posted):
            assert (refusal.status_code, "never lists its clusters" in refusal.text) == (422, True)
