"""The estimator of `mle`: maximum likelihood, with sandwich errors for weights and clusters."""

from dataclasses import replace

import numpy as np

from app.errors import InvalidOption, Separated
from app.fitting.linear import firth
from app.fitting.linear.findings import describe_separation
from app.fitting.linear.folds import FOLD_TOLERANCE, refit_unpenalised
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows, converged, inverse_information
from app.fitting.methods import FLIC, FitMethod
from app.numerics.arrays import Floats, Ints
from app.numerics.likelihood import Likelihood
from app.numerics.newton import WarmStart
from app.numerics.separation import Separation, fit_unless_separated


def count_clusters(clusters: Ints) -> int:
    count = int(np.count_nonzero(np.bincount(clusters)))
    if count < 2:
        raise InvalidOption("`cluster` has one value; errors by cluster need at least two, and many more to be sound.")
    return count


def _covariance(problem: FitProblem, beta: Floats, information: Floats) -> Floats:
    """The inverse information; or a sandwich, by cluster with the factor G / (G - 1), or HC0 for weights."""
    outcomes, matrix, bread = problem.outcomes, problem.likelihood.matrix, inverse_information(information)
    if outcomes.are_independent_and_unweighted:
        return bread
    residuals = problem.likelihood.by_row(beta).residuals
    if outcomes.clusters is None:
        return bread @ matrix.gram(residuals**2 / (1.0 if outcomes.counts is None else outcomes.counts)) @ bread
    count = count_clusters(outcomes.clusters)
    return bread @ matrix.clustered_gram(residuals, outcomes.clusters) @ bread * count / (count - 1)


def estimate_without_errors(problem: FitProblem, method: FitMethod) -> Fit:
    """Or the refusal that names what separates the outcome."""
    found = problem.maximum_likelihood
    if isinstance(found, Separation):
        if problem.outcomes.are_independent_and_unweighted:
            remedy = "Use method=flic"
        else:
            remedy = "Firth's fit takes no weights or clusters, so use method=ridge"
        raise Separated(f"{describe_separation(problem, found).sentence} {remedy}, or pool or remove what is named.")
    beta, information = converged(found), found.point.curvature
    assert information is not None
    return Fit(method, beta, information, optimum=beta)


def estimate(problem: FitProblem, method: FitMethod) -> Fit:
    fit = estimate_without_errors(problem, method)
    return replace(fit, covariance=_covariance(problem, fit.beta, fit.information))


def solve_fold(likelihood: Likelihood, start: WarmStart) -> FoldFit:
    """By maximum likelihood, or by FLIC if the fold's training rows are separated."""
    found = fit_unless_separated(
        likelihood, start.beta, start.solve, final_curvature=False, tolerance=FOLD_TOLERANCE, find_directions=False
    )
    if isinstance(found, Separation):
        return FoldFit(firth.solve_fold(FLIC, likelihood, start).beta, fallback=FLIC)
    return FoldFit(converged(found))


def refit(problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
    return refit_unpenalised(problem, full, fold, solve_fold, is_maximum_likelihood=True)
