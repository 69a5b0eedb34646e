"""Ridge fits of one wide matrix under many weightings of its rows, as cross-validation needs them.

Curvature costs as much as hundreds of gradients there, so fits of like strength share one, and BFGS makes up the
difference. It sets only the path: each fit ends at the maximum for its own weights.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from app.numerics.arrays import Floats
from app.numerics.likelihood import Likelihood, RowFit, row_fit
from app.numerics.linear_algebra import Solver, invert
from app.numerics.newton import STALE_AFTER, Point, maximise

LIKE_STRENGTH = 8.0  # Penalties within this ratio share a curvature.
ROUNDS_PER_FIT = 3  # Of BFGS. They cost about as much as Newton's method, to which the fits are then left.


def _rough_solver(curvature: Floats) -> Solver | None:
    """For a stack of vectors. Its cost is reading the inverse, which single precision halves."""
    if (inverse := invert(curvature)) is None:
        return None
    sizes = np.sqrt(inverse.matrix.diagonal())
    correlations = (inverse.matrix / np.outer(sizes, sizes)).astype(np.float32)
    return lambda vectors: (correlations @ (vectors * sizes).astype(np.float32).T).T * sizes


@dataclass(frozen=True)
class WideRidge:
    """Maximises the likelihood less `penalties @ beta**2 / (2 * c)`. Weights and coefficients have a row a fit."""

    likelihood: Likelihood  # Its own weights are not used.
    penalties: Floats
    _solvers: dict[int, Solver | None] = field(default_factory=dict)  # By strength, for a total weight of 1.

    def branch(self) -> "WideRidge":
        """A copy that keeps new curvatures to itself, so that results do not depend on the order of threads."""
        return WideRidge(self.likelihood, self.penalties, dict(self._solvers))

    def by_row(self, weights: Floats, betas: Floats) -> RowFit:
        """The fits' rows, end to end."""
        log_odds = self.likelihood.matrix.compact.times(betas)
        return row_fit(log_odds.ravel(), np.tile(self.likelihood.signs, len(betas)), weights.ravel())

    def _shared_solver(self, weights: Floats, c: float, betas: Floats) -> Solver | None:
        total = weights.sum() / len(weights)
        strength = round(math.log(c * total, LIKE_STRENGTH))
        if strength not in self._solvers:
            variances = self.by_row(weights, betas).variances.reshape(weights.shape).mean(axis=0)
            curvature = self.likelihood.matrix.gram(variances / total)
            np.fill_diagonal(curvature, curvature.diagonal() + self.penalties / (c * total))
            self._solvers[strength] = _rough_solver(curvature)
        return self._solvers[strength]

    def climb(self, weights: Floats, c: float, starts: Floats, tolerance: float) -> Floats | None:
        """All the fits as one problem, so that a pass over the matrix serves them all. None if that is too slow."""
        matrix, ridge, total = self.likelihood.matrix, self.penalties / c, weights.sum() / len(weights)
        if (shared := self._shared_solver(weights, c, starts)) is None:
            return None

        def objective(beta: Floats, with_curvature: bool) -> Point:
            betas = beta.reshape(starts.shape)
            value, residuals, _ = self.by_row(weights, betas)
            gradient = matrix.compact.sums(residuals.reshape(weights.shape)) - ridge * betas
            return Point(value - float((ridge * betas**2).sum()) / 2, gradient.ravel(), None)

        def solve(gradient: Floats) -> Floats:
            return np.asarray(shared(gradient.reshape(starts.shape)).ravel() / total)

        beta, reach = starts.ravel(), np.broadcast_to(matrix.reach, starts.shape).ravel()
        for _ in range(ROUNDS_PER_FIT * len(starts)):
            found = maximise(
                objective,
                beta,
                solve=solve,
                reuse_curvature=True,
                long_step=np.inf,
                final_curvature=False,
                reach=reach,
                tolerance=tolerance,
                most_steps=STALE_AFTER,
            )
            if found.converged:
                return found.beta.reshape(starts.shape)
            beta = found.beta
        return None
