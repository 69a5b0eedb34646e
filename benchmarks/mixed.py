"""The fit of a random intercept beside gpboost's, which is by Laplace's approximation.

Ours runs from the table's columns to the artifact, so it includes standardising, the standard errors and each cluster's
mode. gpboost is given standardised columns sorted by cluster, and the quickest of its threads and starts.
"""

from itertools import product

import numpy as np
import polars as pl
from gpboost import GPModel
from scipy.special import expit
from threadpoolctl import threadpool_limits

from app.fitting.coefficients import coefficient_table
from app.fitting.data import prepare, training_needs
from app.fitting.fitted_model import fit_model
from app.fitting.options import TrainOptions
from app.numerics.threads import CORES
from app.tables.body import Body
from benchmarks import data
from benchmarks.harness import RUNS, best, show
from tests.direct import LIMITS

ROWS, COLUMNS = 100_000, 10


def _ours(frame):
    """The time, the slopes on standardised columns, and the deviation."""
    options = TrainOptions(model="m", target="y", method="mixed", cluster="site", validation="none")
    rows = prepare(Body.open(data.csv(frame), LIMITS).table(training_needs(options)), options)
    with threadpool_limits(1):  # As in a worker, which spreads blocks of rows over the cores instead.
        seconds, model = best(lambda: fit_model(rows, options, LIMITS))
    slopes = [row.estimate for row in coefficient_table(model.scorer)[1:]]
    scales = frame.drop("y", "site").to_numpy().std(axis=0)
    return seconds, slopes * scales, model.scorer.artifact.random_intercept.std_deviation


def _gpboost(x, y, sites):
    """The least times of `fit` alone and of all the work, the slopes, and the deviation."""
    order = np.argsort(sites)
    x, y, sites = np.column_stack([np.ones(len(y)), x])[order], y[order], sites[order]

    def run(threads, from_plain_fit):
        setting_up, model = best(lambda: GPModel("bernoulli_logit", sites, num_parallel_threads=threads), 1)
        fitting, _ = best(lambda: model.fit(y, x, params={"init_coef_aux_pars_from_iid_model": from_plain_fit}), 1)
        errors, _ = best(lambda: model.get_coef(std_err=True), 1)
        return fitting, setting_up + fitting + errors, model

    fits, wholes, models = zip(*(run(*how) for how in [*product({1, CORES}, (False, True))] * RUNS), strict=True)
    slopes, variance = models[-1].get_coef(format_pandas=False)[1:], models[-1].get_cov_pars(format_pandas=False)[0]
    return min(fits), min(wholes), slopes, np.sqrt(variance)


def _compare(clusters, deviation, *, has_target):
    rng, frame = np.random.default_rng(0), data.make(ROWS, COLUMNS).drop("y")
    x, sites = frame.to_numpy(), rng.integers(clusters, size=ROWS)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    log_odds = x @ rng.normal(0, 0.4, COLUMNS) - 1 + rng.normal(0, deviation, clusters)[sites]
    y = 1 * (rng.random(ROWS) < expit(log_odds))
    ours, slopes, our_deviation = _ours(frame.with_columns(site=pl.Series(sites), y=pl.Series(y)))
    alone, whole, peer_slopes, peer_deviation = _gpboost(x, y, sites)
    np.testing.assert_allclose(our_deviation, deviation, rtol=0.05)
    np.testing.assert_allclose(peer_slopes, slopes, atol=0.002 if has_target else 0.1)  # Laplace's bias.

    path = f"`mixed`, {ROWS:,} × {COLUMNS}, {clusters:,} clusters"
    for peer, seconds in (("gpboost", whole), ("gpboost, without errors or set-up", alone)):
        figures = f"{ours * 1000:,.0f} ms", f"{seconds * 1000:,.0f} ({peer})", seconds / ours
        show(f"{path}, the fit with errors", *figures, *(("1×", seconds >= ours) if has_target else ()))
    show(f"{path}, a true deviation of {deviation}", f"{our_deviation:.3f}", f"{peer_deviation:.3f} (gpboost)")


def mixed():
    _compare(2000, 1, has_target=True)
    _compare(30_000, 2, has_target=False)
