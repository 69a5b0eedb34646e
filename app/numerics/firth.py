"""Firth's penalised likelihood, l(beta) + log|I(beta)| / 2, and its profile intervals (Heinze and Schemper 2002)."""

import math
from dataclasses import dataclass, replace

import numpy as np

from app.numerics.arrays import Floats, logistic, totals
from app.numerics.intervals import two_sided_p
from app.numerics.likelihood import Likelihood
from app.numerics.linear import invert
from app.numerics.matrix import Matrix
from app.numerics.newton import Optimum, Point, maximise

EXACT_PROFILE_CELLS = 2 * 10**6  # Of the design, times the number of coefficients profiled.
EXACT_PROFILE_COLUMNS = 100
MANY_ROWS = 20_000
HEAVY = 0.004  # A leverage; that of a level of 250 rows.
MOVED = 0.02  # A row moves if its log-odds change by more than this for one standard error of the coefficient.


@dataclass(frozen=True)
class Penalised:
    """The objective. A `ridge` in the likelihood stands for rows left out, so it counts as information too."""

    likelihood: Likelihood
    tilt: Floats | None = None  # The gradient that those rows contribute.

    def __call__(self, beta: Floats, curved: bool) -> Point:
        return self.evaluate(beta, curved)[0]

    def evaluate(self, beta: Floats, curved: bool) -> tuple[Point, Floats | None, list[Floats]]:
        """Also gives the information, and the rows' leverages by block."""
        data = self.likelihood
        plain = data(beta, True)
        inverted = None if plain.curvature is None else invert(plain.curvature)
        if inverted is None:
            return Point(-math.inf, plain.gradient, None), None, []
        covariance, log_determinant = inverted

        def work(rows: slice, block: Matrix) -> tuple[Floats, Floats | float, Floats]:
            p = logistic(block.times(beta) + (0.0 if data.offset is None else data.offset[rows]))
            variances = p * (1 - p)
            leverages = np.maximum(block.quadratic(covariance), 0) * variances * data.frequencies[rows]
            return (
                block.sums(leverages * (0.5 - p)),
                block.block_gram(leverages * variances) if curved else 0.0,
                leverages,
            )

        blocks = data.matrix.by_blocks(work)
        pull, bend = totals([block[:2] for block in blocks])
        value, gradient = plain.value + log_determinant / 2, plain.gradient + pull
        if self.tilt is not None:
            value, gradient = value + float(self.tilt @ beta), gradient + self.tilt
        # The information alone understates the curvature, by half for a level of one row, and steps then overshoot
        # without end. Counting each row's leverage as further rows mends that.
        return (
            Point(value, gradient, plain.curvature + bend if curved else None),
            plain.curvature,
            [block[2] for block in blocks],
        )


def _step_by_few_rows(likelihood: Likelihood, beta: Floats) -> tuple[Point, Floats | None]:
    """The step to the maximum if only rows of high leverage, as of a rare level, departed from a quadratic.

    Those few rows cause nearly all of Firth's iterations, which are then made without a pass over the others.
    """
    point, information, leverages = Penalised(likelihood).evaluate(beta, False)
    if information is None or (heavy := np.concatenate(leverages) > HEAVY).mean() > 0.1:
        return point, None
    few, origin = likelihood.take(heavy), np.zeros(len(beta))
    few = replace(few, offset=few.matrix.times(beta))
    few = replace(few, ridge=information - few.matrix.gram(few.terms(origin)[2]))
    local = Penalised(few, point.gradient - Penalised(few)(origin, False).gradient)
    found = maximise(local, origin, reuse=True, finish=False, tolerance=1e-10)
    return point, found.beta if found.converged else None


def fit_firth(likelihood: Likelihood, start: Floats | None = None, tolerance: float = 1e-9) -> Optimum:
    beta = best = likelihood.null_start() if start is None else start
    height = -math.inf
    for _ in range(8 if likelihood.matrix.height > MANY_ROWS else 0):
        point, step = _step_by_few_rows(likelihood, beta)
        if step is None or point.value < height - 1e-10 * abs(height):
            break
        if (np.abs(step) < tolerance * (1 + np.abs(beta))).all():
            return Optimum(beta + step, point, True)
        best, height, beta = beta, point.value, beta + step
    return maximise(Penalised(likelihood), best, reuse=True, finish=False, tolerance=tolerance, most_steps=1000)


def refit_intercept(likelihood: Likelihood, beta: Floats) -> Floats:
    """FLIC (Puhr and others 2017): keep the slopes, and make the mean prediction equal the observed rate."""
    matrix = likelihood.matrix
    shifted = replace(likelihood, matrix=Matrix(matrix.dense[:1]), offset=matrix.times(beta))
    return np.concatenate([beta[:1] + maximise(shifted, np.zeros(1)).beta, beta[1:]])


