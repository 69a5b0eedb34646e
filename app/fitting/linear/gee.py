"""The estimator of `gee`: generalised estimating equations with exchangeable correlation."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.errors import InvalidOption, NotConverged
from app.findings import plural
from app.fitting.linear import mle
from app.fitting.linear.folds import refit_unpenalised
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows
from app.fitting.methods import MLE, FitMethod
from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.exchangeable import ExchangeableFit, correlation_bounds, count_pairs, fit_exchangeable
from app.numerics.likelihood import Likelihood
from app.numerics.newton import WarmStart

REMEDY = "Use method=mle with `cluster`, whose errors also allow for clusters."


def _check_pairs(pairs: float, coefficients: int) -> None:
    if not pairs:
        raise InvalidOption("Every cluster has one row, so GEE has no correlation to estimate. Leave out `cluster`.")
    if pairs <= coefficients:
        raise InvalidOption(
            f"The clusters hold only {plural(pairs, 'pair')} of rows, and GEE needs more pairs than its "
            f"{coefficients:,} coefficients to estimate their correlation. {REMEDY}"
        )


def _check_correlation(correlation: float, largest: int) -> None:
    """A moment estimate need not be a possible correlation."""
    lowest, highest = correlation_bounds(largest)
    if correlation > highest:
        cause = "the outcome hardly varies within a cluster, or cluster sizes are very uneven"
    elif correlation < lowest:
        cause = "clusters are matched sets with a fixed number of positives, or one is far larger than the rest"
    else:
        return
    raise NotConverged(
        f"GEE estimates the correlation within a cluster as {correlation:.4g}, but with clusters of up to {largest:,} "
        f"rows it must lie clearly between {-1 / (largest - 1):.4g} and 1. This happens when {cause}. {REMEDY}"
    )


def _fit_gee(likelihood: Likelihood, clusters: Ints, start: Floats) -> ExchangeableFit:
    """The weights, if there are any, only mark the rows of a fold."""
    if likelihood.weights is not None:
        rows = np.flatnonzero(likelihood.weights)
        likelihood, clusters = replace(likelihood, weights=None).take(rows), clusters[rows]
    sizes = sum_by(clusters, None)
    _check_pairs(count_pairs(sizes), len(start))
    found = fit_exchangeable(likelihood, clusters, start)
    _check_correlation(found.correlation, int(sizes.max()))
    if found.covariance is None:
        raise NotConverged(f"GEE did not converge. {REMEDY}")
    return found


def estimate(problem: FitProblem, method: FitMethod) -> Fit:
    likelihood, clusters = problem.likelihood, problem.outcomes.clusters
    assert clusters is not None
    start = mle.estimate(problem, MLE).beta
    beta, correlation, covariance = _fit_gee(likelihood, clusters, start)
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
