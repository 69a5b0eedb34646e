"""Two scores of the same posted rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from app import errors
from app.evaluation.outcomes import Outcomes
from app.evaluation.paired import auc_difference
from app.media_types import TEXT
from tests.direct import train
from tests.mending.calls import codes, compare, customers, equation, recalibrate

BEFORE, LATER = customers(1000, 1), customers(1000, 2)
SMALL, LARGE = equation(Intercept=-0.7, x=1.1), equation(Intercept=-0.7, x=1.2, z=-0.7)


def test_each_evaluation_is_that_of_evaluate_and_the_swaps_are_those_of_predict():
    first = train(BEFORE, target="y", features="x", groups="region", threshold=0.3)
    second = train(BEFORE, target="y", features="x,z,plan")
    before, after = (np.array([row["label"] for row in model.predict(LATER)]) for model in (first, second))

    answer = compare(LATER, first, second)

    for evaluation, model in zip(answer["evaluations"], (first, second), strict=True):
        alone = model.evaluate(LATER, groups="region")
        assert (evaluation["metrics"], evaluation["groups"]) == (alone["metrics"], alone["groups"])
    assert answer["swaps"] == {
        "newly_flagged": {"n": (after > before).sum(), "positives": LATER.y[after > before].sum()},
        "no_longer_flagged": {"n": (after < before).sum(), "positives": LATER.y[after < before].sum()},
    }


@pytest.mark.parametrize(
    ("rows", "first", "second", "code", "words"),
    [
        (1000, SMALL, LARGE, "second_better", "m@2 is better on these rows. It ranks"),
        (1000, LARGE, SMALL, "first_better", "m@1 is better"),
        (1000, SMALL, equation(Intercept=2, x=1.2, z=-0.7), "mixed_result", "m@1 gives better probabilities"),
        (1000, equation(Intercept=1, x=1.1), SMALL, "second_better", "They rank the rows alike"),
        (1000, SMALL, SMALL, "no_clear_difference", "the same probabilities"),
        (100, LARGE, equation(Intercept=-0.7, x=1.2, z=-0.6), "no_clear_difference", "cannot tell"),
        (12, SMALL, LARGE, "no_clear_difference", "too few"),
        (1, SMALL, LARGE, "no_clear_difference", "too few"),
    ],
)
def test_the_verdict(rows, first, second, code, words):
    (finding,) = compare(LATER[:rows], first, second)["findings"]

    assert finding["code"] == code
    assert words in finding["message"]
    assert code in compare(LATER[:rows], first, second, accept=TEXT)


def test_a_row_that_one_cannot_score_is_left_out_of_both():
    holes = LATER.assign(z=LATER.z.mask(LATER.index < 30), x=LATER.x.mask(LATER.index == 40))

    skipped, without = compare(holes, SMALL, LARGE, on_error="skip"), compare(holes.dropna(), SMALL, LARGE)

    assert [evaluation["n"] for evaluation in skipped["evaluations"]] == [969, 969]
    assert (skipped["differences"], skipped["swaps"]) == (without["differences"], without["swaps"])
    assert "dropped_rows" in codes(skipped)
    with pytest.raises(errors.InvalidRows, match="31 cells"):
        compare(holes, SMALL, LARGE)


def test_points_that_fall_with_the_risk_stand_in_for_the_first():
    table = LATER.assign(points=(600 - 50 * LATER.x).round())

    answer = compare(table, LARGE, score="points", direction="lower", threshold=570)

    new = np.array(LARGE.probabilities(table))
    expected = roc_auc_score(table.y, new) - roc_auc_score(table.y, -table.points)
    assert answer["differences"]["auc"]["value"] == pytest.approx(expected)
    assert answer["differences"]["log_loss"]["value"] is None
    assert answer["swaps"]["no_longer_flagged"]["n"] == ((table.points <= 570) & (new < 0.5)).sum()
    assert "at most 570" in compare(table, LARGE, score="points", direction="lower", threshold=570, accept=TEXT)
    with pytest.raises(errors.InvalidOption, match="direction=lower"):
        compare(table, LARGE, score="points", threshold=570)


def test_a_logs_export_is_replayed():
    logged = np.array(SMALL.probabilities(LATER))
    export = LATER.assign(id=LATER.index, oddsmith_probability=logged, y=LATER.y.mask(LATER.index >= 800))

    answer = compare(export, LARGE, score="oddsmith_probability")

    assert answer["differences"] == compare(LATER[:800], SMALL, LARGE)["differences"]
    assert codes(answer) == ["dropped_rows", "second_better"]
    assert "selective_outcomes" in codes(compare(export.assign(y=LATER.y.mask(logged >= 0.5)), SMALL, LARGE))


def test_a_table_that_shaped_either_is_reported():
    parent = train(BEFORE, target="y", features="x")
    child = recalibrate(parent, LATER)

    def seen(table):
        return [one["message"] for one in compare(table, SMALL, child)["findings"] if one["code"] == "seen_rows"]

    assert all("m@2 was fitted or recalibrated" in seen(table)[0] for table in (BEFORE, LATER))
    assert seen(customers(100, 3)) == []


@pytest.mark.parametrize(
    ("models", "options", "error", "words"),
    [
        ((SMALL, equation("late", Intercept=0, x=1)), {}, errors.NotComparable, "'late'"),
        ((SMALL,), {}, errors.InvalidOption, "two versions"),
        ((SMALL, LARGE), {"score": "x"}, errors.InvalidOption, "or one"),
        ((SMALL, LARGE), {"threshold": 0.3}, errors.InvalidOption, "its own"),
        ((SMALL,), {"score": "x"}, errors.InvalidOption, "need a `threshold`"),
    ],
)
def test_what_cannot_be_compared_is_refused(models, options, error, words):
    with pytest.raises(error, match=words):
        compare(LATER, *models, **options)


def test_the_weighted_difference_in_auc_is_scikit_learns():
    table = LATER.assign(w=np.random.default_rng(0).lognormal(size=1000))
    first, second = (
        roc_auc_score(table.y, model.probabilities(table), sample_weight=table.w) for model in (SMALL, LARGE)
    )

    assert compare(table, SMALL, LARGE, weights="w")["differences"]["auc"]["value"] == pytest.approx(second - first)


def test_copies_in_a_cluster_are_worth_one_row():
    once = compare(LATER, SMALL, LARGE)["differences"]

    copied = compare(pd.concat([LATER.assign(person=LATER.index)] * 4), SMALL, LARGE, cluster="person")["differences"]

    for name, estimate in once.items():  # The two differ in their corrections of n / (n - 1).
        assert copied[name] == pytest.approx(estimate, rel=2e-3)


@pytest.mark.parametrize("design", ["weights", "clusters"])
def test_the_interval_of_the_auc_covers_no_difference_between_equal_scores(design):
    rng, covered, clusters = np.random.default_rng(0), 0, np.arange(600) // 6
    for _ in range(400):
        first, second = rng.normal(size=(2, 600)) + (
            rng.normal(size=(2, 100))[:, clusters] if design == "clusters" else 0
        )
        luck = rng.random(100)[clusters] if design == "clusters" else rng.random(600)
        given = {"clusters": clusters} if design == "clusters" else {"weights": rng.lognormal(sigma=0.7, size=600)}
        found = auc_difference(Outcomes(luck < expit(first + second - 1), **given), first, second, 1.96)
        covered += found.low <= 0 <= found.high

    assert 0.92 <= covered / 400 <= 0.98


def test_a_sure_but_negligible_loss_of_auc_does_not_outweigh_better_probabilities():
    rows = customers(40_000, 7)
    too_low, right = equation(Intercept=-2, x=1.2, z=-0.35), equation(Intercept=-0.75, x=1.2, z=-0.345)

    answer = compare(rows, too_low, right)

    assert -0.001 < answer["differences"]["auc"]["low"] < answer["differences"]["auc"]["high"] < 0
    assert "second_better" in codes(answer)
