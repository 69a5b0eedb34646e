"""A matrix with coded columns against the same matrix written out."""

import numpy as np
import pytest

from app.numerics.arrays import quantiles
from app.numerics.matrix import Coded, Matrix


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("rows", [7, 70_000])
def test_every_product_matches_the_dense_one(rows, cores, monkeypatch):
    monkeypatch.setattr("app.numerics.threads.CORES", cores)
    rng = np.random.default_rng(0)
    dense, first, second = rng.normal(size=(4, rows)), rng.integers(0, 4, rows), rng.integers(0, 6, rows)
    values, weights, clusters = rng.normal(size=rows), rng.random(rows), rng.integers(0, 5, rows)
    kept = ~np.isin(np.arange(12), [1, 5, 9])
    matrix = Matrix(dense, (Coded(first, 3), Coded(second, 5, values))).keep(kept)
    x = np.c_[dense.T, np.eye(4)[first, :3], np.eye(6)[second, :5] * values[:, None]][:, kept]
    beta, form = rng.normal(size=9), np.cov(rng.normal(size=(9, 20)))
    totals = np.eye(5)[clusters].T @ (x * values[:, None])

    np.testing.assert_allclose(matrix.to_dense(), x.T)
    np.testing.assert_allclose(matrix.times(beta), x @ beta)
    np.testing.assert_allclose(matrix.sums_many(np.array([weights, values])), x.T @ np.c_[weights, values])
    np.testing.assert_allclose(matrix.gram(weights), x.T * weights @ x)
    np.testing.assert_allclose(matrix.quadratic(form), (x @ form * x).sum(axis=1))
    np.testing.assert_allclose(matrix.clustered_gram(values, clusters), totals.T @ totals)


def test_counted_quantiles_are_those_of_the_repeated_values():
    rng = np.random.default_rng(0)
    values, counts, shares = rng.normal(size=30), rng.integers(0, 5, 30), np.linspace(0, 1, 14)

    assert quantiles(values, shares, 1.0 * counts) == pytest.approx(np.quantile(values.repeat(counts), shares))
