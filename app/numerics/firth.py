"""Firth's penalised likelihood, l(beta) + log|I(beta)| / 2, and its maximum."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from app.numerics.arrays import Floats
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import invert, solver
from app.numerics.matrix import Matrix
from app.numerics.newton import ROUNDING_LOSS, Optimum, Point, maximise, step_size

MOST_STEPS = 1000
TOLERANCE = 1e-9
MANY_ROWS = 20_000
FEW_ROWS_STEPS = 8  # On so many rows, the first steps are those of `_step_by_few_rows`.
FEW_ROWS_TOLERANCE = 1e-10
HIGH_LEVERAGE = 0.004  # That of a level of 250 rows.
MOST_HEAVY_ROWS = 150  # And one more for each dense column.
MOST_HEAVY_SHARE = 0.1
CERTAIN_LOG_ODDS = 40.0  # In favour of a row's outcome, beyond which it adds less than rounding to any sum.
LARGE_COEFFICIENT = 4.0  # Without one, few rows can be certain.
WORTH_THINNING = 20_000  # Cells.
MOST_LEVERAGE_ERROR = 0.01
COUPLING_SHARES = (1.0, 0.9, 0.6)  # Tried in turn; see `_less_coupling`.


class FirthPoint(NamedTuple):
    """The objective at some coefficients, with what was computed on the way."""

    point: Point
    information: Floats | None = None
    rows: Likelihood | None = None  # Those that count.
    leverages: Floats | None = None  # Of those rows.


def _uncertain_rows(likelihood: Likelihood, beta: Floats) -> Likelihood:
    """Without the rows that are predicted with certainty, if they are most, as they are under complete separation."""
    matrix = likelihood.matrix
    if matrix.height * matrix.width < WORTH_THINNING or matrix.has_extremes or np.abs(beta).max() < LARGE_COEFFICIENT:
        return likelihood
    uncertain = likelihood.signs * likelihood.log_odds(beta) < CERTAIN_LOG_ODDS
    return likelihood.take(uncertain) if 0 < np.count_nonzero(uncertain) < matrix.height / 2 else likelihood


def _coupling(data: Likelihood, beta: Floats, covariance: Floats, leverages: Floats) -> Floats | None:
    """By how much I + X' diag(h p q) X overstates the curvature, as far as the rows of highest leverage h cause it.

    In full that is X' D L D X / 2, where D is diag(q - p), and L is the Laplacian of the hat matrix's squared entries.
    Leaving out pairs of rows errs towards too much curvature, and so towards steps that are too short.
    """
    heavy, most = np.flatnonzero(leverages > HIGH_LEVERAGE), MOST_HEAVY_ROWS + len(data.matrix.dense)
    if len(leverages) <= most:
        heavy = np.arange(len(leverages))
    elif len(heavy) > most:
        heavy = np.argpartition(leverages, -most)[-most:]
    elif not len(heavy):
        return None
    few = data if len(heavy) == len(leverages) else data.take(heavy)
    x = few.matrix.to_dense().T if few.matrix.diagonal_block is None else few.matrix.to_sparse()
    log_odds = few.log_odds(beta)
    roots, leans = np.sqrt(_variances(log_odds) * few.frequencies), np.tanh(log_odds / 2)
    squares = np.square(x @ (x @ covariance).T * np.outer(roots, roots))
    own = leverages if few is data else squares.sum(axis=0)
    laplacian = (np.diag(own) - squares) * np.outer(leans, leans)
    return np.asarray(x.T @ (x.T @ laplacian).T / 2)


def _variances(log_odds: Floats) -> Floats:
    """p(1 - p), exact where p itself would round to 1."""
    odds = np.exp(-np.abs(log_odds))
    return np.asarray(odds / (1 + odds) ** 2)


def _less_coupling(curvature: Floats, coupling: Floats | None) -> Floats:
    """The objective is not concave everywhere, so only as much is taken off as leaves a step that climbs."""
    if coupling is not None:
        for share in COUPLING_SHARES:
            if solver(reduced := curvature - share * coupling) is not None:
                return reduced
    return curvature


@dataclass(frozen=True)
class FirthLikelihood:
    """The objective. A `ridge` in the likelihood stands for rows left out, so it counts as information too."""

    likelihood: Likelihood
    tilt: Floats | None = None  # The gradient that those rows contribute.

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        return self.evaluate(beta, with_curvature).point

    def evaluate(self, beta: Floats, with_curvature: bool) -> FirthPoint:
        data = _uncertain_rows(self.likelihood, beta)
        plain = data(beta, with_curvature=True)
        assert plain.curvature is not None
        inverse = invert(plain.curvature, plain.diagonal)
        if inverse is None:
            return FirthPoint(Point(-math.inf, plain.gradient, None))
        covariance, log_determinant = inverse

        def work(rows: slice, block: Matrix) -> tuple[Floats, Floats | float, Floats]:
            log_odds = block.times(beta) + (0.0 if data.offset is None else data.offset[rows])
            variances = _variances(log_odds)
            leverages = np.maximum(block.quadratic(covariance), 0) * variances * data.frequencies[rows]
            pull = block.sums(leverages * np.tanh(log_odds / -2)) / 2
            return pull, block.block_gram(leverages * variances) if with_curvature else 0.0, leverages

        pulls, bends, by_block = zip(*data.matrix.by_blocks(work), strict=True)
        leverages = np.concatenate(by_block)
        if data.ridge is None and abs(leverages.sum() - len(beta)) > MOST_LEVERAGE_ERROR:
            # They sum to the number of columns, unless the information is singular and only rounding let it factorise.
            return FirthPoint(Point(-math.inf, plain.gradient, None))
        value, gradient = plain.value + log_determinant / 2, plain.gradient + sum(pulls)
        if self.tilt is not None:
            value, gradient = value + float(self.tilt @ beta), gradient + self.tilt
        curvature = None
        if with_curvature:
            curvature = _less_coupling(plain.curvature + sum(bends), _coupling(data, beta, covariance, leverages))
        return FirthPoint(Point(value, gradient, curvature), plain.curvature, data, leverages)


def _step_by_few_rows(likelihood: Likelihood, beta: Floats) -> tuple[Point, Floats | None]:
    """The step to the maximum if only rows of high leverage, as of a rare level, departed from a quadratic.

    Those few rows cause nearly all of Firth's iterations, which are then made without a pass over the others.
    """
    point, information, rows, leverages = FirthLikelihood(likelihood).evaluate(beta, with_curvature=False)
    if (
        information is None
        or rows is None
        or leverages is None
        or (heavy := leverages > HIGH_LEVERAGE).mean() > MOST_HEAVY_SHARE
    ):
        return point, None
    few, origin = rows.take(heavy), np.zeros(len(beta))
    few = replace(few, offset=few.matrix.times(beta))
    few = replace(few, ridge=information - few.information(origin))
    local = FirthLikelihood(few, point.gradient - FirthLikelihood(few)(origin, with_curvature=False).gradient)
    found = maximise(local, origin, reuse_curvature=True, final_curvature=False, tolerance=FEW_ROWS_TOLERANCE)
    return point, found.beta if found.converged else None


def fit_firth(likelihood: Likelihood, start: Floats | None = None, tolerance: float = TOLERANCE) -> Optimum:
    beta = best = likelihood.null_start() if start is None else start
    best_value, reach = -math.inf, likelihood.matrix.reach
    for _ in range(FEW_ROWS_STEPS if likelihood.matrix.height > MANY_ROWS else 0):
        point, step = _step_by_few_rows(likelihood, beta)
        if step is None or point.value < best_value - ROUNDING_LOSS * abs(best_value):
            break
        if step_size(step, beta, reach) < tolerance:
            return Optimum(beta + step, point, True)
        best, best_value, beta = beta, point.value, beta + step
    found = maximise(
        FirthLikelihood(likelihood),
        best,
        reuse_curvature=True,
        final_curvature=False,
        reach=reach,
        tolerance=tolerance,
        most_steps=MOST_STEPS,
    )
    # A borrowed start can lie where the information is all but singular. The null model never does.
    return found if found.converged or start is None else fit_firth(likelihood, None, tolerance)


def refit_intercept(likelihood: Likelihood, beta: Floats) -> Floats:
    """FLIC (Puhr and others 2017): keep the slopes, and make the mean prediction equal the observed rate."""
    matrix = likelihood.matrix
    shifted = replace(likelihood, matrix=Matrix(matrix.dense[:1]), offset=matrix.times(beta))
    return np.concatenate([beta[:1] + maximise(shifted, np.zeros(1)).beta, beta[1:]])
