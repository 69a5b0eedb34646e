"""Points and reasons, against a statsmodels fit and the printed card."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from tests.direct import train
from tests.fitting.reference import design, glm, people


def test_points_follow_the_scale():
    table = people(400)
    model = train(table, formula="y ~ a + g", points="600:50:20")
    fit = glm(design(table, model.column()), table.y)
    odds_against = (1 - fit.fittedvalues) / fit.fittedvalues
    expected = 600 + 20 * np.log2(odds_against / 50)

    assert [row["points"] for row in model.predict(table)] == pytest.approx(list(expected), abs=1e-5)
    assert "points" not in train(table, formula="y ~ a + g").predict(table[:1])[0]


def test_reasons_sum_a_columns_terms_and_split_interactions():
    table = people(500)
    model = train(table, formula="y ~ a*g + b + log(b)", points="600:50:20")
    x = design(table, model.column())
    parts = (x - x.mean(axis=0)) * np.asarray(glm(x, table.y).params)
    owners = np.array([term.split("[")[0] for term in model.column()])

    for at, row in enumerate(model.predict(table[:40], reasons=2)):
        of = {owner: parts[at, owners == owner].sum() for owner in owners}
        columns = {"a": of["a"] + of["a:g"] / 2, "g": of["g"] + of["a:g"] / 2, "b": of["b"] + of["log(b)"]}
        expected = sorted((name for name in columns if columns[name] > 0), key=columns.get, reverse=True)[:2]
        assert [reason["column"] for reason in row["reasons"]] == expected
        for reason in row["reasons"]:
            assert reason["log_odds"] == pytest.approx(columns[reason["column"]], abs=1e-6)
            assert reason["points_lost"] == pytest.approx(reason["log_odds"] * 20 / np.log(2))


def test_a_column_that_the_lasso_dropped_is_no_reason():
    table = people(400).assign(noise=np.random.default_rng(0).normal(size=400))
    model = train(table, target="y", features=["a", "noise"], method="lasso", C=0.03, validation="none")

    assert model.column()["noise"] == 0
    assert {reason["column"] for row in model.predict(table, reasons=5) for reason in row["reasons"]} == {"a"}


@pytest.mark.parametrize("method", ["mle", "gam", "scorecard"])
def test_every_format_and_one_row_agree(client, name, method):
    table = people(600)[["a", "b", "g", "y"]]
    options = {"model": name, "target": "y", "method": method, "points": "500:20:40"}
    assert client.post("/train", params=options, content=table.to_csv(index=False)).status_code == 201
    rows = json.loads(table[:30].to_json(orient="records"))
    rows[3]["g"] = "never seen"
    request = {"model": name, "rows": rows, "reasons": 4, "on_error": "skip"}

    predictions = client.post("/predict", json=request).json()["predictions"]
    assert not {"points", "reasons"} & set(predictions[3])
    assert isinstance(predictions[0]["points"], int) == (method == "scorecard")
    for at in (0, 1, 2):
        assert client.post("/predict", json=request | {"rows": [rows[at]]}).json()["predictions"] == [predictions[at]]
    for media_type, read in (("text/csv", pd.read_csv), ("application/vnd.apache.parquet", pd.read_parquet)):
        frame = read(io.BytesIO(client.post("/predict", json=request, headers={"Accept": media_type}).content))
        assert "reason_4" not in frame
        for row, (_, line) in zip(predictions, frame.iterrows(), strict=True):
            assert line["points"] == pytest.approx(row.get("points", np.nan), nan_ok=True)
            assert list(line.filter(regex=r"^reason_\d$").dropna()) == [r["column"] for r in row.get("reasons", [])]
            sizes = [reason["points_lost"] for reason in row.get("reasons", [])]
            assert list(line.filter(regex="points_lost$").dropna()) == pytest.approx(sizes)


def test_an_equation_has_points_but_no_average_to_give_reasons(client, name):
    equation = {"coefficients": {"Intercept": 0, "x": float(np.log(2))}, "points": "100:1:10"}
    assert client.post(f"/models/{name}/versions", json=equation).status_code == 201

    assert client.post(f"/predict?model={name}", json={"x": 3}).json()["predictions"][0]["points"] == pytest.approx(70)
    refusal = client.post(f"/predict?model={name}&reasons=1", json={"x": 3}).json()
    assert refusal["code"] == "invalid_option"
    assert "training average" in refusal["detail"]
