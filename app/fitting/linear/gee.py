"""The estimator of `gee`: generalised estimating equations with exchangeable correlation, by statsmodels."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
from statsmodels.genmod.cov_struct import Exchangeable
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_estimating_equations import GEE

from app.errors import InvalidOption, NotConverged
from app.fitting.linear import mle
from app.fitting.linear.folds import refit_unpenalised
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows
from app.fitting.methods import MLE, FitMethod
from app.numerics.arrays import Floats, Ints
from app.numerics.likelihood import Likelihood
from app.numerics.newton import WarmStart

LEAST_EIGENVALUE = 0.01  # Of the working correlation. Its inverse weights the rows, and explodes near zero.
REMEDY = "Use method=mle with `cluster`, whose errors also allow for clusters."


class _GeeFit(NamedTuple):
    """The estimate, its sandwich covariance, and the correlation within a cluster."""

    beta: Floats
    covariance: Floats
    correlation: float


def _check_correlation(correlation: float, largest: int) -> None:
    """Among m rows, a common correlation must lie between -1 / (m - 1) and 1. Its moment estimate need not."""
    if 1 - correlation < LEAST_EIGENVALUE:
        cause = "the outcome hardly varies within a cluster, or cluster sizes are very uneven"
    elif 1 + (largest - 1) * correlation < LEAST_EIGENVALUE:
        cause = "clusters are matched sets with a fixed number of positives, or one is far larger than the rest"
    else:
        return
    raise NotConverged(
        f"GEE estimates the correlation within a cluster as {correlation:.4g}, but with clusters of up to {largest:,} "
        f"rows it must lie clearly between {-1 / (largest - 1):.4g} and 1. This happens when {cause}. {REMEDY}"
    )


def _fit_gee(likelihood: Likelihood, clusters: Ints, start: Floats) -> _GeeFit:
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
    return _GeeFit(np.asarray(result.params), np.asarray(result.cov_robust), correlation)


def estimate(problem: FitProblem, method: FitMethod) -> Fit:
    likelihood, clusters = problem.likelihood, problem.outcomes.clusters
    assert clusters is not None
    beta, covariance, correlation = _fit_gee(likelihood, clusters, mle.estimate(problem, MLE).beta)
    return Fit(method, beta, likelihood.information(beta), optimum=beta, covariance=covariance, correlation=correlation)


def _solve_fold(clusters: Ints, likelihood: Likelihood, start: WarmStart) -> FoldFit:
    """The fit that takes the rows as independent estimates the same coefficients, so it can stand in."""
    independent = mle.solve_fold(likelihood, start)
    if independent.fallback:
        return independent
    try:
        return FoldFit(_fit_gee(likelihood, clusters, independent.beta).beta)
    except (InvalidOption, NotConverged):
        return FoldFit(independent.beta, fallback=MLE)


def refit(problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
    assert problem.outcomes.clusters is not None
    return refit_unpenalised(problem, full, fold, partial(_solve_fold, problem.outcomes.clusters))
