"""Adaptive quadrature over each cluster's random intercept.

A row's log-odds are x @ beta + deviation * z, where z is standard normal and is shared by the cluster. h(z) is the
logarithm of the cluster's likelihood times the density of z. Arrays over a rule's points have those on their first
axis.

A rule of few points is Gauss and Hermite's, centred on the mode of h and scaled by its curvature there (Liu and Pierce
1994). Where that is not enough, exp(h) is lopsided: under a large deviation, a cluster of one outcome has a cliff on
one side and the normal's tail on the other. Even steps from end to end then need far fewer points.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import roots_hermitenorm

from app.numerics.arrays import TINY, Floats
from app.numerics.cluster_block import ClusterBlock, bordered
from app.numerics.likelihood import fit_of_each_row
from app.numerics.newton import Point

MOST_MODE_STEPS = 100
LONGEST_MODE_STEP = 3.0  # In log-odds, unless the mode is already further than that from zero.
MOST_HERMITE_POINTS = 19
REACH = 6.5  # Even steps end where h has fallen as far as a normal's does in so many deviations.
END_STEPS = 3


class Placing(NamedTuple):
    """For each cluster: the z of a rule's middle, and its unit."""

    centres: Floats
    scales: Floats


@cache
def _rule(points: int) -> tuple[Floats, Floats]:
    """As columns: the nodes, and the logarithms of their weights times the normal density's constant."""
    if points <= MOST_HERMITE_POINTS:
        nodes, weights = roots_hermitenorm(points)
        weights = weights * np.exp(nodes**2 / 2)
    else:
        nodes, weights = np.linspace(-REACH, REACH, points), np.full(points, 2 * REACH / (points - 1))
    return nodes[:, None], np.log(weights / np.sqrt(2 * np.pi))[:, None]


