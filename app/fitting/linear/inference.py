"""From a fit to the artifact and its statistics."""

import math

import numpy as np
from scipy.special import chdtrc

from app.fitting.fitted_model import artifact_of, likelihood_statistics
from app.fitting.linear.problem import Fit, FitProblem
from app.fitting.schemas import Collinearity, FitStatistics
from app.model.artifact import Artifact, Coefficient, Term
from app.numerics.arrays import Floats, finite
from app.numerics.intervals import critical_value
from app.numerics.linear_algebra import invert
from app.numerics.profile import Budget, ProfileInterval, profile_intervals

ALL_PROFILED_SIZE = 300_000  # Rows times columns squared, up to which every term gets a profile interval.
AUTO_PROFILE_WORK = 10**8  # For a larger problem: under a second.
ASKED_PROFILE_WORK = 10**9  # If the caller asked for Firth's fit.
MOST_ROWS = 0.5  # A share.


def _profile_intervals(problem: FitProblem, fit: Fit) -> dict[int, ProfileInterval]:
    """By row of the coefficient table: all on a small problem, or else the separating, as far as the budget goes."""
    if not fit.method.has_profile_intervals or fit.covariance is None:
        return {}
    design, separation, options = problem.design, fit.separation, problem.options
    height, width = design.matrix.height, design.matrix.width
    work: float = AUTO_PROFILE_WORK if options.is_auto else ASKED_PROFILE_WORK
    if height * width**2 <= ALL_PROFILED_SIZE:
        rows, work = list(range(1 if fit.method.refits_intercept else 0, width)), math.inf
    elif separation is None:
        return {}
    else:
        rows = np.flatnonzero(design.touched_by(separation.directions)).tolist()
        if separation.share < MOST_ROWS:
            rows += np.flatnonzero(design.touched_by(separation.undetermined)).tolist()
        rows = list(dict.fromkeys(rows))
    z = critical_value(options.confidence)
    found = profile_intervals(
        problem.likelihood, fit.optimum, fit.covariance, design.to_original[rows], z, Budget(work)
    )
    return dict(zip(rows, found, strict=False))


def lower_triangle(covariance: Floats, mapping: Floats) -> list[list[float]]:
    """The covariance of `mapping @ beta`, as an artifact holds it."""
    mapped = mapping @ covariance @ mapping.T
    np.fill_diagonal(mapped, np.maximum(mapped.diagonal(), 0))
    return [row[: at + 1].tolist() for at, row in enumerate(mapped)]


def fitted_terms(problem: FitProblem, slopes: list[Coefficient]) -> list[Term]:
    """The terms that kept a column. `slopes` are in the design's order, without the intercept."""
    design, terms = problem.design, [term.model_copy(update={"coefficients": []}) for term in problem.data.terms]
    for column, slope in zip(design.order[1:], slopes, strict=True):
        terms[design.term[column]].coefficients.append(slope)
    return [term for term in terms if term.coefficients]


def build_artifact(problem: FitProblem, fit: Fit) -> Artifact:
    """The fit in original units, as data. Its threshold is set later."""
    design = problem.design
    coefficients = [
        Coefficient(position=design.position[column], estimate=estimate, mean=design.mean[column])
        for column, estimate in zip(design.order, design.to_original @ fit.beta + 0.0, strict=True)
    ]
    for row, interval in _profile_intervals(problem, fit).items():
        coefficients[row].profile = finite(interval.low), finite(interval.high), finite(interval.p_value)
    covariance = None if fit.covariance is None else lower_triangle(fit.covariance, design.to_centred)
    terms = fitted_terms(problem, coefficients[1:])
    return artifact_of(problem.data, problem.options, fit.method.name, coefficients[0], terms, covariance)


def add_likelihood_tests(statistics: FitStatistics, rows: int, parameters: int, intercepts: int = 1) -> None:
    """AIC, BIC, and the test against the intercepts alone."""
    gain = max(statistics.null_deviance - statistics.deviance, 0)
    statistics.aic = statistics.deviance + 2 * parameters
    statistics.bic = statistics.deviance + math.log(rows) * parameters
    statistics.llr_p_value = float(chdtrc(parameters - intercepts, gain))


def fit_statistics(problem: FitProblem, fit: Fit, log_odds: Floats) -> FitStatistics:
    """The likelihood of the fitted rows, and what follows from it."""
    outcomes = problem.outcomes
    statistics = likelihood_statistics(outcomes, log_odds)
    statistics.C, statistics.l1_ratio, statistics.correlation = fit.c, fit.l1_ratio, fit.correlation
    if fit.method.has_likelihood_tests and outcomes.are_independent_and_unweighted:
        add_likelihood_tests(statistics, outcomes.n, len(fit.beta))
    return statistics


def variance_inflation(problem: FitProblem, information: Floats) -> list[Collinearity]:
    """det(V_jj) * det(inverse(V)_jj) for each term j, where V is the covariance of the slopes' estimates."""
    design = problem.design
    owners = design.term[design.order][1:]
    present = list(dict.fromkeys(owners.tolist()))
    inverse = invert(information)
    if inverse is None:
        return [Collinearity(term=problem.data.terms[at].name, vif=None) for at in present]
    covariance = (design.to_centred @ inverse.matrix @ design.to_centred.T)[1:, 1:]
    precision = design.centred_sums(design.centred_sums(information).T)
    # With the intercept left free, the slopes' precision is a Schur complement.
    precision = precision[1:, 1:] - np.outer(precision[0, 1:], precision[0, 1:]) / precision[0, 0]
    found = []
    for at in present:
        own = slice(*np.searchsorted(owners, [at, at + 1]))
        size = sum(np.linalg.slogdet(matrix[own, own]).logabsdet for matrix in (covariance, precision))
        with np.errstate(over="ignore"):  # A term of hundreds of levels can have a VIF beyond any float.
            found.append(Collinearity(term=problem.data.terms[at].name, vif=finite(np.exp(max(size, 0)))))
    return found
