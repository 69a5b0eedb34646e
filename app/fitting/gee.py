"""Generalised estimating equations with exchangeable correlation, by statsmodels."""

import warnings

import numpy as np
from statsmodels.genmod.cov_struct import Exchangeable
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_estimating_equations import GEE

from app.errors import InvalidOption, NotConverged
from app.numerics.arrays import Floats, Ints
from app.numerics.likelihood import Likelihood


def fit_gee(likelihood: Likelihood, clusters: Ints, start: Floats) -> tuple[Floats, Floats, float]:
    """The coefficients, their sandwich covariance and the correlation. Rows of weight zero are left out."""
    rows = np.flatnonzero(likelihood.frequencies)
    outcome, design, groups = (
        1.0 * (likelihood.signs[rows] > 0),
        likelihood.matrix.take(rows).to_dense().T,
        clusters[rows],
    )
    failure = NotConverged("GEE did not converge. Use method=mle with `cluster`, whose errors also allow for clusters.")
    if np.bincount(groups).max() < 2:
        raise InvalidOption("Every cluster has one row, so GEE has no correlation to estimate. Leave out `cluster`.")
    model = GEE(outcome, design, groups, family=Binomial(), cov_struct=Exchangeable(), hasconst=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = model.fit(start_params=start)
        except (ValueError, ZeroDivisionError, np.linalg.LinAlgError):
            raise failure from None
    if result is None or not result.converged or not np.isfinite(result.cov_robust).all():
        raise failure
    return np.asarray(result.params), np.asarray(result.cov_robust), float(model.cov_struct.dep_params)
