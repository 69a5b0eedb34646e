"""The estimator of `firth` and `flic`, which stay finite under separation. `flic` then refits the intercept."""

from functools import partial

from app.fitting.linear.folds import FOLD_TOLERANCE, refit_unpenalised
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows, converged, inverse_information
from app.fitting.methods import FitMethod
from app.numerics.firth import fit_firth, refit_intercept
from app.numerics.likelihood import Likelihood
from app.numerics.newton import WarmStart
from app.numerics.separation import Separation

LARGE_TABLE = 50_000  # Rows.
SMALL_TABLE_TOLERANCE = FOLD_TOLERANCE / 10
LARGE_TABLE_TOLERANCE = 1e-3  # Steps are costly there, and the error left is a small part of this.


def estimate(problem: FitProblem, method: FitMethod) -> Fit:
    likelihood, found = problem.likelihood, problem.maximum_likelihood
    if isinstance(found, Separation):
        separation, start = found, found.start
    else:
        separation, start = None, found.beta
    optimum = converged(fit_firth(likelihood, start))
    information = likelihood.information(optimum)
    beta = refit_intercept(likelihood, optimum) if method.refits_intercept else optimum
    return Fit(method, beta, information, optimum, inverse_information(information), separation)


def solve_fold(method: FitMethod, likelihood: Likelihood, start: WarmStart) -> FoldFit:
    tolerance = LARGE_TABLE_TOLERANCE if likelihood.matrix.height > LARGE_TABLE else SMALL_TABLE_TOLERANCE
    optimum = converged(fit_firth(likelihood, start.beta, tolerance))
    return FoldFit(refit_intercept(likelihood, optimum) if method.refits_intercept else optimum)


def refit(problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
    return refit_unpenalised(problem, full, fold, partial(solve_fold, full.method))
