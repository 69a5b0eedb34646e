"""The logistic log-likelihood, and its maximum."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from app.numerics.arrays import LARGEST_LOG_ODDS, Bools, Floats, Rows, totals
from app.numerics.linear_algebra import Solver
from app.numerics.matrix import EXTREME, FEW_COLUMNS, Matrix
from app.numerics.newton import LONG_STEP, MOST_STEPS, TOLERANCE, Optimum, Point, WarmStart, maximise
from app.numerics.pilot import INVERSE_RIDGE, pilot_rows, pilot_size, pilot_start

COSTLY_CELLS = 100_000  # From here on, curvature costs enough to be reused over short steps, unless columns are few.
COSTLY_COLUMNS = 100  # And from here on over long ones, if a ridge makes that safe.


class RowFit(NamedTuple):
    """How well some coefficients fit each row. All three are weighted."""

    log_likelihood: float  # Summed over the rows.
    residuals: Floats  # y - p
    variances: Floats  # p(1 - p)


def fit_of_each_row(log_odds: Floats, signs: Floats, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    """Each row's log-likelihood, and its weighted residual and variance. It overwrites the log-odds.

    All come from the odds of the observed outcome, so a residual stays exact where p itself would round to 1.
    """
    margin = np.multiply(log_odds, signs, out=log_odds)
    np.minimum(margin, LARGEST_LOG_ODDS, out=margin)
    odds = np.exp(margin)
    miss = odds + 1.0
    margin -= np.log(miss)
    np.divide(1.0, miss, out=miss)
    odds *= miss
    if weights is not None:
        miss *= weights
    odds *= miss
    miss *= signs
    return margin, miss, odds


def row_fit(log_odds: Floats, signs: Floats, weights: Floats | None) -> RowFit:
    """The fit of rows that have these log-odds, which it overwrites."""
    values, residuals, variances = fit_of_each_row(log_odds, signs, weights)
    return RowFit(float(values.sum() if weights is None else values @ weights), residuals, variances)


@dataclass(frozen=True)
class Likelihood:
    """Outcomes as signs (+1, -1), with optional row weights, offset, and a penalty of beta @ ridge @ beta / 2.

    A diagonal `ridge` is given as a vector.
    """

    matrix: Matrix
    signs: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    ridge: Floats | None = None

    def log_odds(self, beta: Floats) -> Floats:
        return self.matrix.times(beta) + (0.0 if self.offset is None else self.offset)

    def _block_fit(self, rows: slice, block: Matrix, beta: Floats) -> RowFit:
        log_odds = block.times(beta)
        if self.offset is not None:
            log_odds += self.offset[rows]
        return row_fit(log_odds, self.signs[rows], None if self.weights is None else self.weights[rows])

    def by_row(self, beta: Floats) -> RowFit:
        """The fit of all the rows, without the penalty."""
        blocks = self.matrix.by_blocks(lambda rows, block: self._block_fit(rows, block, beta))
        values, residuals, variances = zip(*blocks, strict=True)
        return RowFit(sum(values), np.concatenate(residuals), np.concatenate(variances))

    def information(self, beta: Floats) -> Floats:
        """Fisher's information, without the penalty."""
        return self.matrix.gram(self.by_row(beta).variances)

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        def work(rows: slice, block: Matrix) -> tuple[float, Floats, Floats | float]:
            value, residuals, variances = self._block_fit(rows, block, beta)
            return value, block.sums(residuals), block.block_gram(variances) if with_curvature else 0.0

        value, gradient, curvature = totals(self.matrix.by_blocks(work))
        diagonal = self.matrix.diagonal_block
        if self.ridge is not None:
            pull = self.ridge * beta if self.ridge.ndim == 1 else self.ridge @ beta
            value, gradient = value - beta @ pull / 2, gradient - pull
            if with_curvature and self.ridge.ndim == 1:
                np.fill_diagonal(curvature, curvature.diagonal() + self.ridge)
            elif with_curvature:
                curvature, diagonal = curvature + self.ridge, None
        return Point(value, gradient, curvature if with_curvature else None, diagonal)

    @cached_property
    def frequencies(self) -> Floats:
        return np.ones(len(self.signs)) if self.weights is None else self.weights

    def take(self, rows: Rows) -> "Likelihood":
        weights, offset = (None if vector is None else vector[rows] for vector in (self.weights, self.offset))
        return Likelihood(self.matrix.take(rows), self.signs[rows], weights, offset, self.ridge)

    def weighted(self, factors: Floats | Bools) -> "Likelihood":
        return replace(
            self, weights=np.asarray(factors, np.float64) if self.weights is None else self.weights * factors
        )

    def null_start(self) -> Floats:
        """The intercept alone, in the first column."""
        start = np.zeros(self.matrix.width)
        total, excess = self.frequencies.sum(), self.frequencies @ self.signs
        if self.offset is None and abs(excess) < total:
            start[0] = np.log((total + excess) / (total - excess))
        return start


def _pilot(likelihood: Likelihood, start: Floats, size: int) -> WarmStart:
    rows, strides = pilot_rows([np.flatnonzero(side) for side in (likelihood.signs > 0, likelihood.signs < 0)], size)
    pilot = likelihood.take(rows)
    pilot = pilot.weighted(np.where(pilot.signs > 0, strides[0], strides[1]))
    steadying = np.full(len(start), pilot.frequencies.mean() / INVERSE_RIDGE)
    if pilot.ridge is not None and pilot.ridge.ndim == 2:
        steadying = np.diag(steadying)
    pilot = replace(pilot, ridge=steadying if pilot.ridge is None else pilot.ridge + steadying)
    return pilot_start(pilot, start, likelihood.matrix)


def _has_wall(likelihood: Likelihood) -> bool:
    """Whether some cell is extreme, in a column whose coefficient no ridge holds down to match."""
    ridge = likelihood.ridge if likelihood.ridge is not None and likelihood.ridge.ndim == 1 else 0.0
    return likelihood.matrix.has_extremes and bool(np.any(likelihood.matrix.reach > EXTREME * np.sqrt(1 + ridge)))


def steps_up_a_wall(matrix: Matrix) -> int:
    """An extreme row is a wall that curvature shows only from close by, so a climb must start at its foot.

    Each step adds about 1 to that row's log-odds, until it no longer outweighs the others.
    """
    return 2 * int(np.log(np.max(matrix.reach)))


def fit(
    likelihood: Likelihood,
    start: Floats | None = None,
    solve: Solver | None = None,
    *,
    final_curvature: bool = True,
    tolerance: float = TOLERANCE,
    most_steps: int = MOST_STEPS,
) -> Optimum:
    """Maximise the likelihood. A large problem starts from a subsample's solution and borrows its Hessian."""
    matrix = likelihood.matrix
    climb = partial(maximise, likelihood, final_curvature=final_curvature, reach=matrix.reach, tolerance=tolerance)
    if _has_wall(likelihood):
        return climb(likelihood.null_start(), most_steps=most_steps + steps_up_a_wall(matrix))
    if start is None:
        start = likelihood.null_start()
        if size := pilot_size(matrix, matrix.width):
            start, solve = _pilot(likelihood, start, size)
    if matrix.height * matrix.width <= COSTLY_CELLS or matrix.width <= FEW_COLUMNS:
        return climb(start, most_steps=most_steps)
    has_ridge = likelihood.ridge is not None and likelihood.ridge.ndim == 1
    long_step = np.inf if has_ridge and matrix.width > COSTLY_COLUMNS else LONG_STEP
    return climb(start, solve=solve, reuse_curvature=True, long_step=long_step, most_steps=most_steps)