def _near(likelihood: Likelihood, beta: Floats, covariance: Floats, contrast: Floats) -> tuple[Penalised, Floats]:
    """A small problem with nearly the same profile, centred on zero, and the contrast in its coordinates.

    Rows that the profile barely moves enter as a quadratic. The others span few directions, and only those are kept.
    """
    matrix, along = likelihood.matrix, covariance @ contrast
    moved = likelihood.take(np.abs(matrix.times(along)) > MOVED * math.sqrt(contrast @ along))
    root = np.linalg.cholesky(covariance)
    whitened, aim = root.T @ moved.matrix.to_dense(), root.T @ contrast
    spanning = np.column_stack([whitened, aim])
    if spanning.shape[1] > len(spanning):
        spanning = spanning @ spanning.T
    directions, sizes, _ = np.linalg.svd(spanning, full_matrices=False)
    directions = directions[:, sizes > 1e-12 * sizes[0]]
    small = replace(moved, matrix=Matrix(directions.T @ whitened), offset=moved.matrix.times(beta))
    origin = np.zeros(directions.shape[1])
    small = replace(small, ridge=np.eye(len(origin)) - small.matrix.gram(small.terms(origin)[2]))
    return Penalised(small, -Penalised(small)(origin, False).gradient), directions.T @ aim


class _Profile:
    """The signed root of the likelihood ratio as `contrast @ beta` moves away from its estimate."""

    def __init__(self, objective: Penalised, beta: Floats, covariance: Floats, contrast: Floats) -> None:
        self.objective, self.beta, self.contrast = objective, beta, contrast
        self.std_error = math.sqrt(contrast @ covariance @ contrast)
        self.along = covariance @ contrast / self.std_error**2
        self.top = objective(beta, False).value

    def at(self, start: Floats) -> tuple[Floats, float, float]:
        """The best coefficients with the contrast held where `start` has it, the root there, and its slope."""
        found = maximise(
            self.objective, start, reuse=True, finish=False, fixed=self.contrast, tolerance=1e-6, most_steps=300
        )
        root = math.sqrt(max(2 * (self.top - found.point.value), 1e-300)) if found.converged else math.inf
        return found.beta, root, abs(float(found.point.gradient @ self.along)) / root

    def bound(self, side: int, z: float) -> float:
        """Newton's method on the root, kept inside a bracket. Gives the distance from the estimate."""
        inside, outside, reach = 0.0, math.inf, z * self.std_error / 2
        known, path = 0.0, side * self.along
        beta = best = self.beta
        for _ in range(80):
            found, root, slope = self.at(beta + (reach - known) * path)
            if math.isfinite(root):
                path, beta, known = (found - beta) / (reach - known), found, reach
            inside, outside = (reach, outside) if root < z else (inside, reach)
            best = found if root < z else best
            guess = reach + (z - root) / slope if slope > 0 else math.nan
            if abs(root - z) < 1e-4 and math.isfinite(guess):
                return guess
            if inside < guess < min(outside, 3 * reach):
                reach = guess
            elif outside - inside < 0.01 * inside:
                # The objective is not concave, and the outer end was a lesser peak. Go on from the inner one.
                beta, known, path, outside, reach = best, inside, side * self.along, math.inf, 1.02 * inside
            else:
                reach = min((inside + outside) / 2, 3 * reach)
        return math.nan

    def p_value(self, estimate: float) -> float:
        # Far out, the likelihood is reached more surely from the origin than from the estimate.
        starts = [self.beta - estimate * self.along]
        if self.objective.tilt is None:
            starts.append(self.objective.likelihood.null_start() * (self.contrast[0] == 0))
        root = self.at(max(starts, key=lambda start: self.objective(start, False).value))[1]
        return two_sided_p(root) if math.isfinite(root) else math.nan


def profile(
    likelihood: Likelihood, beta: Floats, covariance: Floats, contrast: Floats, z: float, *, among: int
) -> tuple[float, float, float]:
    """The bounds of `contrast @ beta` and the p-value of its being zero; NaN for any that cannot be found."""
    estimate, matrix = float(contrast @ beta), likelihood.matrix
    if among * matrix.height * matrix.width <= EXACT_PROFILE_CELLS and matrix.width <= EXACT_PROFILE_COLUMNS:
        curve = _Profile(Penalised(likelihood), beta, covariance, contrast)
    else:
        objective, aim = _near(likelihood, beta, covariance, contrast)
        curve = _Profile(objective, np.zeros(len(aim)), np.eye(len(aim)), aim)
    return estimate - curve.bound(-1, z), estimate + curve.bound(1, z), curve.p_value(estimate)
