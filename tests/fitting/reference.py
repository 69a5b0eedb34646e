"""Generated tables, and fits made without any of the service's code."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.optimize import brentq, linprog, minimize
from scipy.special import expit
from scipy.stats import chi2
from sklearn.linear_model import LogisticRegression

from app.evaluation.scores import VersionScores

RATIOS = {"ridge": 0.0, "lasso": 1.0, "elastic_net": 0.5}


def draw(rng, log_odds):
    return (rng.random(len(log_odds)) < expit(np.asarray(log_odds))).astype(int)


def people(rows, seed=0, levels=4, intercept=-0.5):
    """Numbers a and b, a 0/1 column d, levels g, and an outcome y that depends on them all."""
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % levels)
    table = pd.DataFrame({"a": rng.normal(size=rows), "b": rng.gamma(3, 2, rows), "d": rng.integers(0, 2, rows)})
    table["g"] = [f"g{code:02}" for code in codes]
    effect = rng.normal(0, 0.4, levels)[codes]
    table["y"] = draw(rng, intercept + 0.9 * table.a + 0.1 * (table.b - 6) + 0.5 * table.d + effect)
    return table


def wide(rows, columns, seed=0, slopes=(1.5, -1)):
    """Normal columns x0, x1 and so on, of which the first have these slopes and the rest are noise."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=draw(rng, x[:, : len(slopes)] @ slopes))


def design(table, terms):
    """The columns that these names of coefficients stand for."""

    def factor(name):
        if name == "Intercept":
            return np.ones(len(table))
        if name.startswith("poly("):
            return table[name[5 : name.index(",")]].to_numpy(float) ** int(name[-2])
        if name.endswith("]"):
            column, level = name[:-1].split("[")
            return (table[column] == level).to_numpy(float)
        if name.endswith(")"):
            function, column = name[:-1].split("(")
            return getattr(np, function)(table[column].to_numpy(float))
        return table[name].to_numpy(float)

    return np.column_stack([np.prod([factor(name) for name in term.split(":")], axis=0) for term in terms])


def natural_spline(x, knots):
    """Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, equations 5.4 and 5.5."""
    d = [(np.maximum(x - k, 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (knots[-1] - k) for k in knots[:-1]]
    return np.column_stack([np.ones(len(x)), x, *(one - d[-1] for one in d[:-1])])


def glm(x, y, **options):
    return sm.GLM(np.asarray(y), x, sm.families.Binomial(), **options).fit(tol=1e-11)


def gee(x, y, clusters):
    exchangeable = sm.cov_struct.Exchangeable()
    return sm.GEE(np.asarray(y), x, clusters, family=sm.families.Binomial(), cov_struct=exchangeable).fit(ctol=1e-9)


def scikit(x, y, method, c, scale, weights=None):
    solver = "newton-cholesky" if method == "ridge" else "saga"
    fit = LogisticRegression(C=c, l1_ratio=RATIOS[method], solver=solver, tol=1e-9, max_iter=10**5, random_state=0)
    fit.fit((x - x.mean(axis=0)) / scale, y, sample_weight=weights)
    slopes = fit.coef_[0] / scale
    return np.r_[fit.intercept_[0] - slopes @ x.mean(axis=0), slopes]


def values(model, field="estimate"):
    return np.array(list(model.column(field).values()), float)


def validated(model):
    """The validation scores that a version keeps, in rising order."""
    return VersionScores.unpack(model.new.scores).validated.score


def separated_rows(x, y):
    """By one linear program: give as many rows as possible a margin of 1, and none a margin below 0."""
    rows, width = x.shape
    signed = x / np.abs(x).max(axis=0) * (2 * np.asarray(y) - 1)[:, None]
    cost, bounds = np.r_[np.zeros(width), -np.ones(rows)], [(None, None)] * width + [(0, 1)] * rows
    return linprog(cost, np.c_[-signed, np.eye(rows)], np.zeros(rows), bounds=bounds).x[width:] > 0.5


class Firth:
    """The penalised likelihood written out, and handed to a general optimiser."""

    def __init__(self, x, y):
        self.x, self.y = x, np.asarray(y)
        self.beta, self.least = self._minimise(np.zeros(x.shape[1]), np.ones(x.shape[1], bool))

    def information(self, beta):
        log_odds = self.x @ beta
        return self.x.T * (expit(log_odds) * expit(-log_odds)) @ self.x

    def loss(self, beta):
        log_odds, information = self.x @ beta, self.information(beta)
        p = expit(log_odds)
        leverage = (self.x @ np.linalg.pinv(information, hermitian=True) * self.x).sum(axis=1) * p * (1 - p)
        value = (self.y * log_odds - np.logaddexp(0, log_odds)).sum() + np.linalg.slogdet(information)[1] / 2
        return -value, -self.x.T @ (self.y - p + leverage * (0.5 - p))

    def _minimise(self, start, free):
        axes = np.eye(len(start))[:, free] @ np.linalg.cholesky(np.linalg.inv(self.information(start)[free][:, free]))

        def loss(step):
            value, gradient = self.loss(start + axes @ step)
            return value, gradient @ axes

        found = minimize(loss, np.zeros(free.sum()), jac=True, method="BFGS", options={"gtol": 1e-7})
        return start + axes @ found.x, found.fun

    def deviance(self, at, value):
        start = self.beta.copy()
        start[at] = value
        return 2 * (self._minimise(start, np.arange(len(start)) != at)[1] - self.least)

    def p_value(self, at):
        return chi2.sf(self.deviance(at, 0.0), 1)

    def flic(self):
        shift = brentq(lambda s: expit(self.x @ self.beta + s).sum() - self.y.sum(), -20, 20, xtol=1e-12)
        return self.beta + shift * np.eye(len(self.beta))[0]
