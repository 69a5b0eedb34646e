"""Cross-validation of a mixed model. A fold holds out whole clusters, so it scores them as new ones."""

import numpy as np

from app.errors import InvalidOption, NotConverged
from app.fitting.fitted_model import OutOfFold
from app.fitting.linear import mle
from app.fitting.linear.folds import fallback_findings, refit_unpenalised
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows
from app.fitting.methods import MLE
from app.fitting.mixed.estimate import fit_clusters
from app.model.random_intercept import Averaging
from app.numerics.arrays import logistic
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import solver
from app.numerics.newton import WarmStart
from app.numerics.random_intercept import RandomInterceptFit


class _FoldSolver:
    """Fits one fold, and keeps its deviation.

    A fit that ignores the clusters also estimates the probability averaged over them, so it can stand in.
    """

    def __init__(self, problem: FitProblem, column: str, full: RandomInterceptFit) -> None:
        self.problem, self.column, self.full = problem, column, full
        self.deviation = 0.0

    def _start(self, likelihood: Likelihood) -> WarmStart | None:
        """The full fit, unless that is at zero or has columns which the fold does not determine."""
        if self.full.information is None or likelihood.matrix.width != len(self.full.beta):
            return None
        share = likelihood.frequencies.sum() / self.problem.outcomes.n
        return WarmStart(self.full.parameters, solver(share * self.full.information))

    def __call__(self, likelihood: Likelihood, start: WarmStart) -> FoldFit:
        independent, clusters = mle.solve_fold(likelihood, start), self.problem.outcomes.clusters
        assert clusters is not None
        if independent.fallback:
            return independent
        try:
            fit = fit_clusters(
                likelihood, clusters, self.column, independent.beta, self._start(likelihood), verify=False
            )
        except (InvalidOption, NotConverged):
            return FoldFit(independent.beta, fallback=MLE)
        self.deviation = fit.deviation
        return FoldFit(fit.beta)


def out_of_fold(problem: FitProblem, column: str, independent: Fit, full: RandomInterceptFit) -> OutOfFold:
    """Each row's averaged probability from the fit that left out its fold."""
    folds = problem.outcomes.folds
    assert folds is not None
    scores, fallbacks = np.empty(len(folds)), []
    for fold in np.flatnonzero(np.bincount(folds)):
        rows, solve_fold = np.flatnonzero(folds == fold), _FoldSolver(problem, column, full)
        sides = FoldRows(folds != fold, problem.likelihood.take(rows))
        beta, fallback = refit_unpenalised(problem, independent, sides, solve_fold, is_maximum_likelihood=True)
        log_odds = sides.held_out.matrix.times_keeping_ties(beta)
        scores[rows] = logistic(Averaging(solve_fold.deviation).log_odds(log_odds))
        fallbacks.append(fallback)
    why_mle = "the remaining clusters gave no estimate of their variance"
    return OutOfFold(scores, fallback_findings(problem.data, fallbacks, why_mle))
