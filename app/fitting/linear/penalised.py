"""The estimator of ridge, lasso and elastic net, on scikit-learn's scale: C * loss + (1 - r) * |b|² / 2 + r * |b|₁."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from app.errors import InvalidOption
from app.evaluation.outcomes import Outcomes
from app.fitting.linear.folds import FOLD_TOLERANCE
from app.fitting.linear.problem import Fit, FitProblem, FoldFit, FoldRows, converged
from app.fitting.methods import FitMethod
from app.fitting.splits import deal, rarer_units
from app.numerics.arrays import Bools, Floats
from app.numerics.lasso import fit_lasso
from app.numerics.likelihood import Likelihood, fit
from app.numerics.newton import TOLERANCE, Optimum, WarmStart
from app.numerics.wide_ridge import WideRidge

T = TypeVar("T")
INNER_FOLDS = 5
C_STEP = 10 ** (1 / 3)  # The ratio of one C that is tried to the next.
LEAST_STEPS = 5
MOST_STEPS = 24
STEPS_WITHOUT_GAIN = 2  # After so many in a row, the search ends.
SEARCH_TOLERANCE = 1e-3
WIDE_TOLERANCE = 1e-8  # On shared curvature, the error left is about as large as the last step.
NEGLIGIBLE_GAIN = 0.05  # Of the held-out log-likelihood.
WIDE_NEGLIGIBLE_GAIN = 0.001  # Of the empty model's, where each step is costly.
# The look beyond the first peak.
SCOUT_STRIDE = C_STEP**3
CLEAR_GAIN = 2.0
HOPELESS_LOSS = 0.1  # Of the peak's held-out log-likelihood.
FAINTEST_L1_RATIO = 0.05
SMALLEST_GRADIENT = 1e-6


@dataclass(frozen=True)
class Penalty:
    """The elastic net's penalty, all but its strength."""

    l1_ratio: float
    scales: Floats
    wide: WideRidge | None

    @classmethod
    def of(cls, problem: FitProblem, method: FitMethod) -> "Penalty":
        l1_ratio = problem.options.l1_ratio if method.l1_ratio is None else method.l1_ratio
        return cls(l1_ratio, problem.penalty_scales, None if l1_ratio else problem.wide_ridge)

    def fit(self, likelihood: Likelihood, c: float, near: WarmStart | None, tolerance: float = TOLERANCE) -> Optimum:
        smooth = replace(likelihood, ridge=self.scales**2 * (1 - self.l1_ratio) / c)
        start, solve = near or (None, None)
        if not self.l1_ratio:
            return fit(smooth, start, solve, final_curvature=False, tolerance=tolerance)
        return fit_lasso(smooth, self.scales * self.l1_ratio / c, start, tolerance)

    def coefficients(self, likelihood: Likelihood, c: float, start: Floats | None, wide_tolerance: float) -> Floats:
        """The final fit of some weighting of all the problem's rows."""
        if self.wide:
            starts = np.array([likelihood.null_start() if start is None else start])
            if (betas := self.wide.climb(likelihood.frequencies[None], c, starts, wide_tolerance)) is not None:
                return np.asarray(betas[0])
        return converged(self.fit(likelihood, c, None if start is None else WarmStart(start)))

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

    by_fold: list[float]  # The held-out log-likelihood.
    fits: list[WarmStart]

    @property
    def total(self) -> float:
        return sum(self.by_fold)


