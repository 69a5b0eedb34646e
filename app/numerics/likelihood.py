"""The logistic log-likelihood, and its maximum."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.numerics.arrays import LARGEST_LOG_ODDS, Bools, Floats, Rows, totals
from app.numerics.matrix import Matrix
from app.numerics.newton import TOLERANCE, Optimum, Point, maximise

PILOT_SHARE = 16
PILOT_ROWS_PER_COLUMN = 100


def row_terms(log_odds: Floats, signs: Floats, weights: Floats | None) -> tuple[float, Floats, Floats]:
    """The log-likelihood, and each row's weighted residual y - p and variance p(1 - p). Overwrites `log_odds`.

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
    return float(margin.sum() if weights is None else margin @ weights), miss, odds


@dataclass(frozen=True)
class Likelihood:
    """Outcomes as signs (+1, -1), with optional row weights, offset, and a penalty of beta @ ridge @ beta / 2."""

    matrix: Matrix
    signs: Floats
    weights: Floats | None = None
    offset: Floats | None = None
    ridge: Floats | None = None

    def block_terms(self, rows: slice, block: Matrix, beta: Floats) -> tuple[float, Floats, Floats]:
        log_odds = block.times(beta)
        if self.offset is not None:
            log_odds += self.offset[rows]
        return row_terms(log_odds, self.signs[rows], None if self.weights is None else self.weights[rows])

    def terms(self, beta: Floats) -> tuple[float, Floats, Floats]:
        """`row_terms` over all the rows."""
        blocks = self.matrix.by_blocks(lambda rows, block: self.block_terms(rows, block, beta))
        values, residuals, variances = zip(*blocks, strict=True)
        return sum(values), np.concatenate(residuals), np.concatenate(variances)

    def __call__(self, beta: Floats, curved: bool) -> Point:
        def work(rows: slice, block: Matrix) -> tuple[float, Floats, Floats | float]:
            value, residuals, variances = self.block_terms(rows, block, beta)
            return value, block.sums(residuals), block.block_gram(variances) if curved else 0.0

        value, gradient, curvature = totals(self.matrix.by_blocks(work))
        if self.ridge is not None:
            pull = self.ridge @ beta
            value, gradient = value - beta @ pull / 2, gradient - pull
            curvature = curvature + self.ridge if curved else curvature
        return Point(value, gradient, curvature if curved else None)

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


def _pilot(likelihood: Likelihood, start: Floats, size: int) -> tuple[Floats, Floats | None]:
    """A start and a curvature from every k-th row of each outcome, so that rare events are all kept."""
    sides = [np.flatnonzero(side) for side in (likelihood.signs > 0, likelihood.signs < 0)]
    strides = [max(1, 2 * len(side) // size) for side in sides]
    rows = np.sort(np.concatenate([side[::stride] for side, stride in zip(sides, strides, strict=True)]))
    pilot = likelihood.take(rows)
    pilot = pilot.weighted(np.where(pilot.signs > 0, *map(float, strides)))
    # A light penalty keeps the pilot finite where its few rows are separated.
    steadying = np.eye(len(start)) * pilot.frequencies.mean() / 20
    pilot = replace(pilot, ridge=steadying if pilot.ridge is None else pilot.ridge + steadying)
    found = maximise(pilot, start, tolerance=0.02, most_steps=25)
    if not found.converged:
        return start, None
    return found.beta, None if likelihood.matrix.coded else found.point.curvature  # It misjudges rare levels.


def fit(
    likelihood: Likelihood,
    start: Floats | None = None,
    curvature: Floats | None = None,
    *,
    finish: bool = True,
    tolerance: float = TOLERANCE,
    most_steps: int = 200,
) -> Optimum:
    """Maximise the likelihood. A large problem starts from a subsample's solution and borrows its Hessian."""
    height, width = likelihood.matrix.height, likelihood.matrix.width
    size = max(height // PILOT_SHARE, PILOT_ROWS_PER_COLUMN * len(likelihood.matrix.dense), 20 * width, 4000)
    if start is None:
        start = likelihood.null_start()
        if height >= 4 * size:
            start, curvature = _pilot(likelihood, start, size)
    reuse = height * width > 100_000
    curvature = curvature if reuse else None
    return maximise(
        likelihood, start, curvature=curvature, reuse=reuse, finish=finish, tolerance=tolerance, most_steps=most_steps
    )
