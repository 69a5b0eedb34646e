"""The counts of live traffic, through real servers."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from tests.forked import ForkedServer
from tests.monitoring.test_bins import customers
from tests.servers import wait_until

FEATURES = ["income", "debt", "owner", "plan"]


def train(server, name):
    table = customers(2000).assign(plan=lambda table: table.plan.fillna("c"))
    options = {"model": name, "target": "y", "features": FEATURES}
    assert server.client.post("/train", params=options, content=table.to_csv(index=False)).status_code == 201


def applicants(size, seed=1):
    return customers(size, seed)[FEATURES].assign(plan=lambda table: table.plan.fillna("c"))


def as_rows(table):
    return json.loads(table.to_json(orient="records", double_precision=15))


def monitor(server, name, **options):
    answer = server.client.get(f"/models/{name}/monitor", params=options)
    assert answer.status_code == 200, answer.text
    return answer.json()


def shares(monitoring, column):
    feature = next(feature for feature in monitoring["drift"]["features"] if feature["column"] == column)
    return {line["bin"]: line["current"] for line in feature["bins"]}


def test_every_way_of_scoring_is_counted_as_the_posted_monitor_counts(server, client, name):
    train(server, name)
    table, address = applicants(20_500), f"/predict?model={name}"
    tensors = [
        {
            "name": column,
            "shape": [100],
            "datatype": "BYTES" if column == "plan" else "FP64",
            "data": [row[column] for row in as_rows(table[300:400])],
        }
        for column in FEATURES
    ]
    answers = [client.post(address, json=row) for row in as_rows(table[:20]) + as_rows(table[20:40][FEATURES[::-1]])]
    answers += [
        client.post(address, json=as_rows(table[40:300])),
        client.post(f"/v2/models/{name}/infer", json={"inputs": tensors}),
        client.post(address, content=table[400:500].to_csv(index=False)),  # In the lane.
        client.post(address, content=table[500:].to_csv(index=False), headers={"Accept": "text/csv"}),  # In a slot.
        client.post(address + "&record=false", json=as_rows(table[:50])),
        client.post(address + "&record=false", content=table.to_csv(index=False)),
    ]
    assert {answer.status_code for answer in answers} == {200}

    live, posted = monitor(server, name), client.post(f"/monitor?model={name}", content=table.to_csv()).json()
    assert live["n"] == live["scored"] == len(table)
    assert shares(live, "income")["(missing)"] == pytest.approx(table.income.isna().mean())
    assert live["mean_probability"] == pytest.approx(posted["mean_probability"], abs=1e-5)
    assert live["selection_rate"] == pytest.approx(posted["selection_rate"])
    assert live["drift"]["score"]["psi"] == pytest.approx(posted["drift"]["score"]["psi"])
    for column in FEATURES:
        assert shares(live, column) == pytest.approx(shares(posted, column))


def test_refused_and_skipped_rows_count_as_blank_or_unseen(server, client, name):
    train(server, name)
    good, address = as_rows(applicants(1).fillna(1))[0], f"/predict?model={name}"
    faulty = [good | {"plan": "new"}, good | {"debt": None}, good]

    assert client.post(address, json=faulty[0]).status_code == 422
    assert client.post(address, content="income,debt,owner,plan\n1,,0,a\n1,2,0,a\n").status_code == 422
    assert client.post(address + "&on_error=skip", json=faulty).status_code == 200

    live = monitor(server, name)
    assert (live["n"], live["scored"]) == (6, 1)
    assert shares(live, "plan")["(unseen)"] == shares(live, "debt")["(missing)"] == pytest.approx(2 / 6)


def test_past_decisions_are_counted_on_their_own_days(server, client, name):
    train(server, name)
    table = applicants(60).assign(on=["2026-03-02", "2026-03-08T23:59:00Z", "2026-03-09"] * 20)
    address = f"/predict?model={name}&time_column=on"
    assert client.post(address, content=table.to_csv(index=False)).status_code == 200
    future = as_rows(table[:1].assign(on=f"{datetime.now(UTC) + timedelta(days=3):%Y-%m-%d}"))
    assert "future" in client.post(address, json=future).json()["detail"]

    periods = [(period["start"], period["n"]) for period in monitor(server, name)["periods"]]
    assert periods == [("2026-03-02", 40), ("2026-03-09", 20)]
    assert monitor(server, name, until="2026-03-08")["n"] == 40
    assert monitor(server, name, since="2026-03-08", until="2026-03-09T00:00:00Z")["n"] == 20


def test_the_sums_of_a_lone_row_do_not_give_its_values_away(server, client, name):
    train(server, name)
    row = {"income": 1.234567, "debt": 2.345678, "owner": 0, "plan": "a"}
    answer = client.post(f"/predict?model={name}&explain=true", json=row).json()["predictions"][0]
    exact = next(part["log_odds"] for part in answer["contributions"] if part["term"] == "debt")

    live = monitor(server, name)
    kept = next(feature["log_odds_shift"] for feature in live["drift"]["features"] if feature["column"] == "debt")
    assert kept == pytest.approx(np.round(exact * 20) / 20, abs=1e-9)
    assert live["mean_probability"] == float(f"{answer['probability']:.2g}")


def test_replicas_add_up_raise_the_gauge_unasked_and_forget_a_deleted_model(tmp_path, database_url, name):
    with (
        ForkedServer(tmp_path, database_url=database_url, monitor_seconds=0.5) as one,
        ForkedServer(tmp_path, database_url=database_url) as other,
    ):
        train(one, name)
        broken = as_rows(applicants(600).assign(income=None))
        for replica in (one, other, one, other):
            assert replica.client.post(f"/predict?model={name}", json=broken).status_code == 200

        wait_until(lambda: other.metric("oddsmith_finding", model=name, code="input_drift") == 1)
        assert other.metric("oddsmith_finding", model=name, code="miscalibrated") == 0
        wait_until(lambda: monitor(one, name)["n"] == 2400)
        other.client.post(f"/predict?model={name}", json=broken)
        other.stop()
        assert monitor(one, name)["n"] == 3000

        assert one.client.delete(f"/models/{name}?force=true").status_code == 204
        assert one.metric("oddsmith_checked_timestamp_seconds") == 0
        train(one, name)
        assert monitor(one, name)["n"] == 0
