"""The profile-likelihood interval of a random intercept's standard deviation. Unlike Wald's, it holds near zero."""

import math

import numpy as np

from app.numerics.arrays import TINY, Floats
from app.numerics.linear_algebra import solver
from app.numerics.newton import Point, maximise
from app.numerics.random_intercept import LARGEST_DEVIATION, RandomInterceptFit

BETA_TOLERANCE = 1e-3
ROOT_TOLERANCE = 0.01  # One more Newton step follows.
MOST_TRIALS = 40
FIRST_TRIAL_FROM_ZERO = 0.25
MOST_GROWTH = 2.0  # Of the deviation, from one trial to the next.


class _Profile:
    """The likelihood with beta at its best for each deviation. Each fit starts from the last."""

    def __init__(self, fit: RandomInterceptFit) -> None:
        self.likelihood, self.top = fit.likelihood.copy(), fit.log_likelihood
        self.beta, self.deviation = fit.beta, fit.deviation
        self.solve, self.drift = None, np.zeros(len(fit.beta))
        if fit.information is not None and (solve := solver(fit.information[:-1, :-1])) is not None:
            self.solve, self.drift = solve, -solve(fit.information[-1, :-1])

    def root_and_slope(self, deviation: float) -> tuple[float, float]:
        """The square root of the likelihood-ratio statistic, and its derivative in the deviation."""
        gradients: list[Floats] = []

        def at_this_deviation(beta: Floats, with_curvature: bool) -> Point:
            value, gradient, curvature, _ = self.likelihood(np.append(beta, deviation), with_curvature)
            gradients.append(gradient)
            return Point(value, gradient[:-1], None if curvature is None else curvature[:-1, :-1])

        found = maximise(
            at_this_deviation,
            self.beta + self.drift * (deviation - self.deviation),
            solve=self.solve,
            reuse_curvature=True,
            final_curvature=False,
            reach=self.likelihood.reach[:-1],
            tolerance=BETA_TOLERANCE,
        )
        if not found.converged or found.solve is None:
            return math.nan, math.nan
        self.beta, self.deviation, self.solve = found.beta, deviation, found.solve
        last_gain = found.point.gradient @ found.solve(found.point.gradient) / 2
        root = math.sqrt(max(2 * (self.top - found.point.value - float(last_gain)), TINY))
        return root, float(-gradients[-1] @ np.append(self.drift, 1.0) / root)


def _bound(fit: RandomInterceptFit, z: float, trial: float, outside: float) -> float | None:
    """Newton's method on the root, kept between a deviation inside the interval and one `outside` it."""
    profile, inside = _Profile(fit), fit.deviation
    for _ in range(MOST_TRIALS):
        root, slope = profile.root_and_slope(trial)
        if math.isnan(root) or (root < z and trial >= LARGEST_DEVIATION):
            return None
        inside, outside = (trial, outside) if root < z else (inside, trial)
        newton = trial + (z - root) / (slope or TINY)
        is_between = min(inside, outside) <= newton <= max(inside, outside)
        if abs(root - z) < ROOT_TOLERANCE:
            return newton if is_between else trial
        trial = min(newton if is_between else (inside + outside) / 2, MOST_GROWTH * trial, LARGEST_DEVIATION)
    return None


def deviation_interval(fit: RandomInterceptFit, z: float) -> tuple[float | None, float | None]:
    """The deviations that a likelihood-ratio test at `z` does not reject. None for a bound that cannot be found."""
    solve = None if fit.information is None else solver(fit.information)
    if solve is None:
        return 0.0, _bound(fit, z, FIRST_TRIAL_FROM_ZERO, math.inf)
    # The first trials are Wald's bounds for the logarithm.
    std_error = math.sqrt(solve(np.append(np.zeros(len(fit.beta)), 1.0))[-1])
    factor = math.exp(min(z * std_error / fit.deviation, math.log(MOST_GROWTH)))
    low = _bound(fit, z, fit.deviation / factor, 0.0) if fit.likelihood_ratio > z**2 else 0.0
    return low, _bound(fit, z, min(fit.deviation * factor, LARGEST_DEVIATION), math.inf)
