"""Retraining keeps what `production` decides, and nothing changes what it means by accident."""

import numpy as np
import pandas as pd
import pytest

from tests.fitting.reference import draw


def table(strength=2.0):
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    return pd.DataFrame({"x": x, "y": draw(rng, strength * x), "z": draw(rng, -x)})


def train(client, name, rows=None, **options):
    options = {"model": name, "target": "y", "features": "x"} | options
    return client.post("/train", params=options, content=(table() if rows is None else rows).to_csv(index=False))


def inherited(version):
    return next((f["message"] for f in version["findings"] if f["code"] == "threshold_inherited"), None)


@pytest.mark.parametrize("padding", [0, 200_000])
def test_a_training_takes_productions_number_wherever_it_names_the_model(client, name, padding):
    first = train(client, name, threshold=0.2).json()
    rows = table().assign(note="n" * (padding // 300)).to_dict("records")
    second = client.post("/train", json={"rows": rows, "model": name.upper(), "target": "y", "features": "x"}).json()

    assert (first["threshold"], inherited(first)) == (0.2, None)
    assert second["threshold"] == 0.2
    assert f"{name}@1" in inherited(second)


def test_a_training_takes_productions_rule_or_else_its_number(client, name):
    first = train(client, name, threshold="precision:0.9500001").json()
    again = train(client, name, table(3)).json()
    weak = train(client, name, table(3).assign(x=lambda t: 1 * (t.x > -1))).json()

    assert again["threshold_rule"] == "precision:0.9500001"
    assert again["threshold"] != first["threshold"]
    assert again["apparent"]["metrics"]["precision"]["value"] > 0.95
    assert (weak["threshold"], weak["threshold_rule"]) == (first["threshold"], None)
    assert "cannot be met" in inherited(weak)


def test_a_threshold_that_is_given_or_of_another_outcome_is_not_inherited(client, name):
    train(client, name, threshold=0.2)
    train(client, name)
    made = [
        train(client, name, threshold=0.5),
        train(client, name, positive=0),
        train(client, name, target="z"),
        client.post(f"/models/{name}/versions/2/threshold", json={"threshold": 0.5}),
        client.post(f"/models/{name}/versions", json={"coefficients": {"Intercept": 0, "x": 1}, "target": "y"}),
    ]

    assert [(one.json()["threshold"], inherited(one.json())) for one in made] == [(0.5, None)] * len(made)


@pytest.mark.parametrize("other", [{"positive": 0}, {"target": "z"}, {"positive_above": 0.5}])
def test_production_moves_to_another_outcome_only_by_force(client, name, other):
    train(client, name)
    train(client, name, **other)
    artifact = client.get(f"/models/{name}/versions/2/export").json()
    moves = [
        lambda **force: train(client, name, promote=True, **other, **force),
        lambda **force: client.put(f"/models/{name}/aliases/production", json={"version": 2} | force),
        lambda **force: client.post(
            f"/models/{name}/versions/2/threshold", json={"threshold": 0.3, "promote": True} | force
        ),
        lambda **force: client.post(f"/models/{name}/versions", json=artifact | {"promote": True} | force),
    ]

    assert [move().json()["code"] for move in moves] == ["conflict"] * len(moves)
    model = client.get(f"/models/{name}").json()
    assert (model["aliases"], model["latest"]) == ({"production": 1}, 2)
    assert client.put(f"/models/{name}/aliases/staging", json={"version": 2}).status_code == 200
    for move in moves[: 4 if "positive" in other else 1]:
        assert move(force=True).is_success
        assert client.post(f"/models/{name}/aliases/production/rollback").json()["version"] == 1


def test_a_promotion_is_refused_before_the_fit(client, name):
    train(client, name)
    separated = table().assign(z=lambda t: 1 * (t.x > 0))

    assert train(client, name, separated, target="z", method="mle").json()["code"] == "separation"
    assert train(client, name, separated, target="z", method="mle", promote=True).json()["code"] == "conflict"


def test_force_without_a_move_of_production_is_refused(client, name):
    train(client, name)

    assert train(client, name, force=True).json()["code"] == "invalid_option"
    assert (
        client.put(f"/models/{name}/aliases/b", json={"version": 1, "force": True}).json()["code"] == "invalid_option"
    )


def test_a_holdouts_auc_is_not_ranked_against_that_of_folds(client, name):
    rows = table().assign(later=lambda t: t.index >= 200)
    train(client, name, rows, validation="holdout", test_column="later")
    train(client, name, rows[:200])
    train(client, name, rows[:200], seed=1)
    mixed, alike = (client.get("/compare", params={"models": f"{name}@{a},{name}@3"}).json() for a in (1, 2))

    assert [model["auc"] for model in mixed["models"]] == [None, None]
    assert mixed["findings"][0]["code"] == "validation_differs"
    assert all(model["auc"] > 0.7 for model in alike["models"])
