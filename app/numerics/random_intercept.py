"""The maximum of the marginal likelihood of a logistic model with a normal random intercept."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from app.numerics.arrays import TINY, Floats, Ints, sum_by
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import solver
from app.numerics.marginal_likelihood import MarginalLikelihood
from app.numerics.newton import Optimum, Point, WarmStart, maximise, step_size

LARGEST_DEVIATION = 30.0  # An intraclass correlation of 0.996.
LEAST_START = 0.25  # Zero can be a lesser peak, so the climb starts well away from it.
MOST_START = 2.0
START_STEPS = 4
ATTENUATION = 0.346  # Ignoring the intercepts divides beta by about sqrt(1 + this * their variance).
LONGEST_MOVE = 1.1  # Of the deviation, in one step. It is over 1 so that a step can reach zero.
SUSPECT_DISAGREEMENT = 0.25  # A second peak must gain about this much in each cluster, to pay for its variance.
HIGH_START = 8.0
DISTINCT_PEAKS = 0.01
CLIMB_TOLERANCE = 1e-4
AGREEMENT = 1e-4  # Between the estimates by one rule and by the next.
MOST_REFINEMENTS = 6
NEGLIGIBLE_DEVIATION = 1e-4
NEGLIGIBLE_GAIN = 1e-12  # Of the log-likelihood.


class VarianceRunsOff(Exception):
    """The likelihood still rises at the largest deviation that means anything."""

    def __init__(self, log_likelihood: float) -> None:
        self.log_likelihood = log_likelihood  # As far as it had risen.


@dataclass(frozen=True)
class RandomInterceptFit:
    """The estimate. At a deviation of zero it is the fit that ignores the clusters."""

    likelihood: MarginalLikelihood
    parameters: Floats  # beta, then the deviation.
    log_likelihood: float
    independent_log_likelihood: float  # The most at a deviation of zero.
    information: Floats | None  # Observed, of all the parameters; None at zero, or if it was not asked for.
    converged: bool = True

    @property
    def beta(self) -> Floats:
        return self.parameters[:-1]

    @property
    def deviation(self) -> float:
        return float(self.parameters[-1])

    @property
    def likelihood_ratio(self) -> float:
        """The statistic against a deviation of zero."""
        return 2 * (self.log_likelihood - self.independent_log_likelihood)


def _climbable(likelihood: MarginalLikelihood, parameters: Floats, with_curvature: bool) -> Point:
    """The likelihood is concave in beta, but not everywhere in the deviation.

    Where Newton's step in that would be too long or downhill, the curvature is raised to make it half the deviation.
    """
    deviation = max(abs(float(parameters[-1])), NEGLIGIBLE_DEVIATION)
    point = likelihood(parameters, with_curvature)
    if deviation > LARGEST_DEVIATION:
        raise VarianceRunsOff(point.value)
    if point.curvature is not None and (solve := solver(point.curvature[:-1, :-1])) is not None:
        # The slope and the bend along the ridge on which beta stays at its best.
        along = np.append(-solve(point.curvature[-1, :-1]), 1.0)
        slope, bend = abs(point.gradient @ along), point.curvature[-1] @ along
        if slope > LONGEST_MOVE * deviation * bend:
            point.curvature[-1, -1] += 2 * slope / deviation - bend
    return point


def _start(likelihood: Likelihood, clusters: Ints, independent: Floats) -> Floats:
    """From the variance between the clusters' residuals, as a meta-analysis would estimate it."""
    rows = likelihood.by_row(independent)
    residuals, variances, between = sum_by(clusters, rows.residuals), sum_by(clusters, rows.variances), 1.0
    for _ in range(START_STEPS):
        weights = (1 + between * variances) ** -2
        between = float(weights @ (residuals**2 - variances) / (weights @ variances**2 + TINY))
        between = min(max(between, LEAST_START**2), MOST_START**2)
    growth = math.sqrt(1 + ATTENUATION * between)
    return np.append(independent * growth, math.sqrt(between) * growth)


def _climb(likelihood: MarginalLikelihood, start: WarmStart, *, final_curvature: bool) -> Optimum:
    return maximise(
        partial(_climbable, likelihood),
        start.beta,
        solve=start.solve,
        reuse_curvature=True,
        final_curvature=final_curvature,
        reach=likelihood.reach,
        tolerance=CLIMB_TOLERANCE,
    )


def _higher_peak(likelihood: MarginalLikelihood, first: Optimum) -> tuple[MarginalLikelihood, Optimum]:
    """Where a term acts one way within clusters and another between them, the likelihood can have a second peak.

    It follows the effect within clusters, and lies at a larger deviation, so it is sought from above.
    """
    if abs(first.beta[-1]) > HIGH_START or likelihood.disagreement(first.beta) < SUSPECT_DISAGREEMENT:
        return likelihood, first
    other = likelihood.copy()
    try:
        second = _climb(other, WarmStart(np.append(first.beta[:-1], HIGH_START)), final_curvature=False)
    except VarianceRunsOff as flat:
        if flat.log_likelihood > first.point.value:
            raise
        return likelihood, first
    is_higher = second.converged and second.point.value > first.point.value
    is_elsewhere = abs(second.beta[-1]) > abs(first.beta[-1]) + DISTINCT_PEAKS
    return (other, second) if is_higher and is_elsewhere else (likelihood, first)


def _verified(likelihood: MarginalLikelihood, found: Optimum) -> Optimum:
    """Climb on by finer rules until one moves the estimate no further. The result has that rule's curvature."""
    for _ in range(MOST_REFINEMENTS):
        likelihood, coarse = likelihood.finer(), found.beta
        found = _climb(likelihood, WarmStart(coarse), final_curvature=True)
        if not found.converged or step_size(found.beta - coarse, coarse, likelihood.reach) < AGREEMENT:
            return found
    return Optimum(found.beta, found.point, converged=False)


def fit_random_intercept(
    likelihood: Likelihood, clusters: Ints, independent: Floats, start: WarmStart | None = None, *, verify: bool = True
) -> RandomInterceptFit:
    """`independent` is the estimate that ignores the clusters. Without `verify`, the fit has no information."""
    marginal = MarginalLikelihood(likelihood, clusters)
    found = _climb(marginal, start or WarmStart(_start(likelihood, clusters, independent)), final_curvature=False)
    if start is None and found.converged:
        marginal, found = _higher_peak(marginal, found)
    at_zero = likelihood(independent, False).value

    def is_zero(found: Optimum) -> bool:
        gain = found.point.value - at_zero
        return bool(abs(found.beta[-1]) < NEGLIGIBLE_DEVIATION or gain < NEGLIGIBLE_GAIN * abs(at_zero))

    if verify and found.converged and not is_zero(found):
        found = _verified(marginal, found)
    if found.converged and is_zero(found):
        return RandomInterceptFit(marginal, np.append(independent, 0.0), at_zero, at_zero, None)
    signs = np.append(np.ones(len(independent)), np.sign(found.beta[-1]))
    curvature = found.point.curvature if verify else None
    information = None if curvature is None else curvature * np.outer(signs, signs)
    return RandomInterceptFit(marginal, found.beta * signs, found.point.value, at_zero, information, found.converged)
