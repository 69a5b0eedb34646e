"""Generalised estimating equations with exchangeable correlation, by statsmodels."""

import warnings
from typing import NamedTuple

import numpy as np
from statsmodels.genmod.cov_struct import Exchangeable
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_estimating_equations import GEE

from app.errors import InvalidOption, NotConverged
from app.numerics.arrays import Floats, Ints
from app.numerics.likelihood import Likelihood

EDGE = 0.01  # The least eigenvalue of the working correlation. Its inverse weights the rows, and explodes near zero.
REMEDY = "Use method=mle with `cluster`, whose errors also allow for clusters."


class GeeFit(NamedTuple):
    beta: Floats
    covariance: Floats  # The sandwich.
    correlation: float


def _check_correlation(correlation: float, largest: int) -> None:
    """Among m rows, a common correlation must lie between -1 / (m - 1) and 1. Its moment estimate need not."""
    if 1 - correlation < EDGE:
        cause = "the outcome hardly varies within a cluster, or cluster sizes are very uneven"
    elif 1 + (largest - 1) * correlation < EDGE:
        cause = "clusters are matched sets with a fixed number of positives, or one is far larger than the rest"
    else:
        return
    raise NotConverged(
        f"GEE estimates the correlation within a cluster as {correlation:.4g}, but with clusters of up to {largest:,} "
        f"rows it must lie clearly between {-1 / (largest - 1):.4g} and 1. This happens when {cause}. {REMEDY}"
    )


def fit_gee(likelihood: Likelihood, clusters: Ints, start: Floats) -> GeeFit:
    """Rows of weight zero are left out."""
    rows = np.flatnonzero(likelihood.frequencies)
    outcome, design = 1.0 * (likelihood.signs[rows] > 0), likelihood.matrix.take(rows).to_dense().T
    largest = int(np.bincount(clusters[rows]).max())
    if largest < 2:
        raise InvalidOption("Every cluster has one row, so GEE has no correlation to estimate. Leave out `cluster`.")
    model = GEE(outcome, design, clusters[rows], family=Binomial(), cov_struct=Exchangeable(), hasconst=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            result = model.fit(start_params=start)
        except (ValueError, ZeroDivisionError, np.linalg.LinAlgError):
            result = None
    correlation = float(model.cov_struct.dep_params)
    _check_correlation(correlation, largest)
    if result is None or not result.converged or not np.isfinite(result.cov_robust).all():
        raise NotConverged(f"GEE did not converge. {REMEDY}")
    return GeeFit(np.asarray(result.params), np.asarray(result.cov_robust), correlation)
