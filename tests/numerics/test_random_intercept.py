"""The marginal likelihood and its maximum, against sums over a fine grid."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit
from statsmodels.tools.numdiff import approx_fprime, approx_hess

from app.numerics import cluster_block
from app.numerics.likelihood import Likelihood, fit
from app.numerics.marginal_likelihood import MarginalLikelihood
from app.numerics.matrix import Coded, Matrix
from app.numerics.random_intercept import fit_random_intercept
from tests.clustered import TRUTH, clustered, design, log_likelihood

BETA = np.array(list(TRUTH.values()))


def problem(table, columns=None):
    matrix = Matrix(np.ascontiguousarray((design(table) if columns is None else columns).T))
    return Likelihood(matrix, 2.0 * table.y.to_numpy() - 1), pd.factorize(table.site)[0]


def fitted(table, columns=None):
    likelihood, clusters = problem(table, columns)
    return fit_random_intercept(likelihood, clusters, fit(likelihood).beta)


@pytest.mark.parametrize(
    ("sizes", "deviation"),
    [([4] * 25, 0.05), ([2] * 50, 3), ([5] * 20, 25), ([60] * 4, 8), ([200, *[1] * 20, *[3] * 10], 1), ([4] * 25, -2)],
)
def test_the_value_and_its_derivatives(sizes, deviation):
    table, parameters = clustered(sizes, abs(deviation)), np.append(BETA, deviation)
    point = MarginalLikelihood(*problem(table)).finer()(parameters, True)

    def exact(at):
        return log_likelihood(table, at[:-1], at[-1])

    assert point.value == pytest.approx(exact(parameters), abs=1e-5)
    assert point.gradient == pytest.approx(approx_fprime(parameters, exact, 1e-5, centered=True), abs=1e-4)
    assert point.curvature == pytest.approx(-approx_hess(parameters, exact, 1e-3), abs=2e-3)


def test_coded_columns_and_small_blocks_change_nothing(monkeypatch):
    table, parameters = clustered([1, 2, 3, 9, 40] * 8, 1.5), np.append(BETA, 1.5)
    dense, clusters = problem(table)
    expected = MarginalLikelihood(dense, clusters).finer()(parameters, True)
    plan = Coded(table.plan.map({"b": 0, "c": 1, "a": 2}).to_numpy(), 2)
    monkeypatch.setattr(cluster_block, "BLOCK_ROWS", 30)
    monkeypatch.setattr(cluster_block, "MOST_SUMS", 20)
    coded = Likelihood(Matrix(dense.matrix.dense[:3], (plan,)), dense.signs)
    point = MarginalLikelihood(coded, clusters).finer()(parameters, True)

    for found, wanted in zip(point[:3], expected[:3], strict=True):
        assert found == pytest.approx(wanted, abs=1e-3)


def test_large_clusters_take_few_points_and_small_ones_with_a_large_variance_many():
    assert fitted(clustered([2000] * 6, 1)).likelihood.most_points <= 7
    assert fitted(clustered([3] * 300, 6)).likelihood.most_points >= 39


def test_one_vast_cluster_does_not_hold_the_deviation_at_zero():
    """It pins the intercept, which makes zero a lesser peak."""
    table = clustered([3000, *[3] * 150], 1.2)
    found = fitted(table)

    assert found.deviation > 0.5
    assert found.log_likelihood == pytest.approx(log_likelihood(table, found.beta, found.deviation), abs=1e-3)


def test_the_higher_of_two_peaks_is_found():
    """x raises the risk within a site, and each site's intercept cancels its mean of x."""
    rng, site = np.random.default_rng(0), np.repeat(np.arange(25), 20)
    own = rng.normal(size=len(site))
    table = pd.DataFrame({"site": site, "y": 1 * (rng.random(len(site)) < expit(own))})
    columns = np.column_stack([np.ones(len(site)), (own + 6 * rng.normal(size=25)[site]) / 6])

    def profile(deviation):
        return -minimize(lambda beta: -log_likelihood(table, beta, deviation, columns), [0, 0], tol=1e-2).fun

    found = fitted(table, columns)

    assert profile(1) < profile(0.25) < found.log_likelihood - 1
    assert found.log_likelihood == pytest.approx(profile(found.deviation), abs=1e-3)


def test_counts_of_millions():
    """Each site's log-odds are then known, so the estimates are their mean and deviation, with the usual errors."""
    log_odds, rows = np.random.default_rng(0).normal(-2, 0.7, 40), 1e8
    counts = np.column_stack([expit(log_odds), expit(-log_odds)]).ravel() * rows
    likelihood = Likelihood(Matrix(np.ones((1, 80))), np.tile([1.0, -1.0], 40), counts)
    found = fit_random_intercept(likelihood, np.repeat(np.arange(40), 2), likelihood.null_start())

    assert found.parameters == pytest.approx([log_odds.mean(), log_odds.std()], rel=1e-5)
    assert np.linalg.inv(found.information).diagonal() == pytest.approx(log_odds.var() / np.array([40, 80]), rel=1e-3)


def test_the_modes_are_found_from_far_away():
    """Newton's method alone swings from side to side here."""
    table = clustered([30] * 6, 1)
    table.loc[table.site == "site000", "y"] = 1
    likelihood, clusters = problem(table)
    beta, deviation = BETA + np.array([-25, 0, 0, 0, 0]), 12.0
    modes = MarginalLikelihood(likelihood, clusters).conditional_modes(np.append(beta, deviation))

    def loss(intercept, rows):
        margins = likelihood.signs[rows] * (design(table)[rows] @ beta + intercept)
        return np.logaddexp(0, -margins).sum() + (intercept / deviation) ** 2 / 2

    expected = [minimize_scalar(loss, args=(clusters == code,)).x for code in range(6)]
    assert modes == pytest.approx(expected, abs=1e-5)
