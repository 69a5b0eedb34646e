"""`method=gam`, held to the truth of simulated tables."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit

from app.errors import InvalidOption
from app.numerics.block_design import Block, BlockDesign, Product, Run, even_runs
from app.registry.served import Served
from app.tables.limits import Limits
from app.workflows.schemas import ExportOptions
from app.workflows.transfer import export, import_version
from tests.direct import train, upload
from tests.fitting.reference import draw


def gam(table, **options):
    return train(table, target="y", method="gam", **options)


def validated(model, metric):
    return model["evaluation"]["metrics"][metric]["value"]


def shape(model, column):
    curve = next(shape["curve"] for shape in model["shapes"] if shape["column"] == column)
    return {point["value"]: point["log_odds"] for point in curve}


def awkward(rng, rows):
    """A U, a skewed amount with a spike at zero, telling blanks, many levels and a pair; with the true log-odds."""
    table = pd.DataFrame({"u": rng.uniform(-2, 2, rows), "a": rng.normal(size=rows), "flag": rng.integers(0, 2, rows)})
    table["amount"] = rng.lognormal(6, 2, rows) * (rng.random(rows) < 0.6)
    table["gap"] = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    site = rng.integers(0, 200, rows)
    table["site"] = [f"s{at}" for at in site]
    truth = 0.6 * table.u**2 + np.where(table.amount == 0, 1.0, 0.25 * np.log1p(table.amount) - 2) - 1
    truth += table.gap.isna() * 1.0 + 0.6 * np.sin(site) + table.a * (2 * table.flag - 1) * 0.8
    return table.assign(y=draw(rng, truth)), truth


@pytest.fixture(scope="module")
def model():
    return gam(awkward(np.random.default_rng(0), 8000)[0])


def test_it_comes_near_the_truth_on_new_rows_and_its_validation_says_how_near(model):
    table, truth = awkward(np.random.default_rng(1), 20_000)
    chances, found = expit(truth), np.array(model.probabilities(table))
    best, ours = (-np.mean(chances * np.log(p) + (1 - chances) * np.log(1 - p)) for p in (chances, found))

    assert ours < 1.04 * best  # The 200 sites, with 40 rows each, account for most of the gap.
    assert validated(model, "log_loss") == pytest.approx(ours, rel=0.03)
    assert [sorted(pair["columns"]) for pair in model["pairs"]] == [["a", "flag"]]


def test_a_shape_follows_the_true_curve_within_its_band(model):
    points = shape(model, "u")
    truth = {x: 0.6 * (x**2 - 4 / 3) for x in points}  # The mean of u squared is 4/3.
    blank = shape(model, "gap")["(missing)"]

    assert np.mean([points[x]["low"] <= truth[x] <= points[x]["high"] for x in points]) >= 0.8
    assert max(point["high"] - point["low"] for point in points.values()) < 1  # The curve spans 2.4.
    assert blank["low"] < 0.8 < blank["high"]
    assert [shape["column"] for shape in model["shapes"]][-2:] in (["a", "flag"], ["flag", "a"])


def test_shapes_and_pairs_are_what_explain_adds_up(model):
    pair, x = model["pairs"][0], sorted(shape(model, "u"))[3]
    row = {"u": x, "amount": 0, "gap": None, "site": "s7"} | {
        c: own[1] for c, own in zip(pair["columns"], pair["values"], strict=True)
    }
    (scored,) = model.predict([row], explain=True)
    parts = {part["term"]: part["log_odds"] for part in scored["contributions"]}

    assert parts["curve(u)"] == pytest.approx(shape(model, "u")[x]["value"])
    assert parts["site"] == pytest.approx(shape(model, "site")["s7"]["value"])
    assert parts[":".join(f"curve({column})" for column in pair["columns"])] == pytest.approx(pair["log_odds"][1][1])
    assert scored["baseline"] + sum(parts.values()) == pytest.approx(logit(scored["probability"]))


def test_a_row_scores_the_same_alone_and_in_a_batch_and_curves_are_flat_beyond_the_data(model):
    rows = json.loads(awkward(np.random.default_rng(2), 20)[0].to_json(orient="records"))
    rows += [rows[0] | {"u": u} for u in (2.0, 50.0, 1e308)]
    together = model.probabilities(rows)

    assert together == [model.probabilities([row])[0] for row in rows]
    assert len(set(together[-3:])) == 1


def test_it_claims_no_p_value_and_survives_an_export(model):
    document = export(model.new.artifact, ExportOptions())
    imported = import_version("copy", upload(document))
    without_bins = model.served.artifact.model_copy(update={"reference": None})
    shapes = {shape["column"]: shape["curve"] for shape in json.loads(imported.summary)["shapes"]}

    assert {(row["p_value"], row["std_error"]) for row in model["coefficients"]} == {(None, None)}
    assert (model["fit"]["aic"], model["fit"]["llr_p_value"]) == (None, None)
    assert Served("copy", 1, imported.artifact).artifact == without_bins
    assert [point["log_odds"]["value"] for point in shapes["u"]] == [p["value"] for p in shape(model, "u").values()]


def straight(rng, rows, strength=1.0):
    table = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("x")
    table = table.assign(income=rng.lognormal(0, 0.7, rows), plan=rng.choice(list("abcd"), rows))
    truth = table.x0 - 0.6 * table.x1 + 0.3 * table.x2 - 0.4 * table.income + 0.5 * (table.plan == "b")
    return table.assign(y=draw(rng, strength * truth))


@pytest.mark.parametrize(("rows", "runs"), [(500, 8), (5000, 2)])
def test_on_straight_lines_it_loses_under_half_a_percent_to_maximum_likelihood(rows, runs):
    rng = np.random.default_rng(0)
    tables = [straight(rng, rows) for _ in range(runs)]
    ratios = [validated(gam(t), "log_loss") / validated(train(t, target="y", method="mle"), "log_loss") for t in tables]
    print(f"gam over mle on {rows} straight rows: {np.mean(ratios):.4f}")

    assert np.mean(ratios) < 1.005


def test_on_noise_the_validated_auc_is_that_of_chance():
    rng = np.random.default_rng(0)
    models = [
        gam(straight(rng, 1000, strength=0).assign(site=rng.choice([f"s{at}" for at in range(100)], 1000)))
        for _ in range(6)
    ]

    assert np.mean([validated(model, "auc") for model in models]) == pytest.approx(0.5, abs=0.025)
    assert sum(len(model["pairs"]) for model in models) <= 1


def test_a_fold_is_scored_by_a_model_that_never_saw_its_outcomes():
    table = awkward(np.random.default_rng(0), 1500)[0].assign(fold=lambda t: t.index % 3)
    flipped = table.assign(y=np.where(table.fold == 0, 1 - table.y, table.y))
    first, second = (gam(rows, fold_column="fold")["evaluation"]["folds"][0]["auc"] for rows in (table, flipped))

    assert first + second == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_monotone_holds_in_every_row_though_the_data_disagree(direction):
    table = awkward(np.random.default_rng(0), 3000)[0]
    model = gam(table, monotone=[f"U:{direction}", f"a:{direction}"], validation="none")
    for column in ("u", "a"):
        sweep = table.loc[table.index[:10].repeat(400)].assign(**{column: np.tile(np.linspace(-4, 4, 400), 10)})
        rises = np.diff(np.reshape(model.probabilities(sweep), (10, 400))) * (1 if direction == "up" else -1)

        assert rises.min() >= 0
    assert (
        np.ptp([point["value"] for point in shape(model, "u").values()]) > 1
    )  # It keeps the half of the U that it may.


def test_counts_are_repeated_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.integers(0, 12, 3000), "g": rng.choice(list("abc"), 3000)})
    table["y"] = draw(rng, np.sin(table.x / 2) + (table.g == "a"))
    counted = table.value_counts().rename("n").reset_index()

    assert gam(counted, counts="n").probabilities(counted) == pytest.approx(gam(table).probabilities(counted), abs=1e-3)


def test_weights_undo_a_sample_by_outcome_and_their_scale_does_not_matter():
    table = straight(np.random.default_rng(0), 6000)
    sample = table[(table.y == 1) | (table.index % 4 == 0)].assign(w=lambda t: 4 - 3 * t.y)
    found, scaled = (
        gam(sample.assign(w=sample.w * scale), weights="w", validation="none").probabilities(table)
        for scale in (1, 1000)
    )

    assert np.mean(found) == pytest.approx(table.y.mean(), abs=0.015)
    assert found == pytest.approx(scaled, abs=1e-4)


def test_clusters_keep_a_curve_from_learning_each_clusters_luck():
    rng = np.random.default_rng(0)
    sites = pd.DataFrame(rng.normal(size=(60, 5))).add_prefix("x").assign(luck=rng.normal(0, 1.5, 60), site=range(60))
    table = sites.loc[sites.index.repeat(50)].reset_index(drop=True)
    table = table.assign(y=draw(rng, table.pop("luck")))
    rate = table.y.mean()

    assert validated(gam(table, cluster="site"), "log_loss") < -1.06 * (
        rate * np.log(rate) + (1 - rate) * np.log(1 - rate)
    )


def test_a_large_table_is_learnt_from_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr("app.fitting.gam.estimate.LEARNING_ROWS", 1500)
    table = straight(np.random.default_rng(0), 12_000).assign(y=lambda t: t.y * (t.index % 5 == 0))

    assert np.mean(gam(table, validation="none").probabilities(table)) == pytest.approx(table.y.mean(), rel=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(x0=t.y),
        lambda t: t.assign(x0=t.x0.mask(t.index == 0, 1e99), x1=t.x1 * 1e-200),
        lambda t: t.assign(x0=np.where(t.index < 30, np.nan, 1.0), x1=1 * (t.index == 0), x2=t.x3),
        lambda t: t.assign(y=1 * (t.index < 5)),
        lambda t: t[:12].assign(y=[0, 1] * 6),
        lambda t: t[["plan", "y"]],
    ],
    ids=["separated", "extreme", "nearly constant", "five events", "twelve rows", "one column"],
)
def test_unkind_tables_get_a_model_whose_mean_is_the_observed_rate(change):
    table = change(straight(np.random.default_rng(0), 300))

    assert np.mean(gam(table).probabilities(table)) == pytest.approx(table.y.mean(), abs=0.002)


@pytest.mark.parametrize(
    "options",
    [
        {"monotone": "x0:sideways"},
        {"monotone": "x0:up", "method": "mle"},
        {"interactions": 3, "method": "auto"},
        {"formula": "y ~ x0"},
        {"reference": "plan:b"},
        {"C": 1},
    ],
    ids=str,
)
def test_options_without_effect_are_refused(options):
    with pytest.raises(InvalidOption, match=next(iter(options))):
        train(straight(np.random.default_rng(0), 100), **{"target": "y", "method": "gam"} | options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"monotone": "plan:up"}, "'plan' is read as levels"),
        ({"monotone": "x9:up"}, "'x9', which is not a feature"),
        ({"monotone": "x0:up", "exclude": "x0"}, "'x0', which is not a feature"),
        ({"monotone": ["x0:up", "X0:down"]}, "'x0' twice"),
    ],
)
def test_a_column_that_cannot_be_monotone_is_told_why(options, cause):
    with pytest.raises(InvalidOption, match=cause):
        gam(straight(np.random.default_rng(0), 100), **options)


def test_interactions_caps_the_pairs():
    assert gam(awkward(np.random.default_rng(0), 2000)[0], interactions=0, validation="none")["pairs"] == []


def test_one_strong_interaction_among_correlated_columns_brings_few_others_with_it():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(0.9 * rng.normal(size=(20_000, 6)) + 0.45 * rng.normal(size=(20_000, 1))).add_prefix("x")
    pairs = gam(table.assign(y=draw(rng, table.x0 * table.x1)), validation="none")["pairs"]

    assert pairs[0]["columns"] == ["x0", "x1"]
    assert len(pairs) <= 3  # Each of the eight that share a column with it shows an effect when it is tested alone.


def test_curvature_from_a_sample_of_the_rows_moves_neither_the_shapes_nor_their_bands(monkeypatch):
    table = awkward(np.random.default_rng(0), 30_000)[0].assign(rare=lambda t: 1 * (t.index < 30))
    table.loc[:27, "y"] = 1

    def points(steering_rows):
        monkeypatch.setattr("app.numerics.empirical_bayes.STEERING_ROWS_PER_COLUMN", steering_rows)
        model = gam(table, validation="none")
        return pd.DataFrame(point for column in ("u", "site", "rare") for point in shape(model, column).values())

    sampled, exact = points(30), points(len(table))
    widths = exact.high - exact.low

    assert ((sampled.value - exact.value).abs() / widths).max() < 0.05
    assert (sampled.high - sampled.low).tolist() == pytest.approx(widths.tolist(), rel=0.1)


def test_the_design_multiplies_as_its_dense_matrix_does(monkeypatch):
    monkeypatch.setattr("app.numerics.block_design.RUN_ROWS", 20)
    rng, rows = np.random.default_rng(0), 300
    narrow, basis = rng.random((rows, 5)), rng.normal(size=(5, 3))
    levels, (first, second) = np.eye(70)[rng.integers(70, size=rows)], np.split(rng.random((5, rows), np.float32), [2])
    cells = sparse.csr_array(np.column_stack([np.ones(rows), levels, narrow]))
    blocks, runs = [Block(70, []), Block(5, [], basis)], [Run(own, cells[own]) for own in even_runs(rows)]
    design = BlockDesign.of(blocks, runs).with_products([Product(first, second)])
    dense = np.column_stack([np.ones(rows), levels, narrow @ basis, *(a * b for b in second for a in first)])
    beta, weights = rng.normal(size=design.width), rng.random(rows) * (np.arange(rows) > 50)

    assert design.times(beta) == pytest.approx(dense @ beta, abs=1e-5)  # Products are in single precision.
    assert design.sums(weights) == pytest.approx(weights @ dense, rel=1e-5)
    assert design.gram(weights) == pytest.approx(dense.T * weights @ dense, rel=1e-4, abs=1e-2)


def test_folds_that_have_no_memory_to_run_side_by_side_give_the_same_answer():
    table = straight(np.random.default_rng(0), 15_000)[["x0", "x1", "y"]]

    assert gam(table, limits=Limits(2**29, 5 * 2**20))["evaluation"] == gam(table)["evaluation"]