class _Sides(NamedTuple, Generic[T]):
    """The rows that a fold fits, and those that judge the fit."""

    training: T
    held_out: T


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
        self.penalty, self.problem, self.count = penalty, problem, count
        self.rows, self.folds, self.mass = chosen[dealt.rows], dealt.folds, mass
        self.negligible_gain = NEGLIGIBLE_GAIN
        if penalty.wide:
            empty = problem.likelihood.by_row(problem.likelihood.null_start()).log_likelihood
            self.negligible_gain = max(NEGLIGIBLE_GAIN, WIDE_NEGLIGIBLE_GAIN * abs(empty))

    @cached_property
    def _sides(self) -> list[_Sides[Likelihood]]:
        likelihood = replace(self.problem.likelihood.take(self.rows), weights=self.mass)
        held_out = (self.folds == fold for fold in range(self.count))
        return [_Sides(likelihood.weighted(~held), likelihood.take(held)) for held in held_out]

    @cached_property
    def _weights(self) -> _Sides[Floats]:
        """The same folds as weights of all the problem's rows, which needs no copy of a wide matrix."""
        held_out = np.zeros((self.count, len(self.problem.outcomes)))
        np.add.at(held_out, (self.folds, self.rows), 1.0 if self.mass is None else self.mass)
        return _Sides(held_out.sum(axis=0) - held_out, held_out)

    def _try(self, c: float, starts: Sequence[WarmStart | None]) -> _Trial:
        """Fit as many of the folds as there are starts."""
        if wide := self.penalty.wide:
            training, held_out = (side[: len(starts)] for side in self._weights)
            origins = np.array([start.beta if start else self.problem.likelihood.null_start() for start in starts])
            if (betas := wide.climb(training, c, origins, SEARCH_TOLERANCE)) is not None:
                values = [wide.by_row(held_out[[at]], betas[[at]]).log_likelihood for at in range(len(betas))]
                return _Trial(values, [WarmStart(beta) for beta in betas])
        values, fits = [], []
        for sides, start in zip(self._sides, starts, strict=False):
            found = self.penalty.fit(sides.training, c, start, SEARCH_TOLERANCE)
            values.append(sides.held_out.by_row(found.beta).log_likelihood)
            fits.append(WarmStart(found.beta, found.solve))
        return _Trial(values, fits)

    def from_strongest(self) -> float:
        """The best C on the way from a strong penalty to a weak one."""
        c, trials = self.penalty.strongest_c(self.problem.likelihood), {}
        weakest = c * C_STEP**MOST_STEPS
        starts: Sequence[WarmStart | None] = [None] * self.count
        for _ in range(MOST_STEPS):
            trials[c] = self._try(c, starts)
            history, starts = [trial.total for trial in trials.values()], trials[c].fits
            earlier, latest = history[:-STEPS_WITHOUT_GAIN], history[-STEPS_WITHOUT_GAIN:]
            if len(history) >= LEAST_STEPS and max(latest) < max(earlier) + self.negligible_gain:
                break
            c *= C_STEP
        best = max(trials, key=lambda tried: trials[tried].total)
        return self._beyond_dip(max(trials), trials[max(trials)].fits, trials[best], weakest) or best

    def _beyond_dip(self, c: float, starts: list[WarmStart], peak: _Trial, weakest: float) -> float | None:
        """A weaker C that clearly beats the first `peak`, if one fold finds any in long strides from `c`.

        A strong penalty lets noise in before a signal that lies in small differences between columns, so the
        held-out likelihood can stay flat, or fall, before it rises.
        """
        scout, clear_gain = starts[:1], CLEAR_GAIN + self.negligible_gain
        while (c := c * SCOUT_STRIDE) < weakest and peak.by_fold[0] + clear_gain < 0:
            (value,), scout = self._try(c, scout)
            if value > peak.by_fold[0] + clear_gain:
                if self._try(c, starts).total > peak.total + clear_gain:
                    return self.around(c, scout[0].beta)
            elif value < peak.by_fold[0] * (1 + HOPELESS_LOSS):
                break
        return None

    def around(self, c: float, beta: Floats) -> float:
        """The best C from one that is likely to be near it, and its fit, in whichever direction brings a gain."""
        best = self._try(c, [WarmStart(beta)] * self.count)
        for factor in (1 / C_STEP, C_STEP):
            origin = c
            for _ in range(MOST_STEPS):
                trial = self._try(c * factor, best.fits)
                if trial.total < best.total + self.negligible_gain:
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
    beta = penalty.coefficients(likelihood, c, None, WIDE_TOLERANCE)
    return Fit(method, beta, likelihood.information(beta), optimum=beta, c=c, l1_ratio=penalty.l1_ratio)


def refit(problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
    penalty = Penalty.of(problem, full.method)
    if penalty.wide:
        penalty = replace(penalty, wide=penalty.wide.branch())
    c = _choose_c(problem, penalty, fold.training, full)
    return FoldFit(penalty.coefficients(problem.likelihood.weighted(fold.training), c, full.beta, FOLD_TOLERANCE))
