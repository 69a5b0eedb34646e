"""The estimator of ridge, lasso and elastic net, on scikit-learn's scale: C * loss + (1 - r) * |b|² / 2 + r * |b|₁."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption
from app.evaluation.outcomes import Outcomes
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows, converged
from app.fitting.methods import FitMethod
from app.fitting.splits import deal, rarer_units
from app.numerics.arrays import Bools, Floats
from app.numerics.lasso import fit_lasso
from app.numerics.likelihood import Likelihood, fit
from app.numerics.newton import TOLERANCE, Optimum, WarmStart

INNER_FOLDS = 5
C_STEP = 10 ** (1 / 3)  # The ratio of one C that is tried to the next.
LEAST_STEPS = 5
MOST_STEPS = 24
STEPS_WITHOUT_GAIN = 2  # After so many in a row, the search ends.
SEARCH_TOLERANCE = 1e-3
NEGLIGIBLE_GAIN = 0.05  # Of the held-out log-likelihood.
FAINTEST_L1_RATIO = 0.05
SMALLEST_GRADIENT = 1e-6


@dataclass(frozen=True)
class Penalty:
    """The elastic net's penalty, all but its strength."""

    l1_ratio: float
    scales: Floats  # What each coefficient is multiplied by before it is penalised; 0 for the intercept.

    @classmethod
    def of(cls, problem: FitProblem, method: FitMethod) -> "Penalty":
        design, options = problem.design, problem.options
        scales = (design.deviation if options.standardize else 1.0) / design.scale
        scales[0] = 0
        return cls(options.l1_ratio if method.l1_ratio is None else method.l1_ratio, scales)

    def fit(self, likelihood: Likelihood, c: float, near: WarmStart | None, tolerance: float = TOLERANCE) -> Optimum:
        smooth = replace(likelihood, ridge=self.scales**2 * (1 - self.l1_ratio) / c)
        start, solve = near or (None, None)
        if not self.l1_ratio:
            return fit(smooth, start, solve, final_curvature=False, tolerance=tolerance)
        return fit_lasso(smooth, self.scales * self.l1_ratio / c, start, tolerance)

    def strongest_c(self, likelihood: Likelihood) -> float:
        """A C at which the model is still all but empty. Like glmnet, this treats ridge as a faint elastic net."""
        steepest = np.abs(
            likelihood(likelihood.null_start(), with_curvature=False).gradient[1:] / self.scales[1:]
        ).max()
        return max(self.l1_ratio, FAINTEST_L1_RATIO) / max(float(steepest), SMALLEST_GRADIENT)


def can_choose_c(outcomes: Outcomes) -> bool:
    """Whether the rarer outcome can be dealt into two folds."""
    return rarer_units(outcomes.outcome, outcomes.counts, outcomes.inseparable) >= 2


class _Trial(NamedTuple):
    """One C, tried on the inner folds."""

    held_out_log_likelihood: float
    fits: list[WarmStart]


class InnerCrossValidation:
    """The search for the C with the best held-out log-likelihood, over inner folds of the given rows."""

    def __init__(self, penalty: Penalty, problem: FitProblem, rows: Bools) -> None:
        chosen = np.flatnonzero(rows)
        outcomes = problem.outcomes.take(chosen)
        count = min(INNER_FOLDS, rarer_units(outcomes.outcome, outcomes.counts, outcomes.inseparable))
        shares = np.full(count, 1 / count)
        dealt = deal(outcomes.outcome, outcomes.counts, outcomes.inseparable, shares, problem.options.seed)
        assert dealt.folds is not None
        mass = replace(outcomes.take(dealt.rows), counts=dealt.counts).mass
        self.penalty = penalty
        self.likelihood = replace(problem.likelihood.take(chosen[dealt.rows]), weights=mass)
        self.held_out = [self.likelihood.take(dealt.folds == fold) for fold in range(count)]
        self.training = [self.likelihood.weighted(dealt.folds != fold) for fold in range(count)]

    def _try(self, c: float, starts: Sequence[WarmStart | None]) -> _Trial:
        fits = [
            self.penalty.fit(rows, c, start, SEARCH_TOLERANCE)
            for rows, start in zip(self.training, starts, strict=True)
        ]
        value = sum(rows.by_row(found.beta).log_likelihood for rows, found in zip(self.held_out, fits, strict=True))
        return _Trial(value, [WarmStart(found.beta, found.solve) for found in fits])

    def from_strongest(self) -> float:
        """The best C on the way from a strong penalty to a weak one, which ends when steps bring no gain."""
        c, values = self.penalty.strongest_c(self.likelihood), {}
        starts: Sequence[WarmStart | None] = [None] * len(self.training)
        for _ in range(MOST_STEPS):
            values[c], starts = self._try(c, starts)
            history = list(values.values())
            earlier, latest = history[:-STEPS_WITHOUT_GAIN], history[-STEPS_WITHOUT_GAIN:]
            if len(history) >= LEAST_STEPS and max(latest) < max(earlier) + NEGLIGIBLE_GAIN:
                break
            c *= C_STEP
        return max(values, key=values.__getitem__)

    def around(self, c: float, beta: Floats) -> float:
        """The best C from one that is likely to be near it, and its fit, in whichever direction brings a gain."""
        best = self._try(c, [WarmStart(beta)] * len(self.training))
        for factor in (1 / C_STEP, C_STEP):
            origin = c
            for _ in range(MOST_STEPS):
                trial = self._try(c * factor, best.fits)
                if trial.held_out_log_likelihood < best.held_out_log_likelihood + NEGLIGIBLE_GAIN:
                    break
                c, best = c * factor, trial
            if c != origin:
                break
        return c


def _choose_c(problem: FitProblem, penalty: Penalty, rows: Bools, full: Fit | None) -> float:
    """As given, or else as these rows alone choose it. A fold starts its search from the `full` fit."""
    if problem.options.C is not None:
        return problem.options.C
    if can_choose_c(problem.outcomes.take(np.flatnonzero(rows))):
        search = InnerCrossValidation(penalty, problem, rows)
        return search.around(full.c, full.beta) if full and full.c else search.from_strongest()
    if problem.options.is_auto:
        return 1 / problem.design.slopes  # As a prior, this gives the rows' log-odds a variance of about 1.
    raise InvalidOption("Too few rows have the rarer outcome to choose `C` by cross-validation. Give `C`.")


def estimate(problem: FitProblem, method: FitMethod) -> Fit:
    likelihood, penalty = problem.likelihood, Penalty.of(problem, method)
    c = _choose_c(problem, penalty, np.ones(len(problem.outcomes), np.bool_), None)
    beta = converged(penalty.fit(likelihood, c, None))
    return Fit(method, beta, likelihood.information(beta), optimum=beta, c=c, l1_ratio=penalty.l1_ratio)


def refit(problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
    penalty = Penalty.of(problem, full.method)
    c = _choose_c(problem, penalty, fold.training, full)
    return FoldFit(converged(penalty.fit(problem.likelihood.weighted(fold.training), c, WarmStart(full.beta))))
