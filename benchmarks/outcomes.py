"""The fits of five outcomes beside their fastest peers.

Ours runs from the table's columns to the artifact, so it includes standardising and the standard errors. The peers are
given standardised columns, and scikit-learn computes no errors.
"""

import warnings

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from statsmodels.miscmodels.ordinal_model import OrderedModel
from threadpoolctl import threadpool_limits

from app.fitting.coefficients import coefficient_table
from app.fitting.data import prepare, training_needs
from app.fitting.fitted_model import fit_outcomes
from app.fitting.options import TrainOptions
from app.tables.body import Body
from benchmarks import data
from benchmarks.harness import best, show
from tests.direct import LIMITS

ROWS, COLUMNS, OUTCOMES = 100_000, 10, 5
AGREEMENT = 0.01  # In standard errors. Each peer gets the loosest tolerance that comes this close.
TOLERANCES = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]


def _ours(frame, y, method):
    """The time, and the slopes and their errors on standardised columns, with a row for each equation."""
    options = TrainOptions(model="m", target="y", method=method, validation="none")
    body = data.csv(frame.with_columns(y=pl.Series(y)))
    rows = prepare(Body.open(body, LIMITS).table(training_needs(options)), options)
    with threadpool_limits(1):  # As in a worker, which spreads blocks of rows over the cores instead.
        seconds, model = best(lambda: fit_outcomes(rows, options, LIMITS))
    table = [(row.estimate, row.std_error) for row in coefficient_table(model.scorer) if row.term != "Intercept"]
    slopes, errors = np.array(table).T.reshape(2, -1, COLUMNS) * frame.to_numpy().std(axis=0)
    return seconds, slopes, errors


def _time_to_agree(fit, slopes, errors):
    for tolerance in TOLERANCES:
        if np.abs((fit(tolerance) - slopes) / errors).max() < AGREEMENT:
            return best(lambda tolerance=tolerance: fit(tolerance))[0]
    raise AssertionError("The peer's estimates differ from ours.")


def _show(method, ours, times, target):
    name = min(times, key=times.get)
    figures = f"{ours * 1000:,.0f} ms", f"{times[name] * 1000:,.0f} ({name})", times[name] / ours
    path = f"`{method}`, {ROWS:,} × {COLUMNS}, {OUTCOMES} outcomes, the fit with errors"
    show(path, *figures, f"{target}×", times[name] >= target * ours)


def _ordinal(frame, x, rng):
    latent = x @ rng.normal(0, 0.4, COLUMNS) + rng.logistic(size=ROWS)
    y = np.digitize(latent, np.quantile(latent, [0.15, 0.4, 0.7, 0.9]))
    ours, slopes, errors = _ours(frame, y, "ordinal")

    def statsmodels(tolerance, method, option):
        fit = OrderedModel(y, x, distr="logit").fit(method=method, disp=False, **{option: tolerance})
        np.testing.assert_allclose(fit.bse[:COLUMNS], errors[0], rtol=0.1)
        return fit.params[:COLUMNS]

    times = {
        f"statsmodels, {method}": _time_to_agree(lambda at, how=(method, option): statsmodels(at, *how), slopes, errors)
        for method, option in (("bfgs", "gtol"), ("lbfgs", "pgtol"))
    }
    _show("ordinal", ours, times, 20)


def _multinomial(frame, x, rng):
    appeal = rng.normal(0, 0.5, OUTCOMES) + x @ rng.normal(0, 0.4, (COLUMNS, OUTCOMES))
    y = (appeal + rng.gumbel(size=appeal.shape)).argmax(axis=1)
    ours, slopes, errors = _ours(frame, y, "multinomial")

    def sklearn(tolerance, solver):
        found = LogisticRegression(C=np.inf, solver=solver, tol=tolerance, max_iter=1000).fit(x, y).coef_
        return found[1:] - found[0]

    times = {
        f"scikit-learn, {solver}": _time_to_agree(lambda at, solver=solver: sklearn(at, solver), slopes, errors)
        for solver in ("lbfgs", "newton-cholesky", "newton-cg")
    }
    _show("multinomial", ours, times, 2)


def outcomes():
    frame = data.make(ROWS, COLUMNS).drop("y")
    x = frame.to_numpy(order="c")
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    with warnings.catch_warnings(action="ignore"):
        for compare in (_ordinal, _multinomial):
            compare(frame, x, np.random.default_rng(0))
