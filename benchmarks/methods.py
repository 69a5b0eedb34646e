"""Each method beside its fastest peer. /train is timed through HTTP, with its five folds and all its diagnostics.

The peer does the least that the same job needs: it reads the CSV, fits six times, and computes an AUC.
"""

import warnings

import numpy as np
import polars as pl
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from glum import GeneralizedLinearRegressor
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks import data
from benchmarks.harness import best, oddsmith, show, train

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
    return fit(x, y, clusters)[1:], scale, roc_auc_score(y, scores)


def methods():
    with oddsmith() as server, warnings.catch_warnings(action="ignore"):
        for rows in (1000, 100_000):
            body = data.csv(data.make(rows, 10).with_columns(site_id=pl.int_range(pl.len()) // 20))
            for method, (options, peers) in METHODS.items():
                repeats = 5 if rows == 1000 else 1 if method == "gee" else 2
                ours, version = best(lambda o=options | {"method": method}, b=body: train(server, b, **o), repeats)
                times = {}
                for name, fit in peers.items():
                    times[name], (slopes, scale, auc) = best(lambda b=body, fit=fit: _job(b, fit), repeats)
                    found = [row["estimate"] for row in version["coefficients"][1:]] * scale
                    np.testing.assert_allclose(found, slopes, atol=2e-4)
                    assert abs(auc - version["evaluation"]["metrics"]["auc"]["value"]) < 0.02
                name = min(times, key=times.get)
                figures = f"{ours * 1000:,.0f} ms", f"{times[name] * 1000:,.0f} ({name})", times[name] / ours
                show(f"`method={method}`, {rows:,} × 10", *figures, "2×", times[name] >= 2 * ours)
