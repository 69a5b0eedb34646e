"""Copied rows stay in one fold, and rows that repeat by nature are dealt as ever."""

import numpy as np
import pandas as pd
import pytest

from tests.direct import train
from tests.fitting.reference import draw


def noise(rng, rows=400, columns=20, share=0.1):
    table = pd.DataFrame(rng.normal(size=(rows, columns)).round(2)).add_prefix("x")
    return table.assign(y=1 * (rng.random(rows) < share))


def oversampled(table, times=8):
    return pd.concat([table, *[table[table.y == 1]] * times]).sample(frac=1, random_state=0)


def mean_auc(make, **options):
    rng = np.random.default_rng(0)
    models = [train(make(rng), target="y", **options) for _ in range(6)]
    assert all(model.finding("copied_rows") for model in models)
    assert not any(model.finding("nonlinear") for model in models)
    return np.mean([model["evaluation"]["metrics"]["auc"]["value"] for model in models])


def with_levels(rng):
    table = pd.DataFrame(rng.choice(list("abcde"), (400, 8))).add_prefix("x")
    return oversampled(table.assign(y=1 * (rng.random(400) < 0.1)))


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda rng: oversampled(noise(rng)), {}),
        (lambda rng: oversampled(noise(rng)), {"validation": "holdout"}),
        (lambda rng: oversampled(noise(rng)).assign(row_id=lambda t: range(len(t))), {"method": "ridge"}),
        (lambda rng: pd.concat([noise(rng, 150, share=0.5)] * 3), {}),
        (lambda rng: noise(rng).assign(n=lambda t: 1 + 8 * t.y), {"counts": "n"}),
        (with_levels, {}),
    ],
)
def test_copies_do_not_lift_the_auc_of_noise(make, options):
    # With the copies dealt at random, each of these averages over 0.6.
    assert mean_auc(make, **options) == pytest.approx(0.5, abs=0.07)


def test_a_given_split_is_kept_and_the_copies_are_still_reported():
    table = oversampled(noise(np.random.default_rng(0)))
    model = train(table.assign(fold=np.arange(len(table)) % 4), target="y", fold_column="fold")

    assert [fold["n"] for fold in model["evaluation"]["folds"]] == np.bincount(np.arange(len(table)) % 4).tolist()
    assert "'fold' gives the split" in model.finding("copied_rows")["message"]


def few_levels(rng):
    return pd.DataFrame(rng.integers(0, 3, (2000, 3))).add_prefix("x").assign(y=lambda t: draw(rng, t.x0 - 1.0))


def sparse_levels(rng):
    return pd.DataFrame(rng.integers(0, 4, (1000, 6))).add_prefix("x").assign(y=lambda t: draw(rng, t.x0 - 5.0))


def shared_by_site(rng):
    sites = pd.DataFrame(rng.normal(size=(150, 4))).add_prefix("x")
    return sites.iloc[rng.integers(0, 150, 900)].reset_index(drop=True).assign(y=lambda t: draw(rng, t.x0))


def by_a_rule(rng):
    return pd.DataFrame(rng.integers(0, 2, (600, 5))).add_prefix("x").assign(y=lambda t: t.x0 ^ t.x1)


@pytest.mark.parametrize("make", [few_levels, sparse_levels, shared_by_site, by_a_rule])
def test_rows_that_repeat_by_nature_are_left_alone(make):
    rng = np.random.default_rng(0)
    for _ in range(5):
        model = train(make(rng), target="y")
        sizes = [fold["n"] for fold in model["evaluation"]["folds"]]

        assert not model.finding("copied_rows")
        assert max(sizes) - min(sizes) <= 1


def test_the_repeats_of_a_cluster_are_no_copies():
    table = noise(np.random.default_rng(0), 100, 3, 0.4).assign(person=range(100))

    assert not train(pd.concat([table] * 3), target="y", cluster="person").finding("copied_rows")
