"""Seeded tables of several outcomes, whose truth is known."""

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr, softmax

from app.fitting.data import prepare, training_needs
from app.fitting.fitted_model import fit_outcomes
from app.fitting.options import TrainOptions
from app.tables.body import Body
from tests.direct import LIMITS, train

METHODS = ["ordinal", "multinomial"]
SLOPES = {"a": 0.8, "b": -0.4, "d": 0.5}
CUTPOINTS = [-1.0, 0.3, 1.4]
EQUATIONS = np.array([[0, 0, 0, 0], [0.3, 0.8, -0.4, 0], [-0.4, -0.5, 0.3, 0.6]])  # The intercept, then as `SLOPES`.


def sample(method, rows=600, rng=None, *, clustered=False, cutpoints=CUTPOINTS):
    """`y` runs from 0. If `clustered`, a Gaussian copula ties each site's rows and keeps their probabilities."""
    rng, site = rng or np.random.default_rng(0), np.arange(rows) // 6

    def noise():
        own = rng.normal(size=rows)
        return (own + rng.normal(size=rows)[site]) / np.sqrt(2) if clustered else own

    table = pd.DataFrame({"a": noise().round(3), "b": noise().round(3), "d": 1 * (noise() > 0)})
    columns, chance = table.to_numpy(), ndtr(noise())
    if method == "ordinal":
        y = np.digitize(columns @ list(SLOPES.values()) + logit(chance), cutpoints)
    else:
        probabilities = softmax(EQUATIONS[:, 0] + columns @ EQUATIONS[:, 1:].T, axis=1)
        y = (chance[:, None] > probabilities.cumsum(axis=1)).sum(axis=1)
    return table.assign(y=y, site=site)


def fitted(table, method, features="a,b,d", validation="none", **options):
    options |= {} if "formula" in options else {"target": "y", "features": features}
    return train(table, method=method, **options, **({"validation": validation} if validation else {}))


def fit_alone(table, method, **options):
    """The `FittedOutcomes`, without the evaluation that a simulation has no use for."""
    options = TrainOptions(model="m", method=method, target="y", features=list(SLOPES), validation="none", **options)
    data = prepare(Body.open(table.to_csv(index=False).encode(), LIMITS).table(training_needs(options)), options)
    return fit_outcomes(data, options, LIMITS)


def column(model, field="estimate"):
    """Of the cutpoints, if it has any, and then the coefficients."""
    return np.array([row[field] for row in model.get("cutpoints", []) + model["coefficients"]])
