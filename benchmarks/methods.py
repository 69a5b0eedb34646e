"""Each method beside its fastest peer: the fit alone, and the job of /train.

For that job the peer only reads the CSV, fits six times and computes an AUC, in this process. /train is timed through
HTTP, and also works out intervals, effects, diagnostics and every metric, and stores the version.
"""

import warnings
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import polars as pl
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

from app.fitting.data import prepare, training_needs
from app.fitting.linear.model import build_problem
from app.fitting.options import TrainOptions
from app.tables.body import Body
from benchmarks import data
from benchmarks.harness import best, oddsmith, show, train
from tests.direct import LIMITS

C = 0.1


def _coefficients(model):
    return np.append(model.intercept_, model.coef_)


def _sklearn(c, l1_ratio, solver):
    return lambda x, y, _: _coefficients(
        LogisticRegression(C=c, l1_ratio=l1_ratio, solver=solver, tol=1e-7, max_iter=1000).fit(x, y)
    )


def _glum(c, l1_ratio):
    def fit(x, y, _):
        model = GeneralizedLinearRegressor(
            family="binomial", alpha=1 / (c * len(y)), l1_ratio=l1_ratio, gradient_tol=1e-7
        )
        return _coefficients(model.fit(x, y))

    return fit


def _firth(x, y, _):
    return _coefficients(FirthLogisticRegression().fit(x, y))


def _gee(x, y, clusters):
    return (
        sm.GEE(y, sm.add_constant(x), clusters, family=sm.families.Binomial(), cov_struct=sm.cov_struct.Exchangeable())
        .fit()
        .params
    )


METHODS = {
    "mle": ({}, {"scikit-learn": _sklearn(np.inf, 0, "newton-cholesky"), "glum": _glum(np.inf, 0)}),
    "firth": ({}, {"firthmodels": _firth}),
    "flic": ({}, {"firthmodels": _firth}),
    "ridge": ({"C": C}, {"scikit-learn": _sklearn(C, 0, "newton-cholesky"), "glum": _glum(C, 0)}),
    "lasso": ({"C": C}, {"scikit-learn": _sklearn(C, 1, "saga"), "glum": _glum(C, 1)}),
    "elastic_net": ({"C": C}, {"scikit-learn": _sklearn(C, 0.5, "saga"), "glum": _glum(C, 0.5)}),
    "gee": ({"cluster": "site_id"}, {"statsmodels": _gee}),
}


def _job(body, fit):
    frame = pl.read_csv(body)
    x, y, clusters = frame.drop("y", "site_id").to_numpy(), frame["y"].to_numpy(), frame["site_id"].to_numpy()
    scale = x.std(axis=0)
    x, scores = (x - x.mean(axis=0)) / scale, np.empty(len(y))
    for fitted, held in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        beta = fit(x[fitted], y[fitted], clusters[fitted])
        scores[held] = expit(beta[0] + x[held] @ beta[1:])
    if fit is _firth and len(y) <= 1000:  # On a small table /train gives every term a profile interval and p-value.
        FirthLogisticRegression().fit(x, y).lrt().conf_int(method="pl")
    seconds, beta = best(lambda: fit(x, y, clusters), 1)
    return seconds, beta[1:], scale, roc_auc_score(y, scores)


def _our_fit(body, options, repeats):
    """From standardised columns to coefficients and their covariance."""
    options = TrainOptions(model="m", target="y", **options)
    rows = prepare(Body.open(body, LIMITS).table(training_needs(options)), options)
    problem, _ = build_problem(rows, options, LIMITS)
    estimator = resolve_name(options.fit_method.estimator)
    with threadpool_limits(1):
        # A problem remembers its maximum-likelihood fit, so each repeat gets a fresh copy.
        seconds, fit = best(lambda: estimator.estimate(replace(problem), options.fit_method), repeats)
    return seconds, fit.beta[1:]


def _compare(server, body, method, repeats):
    options, peers = METHODS[method]
    options = options | {"method": method}
    our_job, version = best(lambda: train(server, body, **options), repeats)
    our_fit, fitted = _our_fit(body, options, repeats + 1)
    jobs, fits = {}, {}
    for name, fit in peers.items():
        runs = [best(lambda fit=fit: _job(body, fit), 1) for _ in range(repeats)]
        jobs[name], fits[name] = min(seconds for seconds, _ in runs), min(result[0] for _, result in runs)
        _, slopes, scale, auc = runs[-1][1]
        served = [row["estimate"] for row in version["coefficients"][1:]] * scale
        np.testing.assert_allclose([served, fitted], [slopes, slopes], atol=2e-4)
        assert abs(auc - version["evaluation"]["metrics"]["auc"]["value"]) < 0.02
    return ("fit", our_fit, fits), ("job", our_job, jobs)


def methods():
    with oddsmith() as server, warnings.catch_warnings(action="ignore"):
        for rows in (1000, 100_000):
            body = data.csv(data.make(rows, 10).with_columns(site_id=pl.int_range(pl.len()) // 20))
            for method in METHODS:
                repeats = 5 if rows == 1000 else 1 if method == "gee" else 2
                for part, ours, times in _compare(server, body, method, repeats):
                    name = min(times, key=times.get)
                    figures = f"{ours * 1000:,.1f} ms", f"{times[name] * 1000:,.1f} ({name})", times[name] / ours
                    show(f"`{method}`, {rows:,} × 10, the {part}", *figures, "2×", times[name] >= 2 * ours)
