"""Another system's scores: their direction, their calibration and their groups."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from app.errors import InvalidOption
from tests.direct import evaluate, train
from tests.fitting.reference import draw


def codes(found):
    return {finding["code"]: finding for finding in found["findings"]}


def credit(rows=400):
    rng = np.random.default_rng(0)
    points = rng.normal(650, 60, rows).round(-1)
    return pd.DataFrame(
        {"points": points, "y": draw(rng, (620 - points) / 30), "w": rng.random(rows) + 0.5, "c": np.arange(rows) // 4}
    )


@pytest.mark.parametrize("design", [{}, {"weights": "w"}, {"cluster": "c"}])
def test_a_score_that_ranks_backwards_needs_a_direction(design):
    with pytest.raises(InvalidOption, match="direction=lower"):
        evaluate(credit(), score="points", target="y", threshold=620, **design)
    stated = evaluate(credit(), score="points", target="y", threshold=620, direction="higher", **design)

    assert "wrong way round" in codes(stated)["weak_model"]["message"]


def test_too_few_rows_say_nothing_of_the_direction():
    table = pd.DataFrame({"s": np.linspace(0.1, 0.9, 30), "y": [1] * 9 + [0] * 21})

    assert evaluate(table, score="s", target="y")["metrics"]["auc"]["value"] == 0


@pytest.mark.parametrize("scale", [1, 1 / 1000])
def test_under_lower_a_score_at_the_threshold_is_flagged(scale):
    table = credit().assign(points=lambda t: t.points * scale)
    found = evaluate(table, score="points", target="y", threshold=620 * scale, direction="lower")
    tn, fp, fn, tp = confusion_matrix(table.y, table.points <= 620 * scale).ravel()

    assert (found["threshold"], found["direction"]) == (620 * scale, "lower")
    assert found["confusion"] == {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    assert found["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(table.y, -table.points))
    assert {found["metrics"][name]["value"] for name in ("brier", "log_loss", "mean_probability")} == {None}


def test_under_lower_a_rule_gives_a_threshold_on_the_callers_scale():
    table = credit()
    found = evaluate(table, score="points", target="y", threshold="recall:0.8", direction="lower")
    flagged = table.points[table.y == 1] <= found["threshold"]

    assert flagged.mean() == found["metrics"]["recall"]["value"] >= 0.8
    assert (table.points[table.y == 1] <= found["threshold"] - 10).mean() < 0.8


def shifted(rng, rows, shift):
    log_odds = rng.normal(-1.5, 1, rows)
    return pd.DataFrame({"s": 1 / (1 + np.exp(-log_odds)), "y": draw(rng, log_odds + shift)})


@pytest.mark.parametrize(("shift", "side"), [(1.0, "too low"), (-1.0, "too high")])
def test_a_mean_probability_far_from_the_observed_rate_is_reported_with_both(shift, side):
    table = shifted(np.random.default_rng(0), 500, shift)
    found = evaluate(table, score="s", target="y")
    low, high = np.array(proportion_confint(table.y.sum(), 500, method="wilson")) / table.s.mean()
    message = codes(found)["miscalibrated"]["message"]

    assert found["metrics"]["mean_probability"]["value"] == pytest.approx(table.s.mean())
    assert found["metrics"]["observed_expected"] == pytest.approx(
        {"value": table.y.sum() / table.s.sum(), "low": low, "high": high}
    )
    assert all(part in message for part in (side, f"{100 * table.s.mean():.3g}%", f"{100 * table.y.mean():.3g}%"))


@pytest.mark.parametrize(("rows", "shift", "runs", "most"), [(100, 0, 100, 2), (100_000, 0.08, 1, 0)])
def test_chance_and_trifles_are_not_miscalibration(rows, shift, runs, most):
    rng = np.random.default_rng(0)
    raised = ["miscalibrated" in codes(evaluate(shifted(rng, rows, shift), score="s", target="y")) for _ in range(runs)]

    assert sum(raised) <= most


@pytest.mark.parametrize(
    ("threshold", "extent"),
    [(0.99, "nobody"), (0.8, "almost nobody"), (0.001, "everybody"), (0.3, None), ("top:0.005", None)],
)
def test_a_threshold_that_flags_almost_nobody_is_reported(threshold, extent):
    found = evaluate(shifted(np.random.default_rng(0), 2000, 0), score="s", target="y", threshold=threshold)
    finding = codes(found).get("extreme_threshold")

    assert (finding and finding["message"].partition("flags ")[2].partition(":")[0]) == extent


def test_intersections_whose_joined_names_coincide_stay_apart():
    table = pd.DataFrame({"a": ["p, q"] * 2 + ["p"] * 4, "b": ["r"] * 2 + ["q, r"] * 4, "s": 0.5, "y": [0, 1] * 3})
    group = evaluate(table, score="s", target="y", groups="a*b", reference='a*b:"p, q", "r"')["groups"][0]

    assert {level["level"]: level["n"] for level in group["levels"]} == {'"p", "q, r"': 4, '"p, q", "r"': 2}
    assert group["reference"] == '"p, q", "r"'


def test_the_reference_of_an_intersection_is_not_read_as_a_decimal():
    table = pd.DataFrame({"a": 1, "b": [2, 2, 20, 20], "s": 0.5, "y": [0, 1] * 2})

    assert (
        evaluate(table, score="s", target="y", groups="a*b", reference="a*b:1,20")["groups"][0]["reference"] == "1, 20"
    )


def test_banding_is_reported_and_categorical_stops_it_even_for_a_model():
    table = credit(500).assign(site=lambda t: 3000 + t.index % 25)
    model = train(table, target="y", features="points", groups="site")
    posted = {"score": "points", "target": "y", "threshold": 620, "direction": "lower", "groups": "site"}

    assert (
        model.finding("banded_group")["columns"]
        == codes(evaluate(table, **posted))["banded_group"]["columns"]
        == ["site"]
    )
    assert "banded_group" not in codes(evaluate(table, cuts="site:3010", **posted))
    for found in (evaluate(table, categorical="site", **posted), model.evaluate(table, categorical="site")):
        assert [level["n"] for level in found["groups"][0]["levels"]] == [20] * 25


def test_an_evaluation_names_its_table():
    text = shifted(np.random.default_rng(0), 50, 0).to_csv(index=False)

    assert evaluate(text, score="s", target="y")["sha256"] == hashlib.sha256(text.encode()).hexdigest()
