"""The likelihood of a logistic model with a normal random intercept, as an objective for the solver."""

import math
from copy import copy
from dataclasses import dataclass

import numpy as np

from app.numerics.arrays import TINY, Floats, Ints, totals
from app.numerics.cluster_block import ClusterBlock, cluster_blocks
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import solver
from app.numerics.newton import Point
from app.numerics.quadrature import Quadrature, find_modes, row_fits
from app.numerics.threads import parallel

POINTS = (5, 7, 9, 13, 19, 27, 39, 57, 83, 121, 175, 255, 371, 541, 791)  # The rules, from coarse to fine.
ALLOWED_ERROR = 2e-5  # Of `Quadrature.error`, which is some tens of times the error in a cluster's log-likelihood.
ROUNDING = 1e-15  # Of a log-likelihood. No rule does better.
CHOOSE_AGAIN = 0.7  # Once the deviation falls to this share of that which a rule was chosen for.
CENTRING_TOLERANCE = 0.05
MODE_TOLERANCE = 1e-6
STEADYING = 1e-10


@dataclass
class _AdaptedBlock:
    """A block, with the modes and the rule that served it last."""

    block: ClusterBlock
    centres: Floats
    rule: int = 0  # A place in `POINTS`.
    chosen_for: float = 0.0

    def point(self, parameters: Floats, with_curvature: bool) -> Point:
        block, deviation = self.block, float(parameters[-1])
        log_odds = block.matrix.times(parameters[:-1])
        modes = find_modes(block, log_odds, deviation, self.centres, CENTRING_TOLERANCE)
        self.centres = modes.centres
        if abs(deviation) < CHOOSE_AGAIN * self.chosen_for:
            self.rule, self.chosen_for = 0, 0.0
        while True:
            found = Quadrature(block, log_odds, deviation, modes, POINTS[self.rule])
            is_enough = found.error <= ALLOWED_ERROR + ROUNDING * abs(found.value)
            if is_enough or not self.refine():
                return found.point(with_curvature)
            self.chosen_for = abs(deviation)

    def within_clusters(self, beta: Floats, deviation: float) -> tuple[Floats, Floats, float]:
        """The score and information of beta if each cluster had a free intercept, and the clusters that inform it."""
        block = self.block
        _, residuals, variances = row_fits(block, block.matrix.times(beta), deviation * self.centres)
        masses = block.by_cluster(variances) + TINY
        score = block.matrix.sums(residuals - variances * block.by_row(block.by_cluster(residuals) / masses))
        between = block.outer_sums((variances / block.by_row(np.sqrt(masses)))[None], np.zeros((1, len(masses))))
        return score, block.matrix.block_gram(variances) - between[:-1, :-1], float((masses / (1 + masses)).sum())

    def refine(self) -> bool:
        """Take the next rule, if there is one."""
        if self.rule + 1 == len(POINTS):
            return False
        self.rule += 1
        return True


class MarginalLikelihood:
    """Its parameters are beta and then the intercepts' standard deviation, whose sign makes no difference.

    Each block of clusters takes as many points as it proves to need. It remembers them, so each thread needs a `copy`.
    """

    def __init__(self, likelihood: Likelihood, clusters: Ints) -> None:
        self.height, self.cluster_count = len(clusters), int(clusters.max()) + 1
        self.reach = np.append(np.broadcast_to(likelihood.matrix.reach, likelihood.matrix.width), 1.0)
        self._blocks = [
            _AdaptedBlock(block, np.zeros(len(block.sizes))) for block in cluster_blocks(likelihood, clusters)
        ]

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        points = parallel(lambda block: block.point(beta, with_curvature), self._blocks, self.height)
        value, gradient = totals((point.value, point.gradient) for point in points)
        curvatures = [point.curvature for point in points if point.curvature is not None]
        return Point(value, gradient, np.asarray(sum(curvatures)) if with_curvature else None)

    @property
    def most_points(self) -> int:
        return POINTS[max(block.rule for block in self._blocks)]

    def copy(self) -> "MarginalLikelihood":
        other = copy(self)
        other._blocks = [copy(block) for block in self._blocks]
        return other

    def finer(self) -> "MarginalLikelihood":
        """A copy in which each block has its next rule."""
        other = self.copy()
        for block in other._blocks:
            block.refine()
        return other

    def disagreement(self, parameters: Floats) -> float:
        """How far comparisons within clusters reject beta: their score statistic, for each cluster that takes part."""
        beta, deviation = parameters[:-1], float(parameters[-1])
        parts = parallel(lambda block: block.within_clusters(beta, deviation), self._blocks, self.height)
        score, information, clusters = totals(parts)
        # The comparisons say nothing of a term that is constant within each cluster.
        solve = solver(information + STEADYING * np.abs(information).max(initial=1) * np.eye(len(beta)))
        return math.inf if solve is None else float(score @ solve(score) / clusters)

    def conditional_modes(self, parameters: Floats) -> Floats:
        """By cluster code, the likeliest intercept in log-odds; 0 for a cluster without rows."""
        modes, deviation = np.zeros(self.cluster_count), float(parameters[-1])
        for adapted in self._blocks:
            block = adapted.block
            found = find_modes(block, block.matrix.times(parameters[:-1]), deviation, adapted.centres, MODE_TOLERANCE)
            modes[block.clusters] = deviation * found.centres
        return modes