def row_fits(block: ClusterBlock, log_odds: Floats, intercepts: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's weighted log-likelihood, residual and variance, with these intercepts for the clusters."""
    shifted = block.by_row(intercepts)
    shifted += log_odds
    values, residuals, variances = fit_of_each_row(shifted, block.signs, block.weights)
    if block.weights is not None:
        values *= block.weights
    return values, residuals, variances


def find_modes(block: ClusterBlock, log_odds: Floats, deviation: float, start: Floats, tolerance: float) -> Placing:
    """The likeliest z of each cluster, to `tolerance` of the standard deviation that the curvature there implies.

    On a logistic curve Newton's method can swing from side to side for ever, so no step crosses more than half of the
    range that is known to hold the mode.
    """
    z, low, high = start, np.full(len(start), -np.inf), np.full(len(start), np.inf)
    for _ in range(MOST_MODE_STEPS):
        _, residuals, variances = row_fits(block, log_odds, deviation * z)
        precisions = 1 + deviation**2 * block.by_cluster(variances)
        steps = (deviation * block.by_cluster(residuals) - z) / precisions
        if (steps**2 * precisions).max() < tolerance**2:
            return Placing(z + steps, precisions**-0.5)
        low, high = np.where(steps > 0, z, low), np.where(steps < 0, z, high)
        longest = np.minimum((high - low) / 2, np.maximum(LONGEST_MODE_STEP / (abs(deviation) + TINY), np.abs(z)))
        z = z + np.clip(steps, -longest, longest)
    return Placing(z, precisions**-0.5)


def _end_to_end(block: ClusterBlock, log_odds: Floats, deviation: float, modes: Placing) -> Placing:
    """h is concave, so each of Newton's steps towards an end stops outside it, and a few will do."""

    def heights_and_slopes(z: Floats) -> tuple[Floats, Floats]:
        log_likelihoods, residuals, _ = row_fits(block, log_odds, deviation * z)
        return block.by_cluster(log_likelihoods) - z**2 / 2, deviation * block.by_cluster(residuals) - z

    floor = heights_and_slopes(modes.centres)[0] - REACH**2 / 2
    ends = modes.centres + np.array([[-REACH], [REACH]]) * modes.scales
    for _ in range(END_STEPS):
        heights, slopes = heights_and_slopes(ends)
        ends = np.clip(ends + (floor - heights) / slopes, modes.centres - REACH, modes.centres + REACH)
    return Placing(ends.mean(axis=0), (ends[1] - ends[0]) / (2 * REACH))


class Quadrature:
    """One rule applied to a block: its marginal log-likelihood, and the derivatives in beta and then the deviation."""

    def __init__(self, block: ClusterBlock, log_odds: Floats, deviation: float, modes: Placing, points: int) -> None:
        self.block, self.deviation = block, deviation
        nodes, log_weights = _rule(points)
        centres, scales = modes if points <= MOST_HERMITE_POINTS else _end_to_end(block, log_odds, deviation, modes)
        self.z = z = centres + scales * nodes
        log_likelihoods, self.residuals, self.variances = row_fits(block, log_odds, deviation * z)
        heights = block.by_cluster(log_likelihoods) - z**2 / 2 + log_weights
        highest = heights.max(axis=0)
        masses = np.exp(heights - highest)
        total = masses.sum(axis=0)
        self.value = float((highest + np.log(total * scales)).sum())
        self.shares = masses / total  # The distribution of z, given the cluster's outcomes.
        self.cluster_residuals = block.by_cluster(self.residuals)
        self.slopes = deviation * self.cluster_residuals - z  # h'(z)
        # An exact integral would not change as the rule is shifted or stretched. This is how fast it does.
        shifted = self._mean(self.slopes) * scales
        stretched = self._mean(self.slopes * nodes) * scales + 1
        self.error = float((np.abs(shifted) + np.abs(stretched)).mean())

    def _mean(self, by_cluster: Floats) -> Floats:
        return np.asarray(np.einsum("kc,kc->c", self.shares, by_cluster))

    def point(self, with_curvature: bool) -> Point:
        """The gradient is the mean score, and the information is its own mean less the score's variance (Louis).

        In a large cluster those two nearly cancel, which would magnify the rule's error. So z is measured from a
        centre that drifts with the parameters as the mode does. That leaves the integral as it is, adds drift * h'(z)
        to the score, and takes drift**2 * precision from the information.
        """
        block, deviation, z = self.block, self.deviation, self.z
        row_shares = block.by_row(self.shares)
        variances = np.einsum("kr,kr->r", row_shares, self.variances)
        precisions = 1 + deviation**2 * block.by_cluster(variances)
        variances_by_z = np.einsum("kr,kr->r", block.by_row(self.shares * z), self.variances)
        row_drifts = block.by_row(-deviation / precisions) * variances  # The drift with beta is X.T @ this.
        drifts = (self._mean(self.cluster_residuals) - deviation * block.by_cluster(variances_by_z)) / precisions

        mean_slopes = self._mean(self.slopes)
        mean_residuals = np.einsum("kr,kr->r", row_shares, self.residuals)
        scores = z * self.cluster_residuals + drifts * self.slopes
        mean_scores = self._mean(scores)
        gradient = block.matrix.sums(mean_residuals + row_drifts * block.by_row(mean_slopes))
        gradient = np.append(gradient, mean_scores.sum())
        if not with_curvature:
            return Point(self.value, gradient, None)

        corner = self._mean(z**2 * block.by_cluster(self.variances)).sum()
        information = bordered(block.matrix.block_gram(variances), block.matrix.sums(variances_by_z), corner)
        roots = np.sqrt(precisions)[None]
        information -= block.outer_sums(row_drifts * block.by_row(roots), drifts * roots)
        departures = block.by_row(self.slopes - mean_slopes)
        departures *= row_drifts
        departures += self.residuals
        departures -= mean_residuals
        roots = np.sqrt(self.shares)
        departures *= block.by_row(roots)
        information -= block.outer_sums(departures, (scores - mean_scores) * roots)
        return Point(self.value, gradient, information)
