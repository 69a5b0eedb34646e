"""Each method beside its fastest peer: the fit alone, and the job of /train.

For that job the peer only reads the CSV, fits six times and computes an AUC, in this process. /train is timed through
HTTP, and also works out intervals, effects, diagnostics and every metric, and stores the version.
"""

import warnings
from dataclasses import replace
from functools import partial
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
from statsmodels.genmod.cov_struct import Exchangeable
from threadpoolctl import ThreadpoolController

from app.fitting.data import prepare, training_needs
from app.fitting.linear.model import build_problem
from app.fitting.options import TrainOptions
from app.tables.body import Body
from benchmarks import data
from benchmarks.harness import in_turns, oddsmith, show_lead, train
from benchmarks.peers.scripts import TOLERANCES, is_accurate
from tests.direct import LIMITS

C = 0.1


def _coefficients(model):
    return np.append(model.intercept_, model.coef_)


def _sklearn(c, l1_ratio, solver):
    def fit(x, y, _, tolerance):
        model = LogisticRegression(C=c, l1_ratio=l1_ratio, solver=solver, tol=tolerance, max_iter=1000)
        return _coefficients(model.fit(x, y))

    return fit


def _glum(c, l1_ratio):
    def fit(x, y, _, tolerance):
        alpha = 1 / (c * len(y))
        model = GeneralizedLinearRegressor(family="binomial", alpha=alpha, l1_ratio=l1_ratio, gradient_tol=tolerance)
        return _coefficients(model.fit(x, y))

    return fit


def _firth(x, y, _, tolerance):
    # Its tolerance on the gradient is of the sum over the rows, as is statsmodels'.
    return _coefficients(FirthLogisticRegression(gtol=tolerance * len(y), xtol=10 * tolerance).fit(x, y))


def _gee(x, y, clusters, tolerance):
    model = sm.GEE(y, sm.add_constant(x), clusters, family=sm.families.Binomial(), cov_struct=Exchangeable())
    return model.fit(ctol=tolerance * len(y)).params


METHODS = {
    "mle": ({}, {"scikit-learn": _sklearn(np.inf, 0, "newton-cholesky"), "glum": _glum(np.inf, 0)}),
    "firth": ({}, {"firthmodels": _firth}),
    "flic": ({}, {"firthmodels": _firth}),
    "ridge": ({"C": C}, {"scikit-learn": _sklearn(C, 0, "newton-cholesky"), "glum": _glum(C, 0)}),
    "lasso": ({"C": C}, {"scikit-learn": _sklearn(C, 1, "saga"), "glum": _glum(C, 1)}),
    "elastic_net": ({"C": C}, {"scikit-learn": _sklearn(C, 0.5, "saga"), "glum": _glum(C, 0.5)}),
    "gee": ({"cluster": "site_id"}, {"statsmodels": _gee}),
}


def _read(body):
    """Standardised columns, outcomes and clusters; and the columns' scales."""
    frame = pl.read_csv(body)
    x = frame.drop("y", "site_id").to_numpy()
    scale = x.std(axis=0)
    return ((x - x.mean(axis=0)) / scale, frame["y"].to_numpy(), frame["site_id"].to_numpy()), scale


def _job(body, fit, tolerance):
    """The validated AUC."""
    (x, y, clusters), _ = _read(body)
    scores = np.empty(len(y))
    for fitted, held in StratifiedKFold(5, shuffle=True, random_state=0).split(x, y):
        beta = fit(x[fitted], y[fitted], clusters[fitted], tolerance)
        scores[held] = expit(beta[0] + x[held] @ beta[1:])
    if fit is _firth and len(y) <= 1000:  # On a small table /train gives every term a profile interval and p-value.
        FirthLogisticRegression().fit(x, y).lrt().conf_int(method="pl")
    else:
        fit(x, y, clusters, tolerance)
    return roc_auc_score(y, scores)


def _our_fit(body, options):
    """The work from standardised columns to coefficients and their covariance."""
    options = TrainOptions(model="m", target="y", **options)
    rows = prepare(Body.open(body, LIMITS).table(training_needs(options)), options)
    problem, _ = build_problem(rows, options, LIMITS)
    estimator, blas = resolve_name(options.fit_method.estimator), ThreadpoolController()

    def fit():
        with blas.limit(limits=1):
            # A problem remembers its maximum-likelihood fit, so each run gets a fresh copy.
            return estimator.estimate(replace(problem), options.fit_method).beta

    return fit


def _compare(server, body, method, rounds):
    options, peers = METHODS[method]
    options = options | {"method": method}
    rows, scale = _read(body)
    exact = [row["estimate"] for row in train(server, body, **options)["coefficients"][1:]] * scale
    errors = [row["std_error"] for row in train(server, body, exclude="site_id")["coefficients"][1:]] * scale
    fits, jobs = {"ours": _our_fit(body, options)}, {"ours": partial(train, server, body, **options)}
    for name, fit in peers.items():
        tolerance = next(each for each in TOLERANCES if is_accurate(fit(*rows, each)[1:], exact, errors))
        fits[name], jobs[name] = partial(fit, *rows, tolerance), partial(_job, body, fit, tolerance)
    fit_times, betas = in_turns(fits, rounds)
    job_times, answers = in_turns(jobs, rounds)
    assert all(is_accurate(beta[1:], exact, errors) for beta in betas.values())
    auc = answers.pop("ours")["evaluation"]["metrics"]["auc"]["value"]
    np.testing.assert_allclose(list(answers.values()), auc, atol=0.02)
    return {"fit": fit_times, "job": job_times}


def methods():
    with oddsmith() as server, warnings.catch_warnings(action="ignore"):
        for rows in (1000, 100_000):
            body = data.csv(data.make(rows, 10).with_columns(site_id=pl.int_range(pl.len()) // 20))
            for method in METHODS:
                for part, times in _compare(server, body, method, rounds=5 if rows == 1000 else 3).items():
                    show_lead(f"`{method}`, {rows:,} × 10, the {part}", times.pop("ours"), times, 2, digits=4)
