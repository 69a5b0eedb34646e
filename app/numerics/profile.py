"""Profile intervals of Firth's penalised likelihood (Heinze and Schemper 2002)."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.numerics.arrays import TINY, Bools, Floats
from app.numerics.firth import FirthLikelihood
from app.numerics.intervals import two_sided_p
from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from app.numerics.newton import Point, maximise

EXACT_PROFILE_CELLS = 300_000  # Of the design, times the number of coefficients profiled.
EXACT_PROFILE_COLUMNS = 100
MOVED = 0.02  # A row moves if its log-odds change by more than this for one standard error of the coefficient.
MOST_MOVED = 0.5  # If more of the rows move, leaving out the others saves nothing.
TOLERANCE = 1e-4  # Of the other coefficients. The likelihood's error is about its square.
ROOT_TOLERANCE = 1e-3  # One more Newton step follows.
MOST_STEPS = 100
MOST_TRIALS = 80
MOST_GROWTH = 3  # Of the distance from the estimate, from one trial to the next.
NARROW_BRACKET = 0.01  # Of that distance.
PAST_BRACKET = 1.02
NEGLIGIBLE_SINGULAR_VALUE = 1e-12  # Of the largest.
CALL_WORK = 20_000  # What the calls of one evaluation cost however small it is, in the unit of `Budget`.
FAST_PRODUCTS = 50  # The multiplications that BLAS makes in that unit.


class ProfileInterval(NamedTuple):
    """The bounds of one coefficient, and the p-value of its being zero. NaN for any that cannot be found."""

    low: float
    high: float
    p_value: float


class _OverBudgetError(Exception):
    pass


class Budget:
    """Work left, in passes over one cell of a design. Work is counted and not timed, so that results repeat."""

    def __init__(self, work: float) -> None:
        self.left = work

    def spend_on(self, matrix: Matrix, evaluations: int = 1) -> None:
        """Charge for evaluating the objective on these rows."""
        dense, coded = len(matrix.dense), len(matrix.coded)
        cells = matrix.height * (dense + 2 * coded) * (1 + dense / FAST_PRODUCTS + coded / 2)
        self.left -= evaluations * (CALL_WORK * (1 + coded) + cells + matrix.width**3 / FAST_PRODUCTS)
        if self.left < 0:
            raise _OverBudgetError


def _moved_rows(matrix: Matrix, covariance: Floats, contrast: Floats) -> Bools:
    along = covariance @ contrast
    return np.asarray(np.abs(matrix.times(along)) > MOVED * math.sqrt(contrast @ along))


def _local_problem(
    moved: Likelihood, beta: Floats, covariance: Floats, contrast: Floats
) -> tuple[FirthLikelihood, Floats]:
    """A small problem with nearly the same profile, centred on zero, and the contrast in its coordinates.

    The other rows enter as a quadratic. Those `moved` span few directions, and only these are kept.
    """
    root = np.linalg.cholesky(covariance)
    whitened, aim = root.T @ moved.matrix.to_dense(), root.T @ contrast
    spanning = np.column_stack([whitened, aim])
    if spanning.shape[1] > len(spanning):
        spanning = spanning @ spanning.T
    directions, sizes, _ = np.linalg.svd(spanning, full_matrices=False)
    directions = directions[:, sizes > NEGLIGIBLE_SINGULAR_VALUE * sizes[0]]
    small = replace(moved, matrix=Matrix(directions.T @ whitened), offset=moved.matrix.times(beta))
    origin = np.zeros(directions.shape[1])
    small = replace(small, ridge=np.eye(len(origin)) - small.information(origin))
    return FirthLikelihood(small, -FirthLikelihood(small)(origin, with_curvature=False).gradient), directions.T @ aim


class _Constrained(NamedTuple):
    """The best coefficients for one value of the contrast, with the root of the likelihood ratio and its slope."""

    beta: Floats
    root: float
    slope: float


class _SignedRoot:
    """The signed root of the likelihood ratio as `contrast @ beta` moves away from its estimate."""

    def __init__(
        self, objective: FirthLikelihood, beta: Floats, covariance: Floats, contrast: Floats, budget: Budget
    ) -> None:
        self.objective, self.beta, self.contrast, self.budget = objective, beta, contrast, budget
        self.std_error = math.sqrt(contrast @ covariance @ contrast)
        self.along = covariance @ contrast / self.std_error**2
        self.top = self._evaluate(beta, with_curvature=False).value

    def _evaluate(self, beta: Floats, with_curvature: bool) -> Point:
        point, _, rows, _ = self.objective.evaluate(beta, with_curvature)
        self.budget.spend_on((rows or self.objective.likelihood).matrix, evaluations=2 if with_curvature else 1)
        return point

    def at(self, start: Floats) -> _Constrained:
        """The maximum with the contrast held where `start` has it."""
        found = maximise(
            self._evaluate,
            start,
            reuse_curvature=True,
            final_curvature=False,
            fixed=self.contrast,
            tolerance=TOLERANCE,
            most_steps=MOST_STEPS,
        )
        root = math.sqrt(max(2 * (self.top - found.point.value), TINY)) if found.converged else math.inf
        return _Constrained(found.beta, root, abs(float(found.point.gradient @ self.along)) / root)

    def bound(self, side: int, z: float) -> float:
        """Newton's method on the root, kept inside a bracket. Gives the distance from the estimate."""
        inside, outside, reach = 0.0, math.inf, z * self.std_error / 2
        known, path = 0.0, side * self.along
        beta = best = self.beta
        for _ in range(MOST_TRIALS):
            found, root, slope = self.at(beta + (reach - known) * path)
            if math.isfinite(root):
                path, beta, known = (found - beta) / (reach - known), found, reach
            inside, outside = (reach, outside) if root < z else (inside, reach)
            best = found if root < z else best
            guess = reach + (z - root) / slope if slope > 0 else math.nan
            if abs(root - z) < ROOT_TOLERANCE and math.isfinite(guess):
                return guess
            if inside < guess < min(outside, MOST_GROWTH * reach):
                reach = guess
            elif outside - inside < NARROW_BRACKET * inside:
                # The objective is not concave, and the outer end was a lesser peak. Go on from the inner one.
                beta, known, path, outside, reach = best, inside, side * self.along, math.inf, PAST_BRACKET * inside
            else:
                reach = min((inside + outside) / 2, MOST_GROWTH * reach)
        return math.nan

    def p_value(self, estimate: float) -> float:
        # Far out, the likelihood is reached more surely from the origin than from the estimate.
        starts = [self.beta - estimate * self.along]
        if self.objective.tilt is None:
            starts.append(self.objective.likelihood.null_start() * (self.contrast[0] == 0))
        for start in sorted(starts, key=lambda start: -self._evaluate(start, with_curvature=False).value):
            if math.isfinite(root := self.at(start).root):
                return two_sided_p(root)
        return math.nan


def profile_intervals(
    likelihood: Likelihood, beta: Floats, covariance: Floats, contrasts: Floats, z: float, budget: Budget
) -> list[ProfileInterval]:
    """The bounds of each row of `contrasts @ beta`, and the p-value of its being zero, while the budget lasts."""
    matrix, found = likelihood.matrix, []
    cells = len(contrasts) * matrix.height * matrix.width
    is_small = cells <= EXACT_PROFILE_CELLS and matrix.width <= EXACT_PROFILE_COLUMNS
    with suppress(_OverBudgetError):
        for contrast in contrasts:
            moved = _moved_rows(matrix, covariance, contrast)
            if is_small or moved.mean() > MOST_MOVED:
                curve = _SignedRoot(FirthLikelihood(likelihood), beta, covariance, contrast, budget)
            else:
                rows = likelihood.take(moved)
                budget.spend_on(rows.matrix)
                objective, aim = _local_problem(rows, beta, covariance, contrast)
                curve = _SignedRoot(objective, np.zeros(len(aim)), np.eye(len(aim)), aim, budget)
            estimate = float(contrast @ beta)
            found.append(
                ProfileInterval(estimate - curve.bound(-1, z), estimate + curve.bound(1, z), curve.p_value(estimate))
            )
    return found
