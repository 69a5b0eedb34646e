"""The calibration intercept and slope: two logistic regressions of the outcome on the scores' log-odds."""

import math
from typing import NamedTuple

import numpy as np

from app.evaluation.scores import Scores
from app.numerics.arrays import Floats
from app.numerics.intervals import wald
from app.numerics.likelihood import Likelihood, fit
from app.numerics.linear_algebra import invert
from app.numerics.matrix import Matrix
from app.schema import Estimate

MOST_STEPS = 60
NARROWEST_SPREAD = 1e-9  # Of the log-odds, for a slope.
ROWS_PER_BIN = 32
MOST_BINS = 2**14
WORTH_BINNING = 30_000  # Rows.


class _Points(NamedTuple):
    """What the regressions are fitted to: rows, or bins of them."""

    log_odds: Floats
    signs: Floats
    mass: Floats | None

    def shift(self) -> Likelihood:
        """Of an intercept, with the slope held at 1."""
        return Likelihood(Matrix(np.ones((1, len(self.signs)))), self.signs, self.mass, offset=self.log_odds)

    def line(self, centre: float, spread: float) -> Likelihood:
        """Of an intercept and a slope, on the standardised log-odds."""
        design = np.ones((2, len(self.signs)))
        np.divide(self.log_odds - centre, spread, out=design[1])
        return Likelihood(Matrix(design), self.signs, self.mass)


def _binned(scores: Scores, log_odds: Floats) -> _Points:
    """Each outcome's mean in narrow bins. From a fit to these, one pass over the rows usually reaches the exact one."""
    count = min(len(scores) // ROWS_PER_BIN, MOST_BINS)
    starts = np.unique(np.searchsorted(log_odds, np.linspace(log_odds[0], log_odds[-1], count, endpoint=False)))
    sides = [scores.mass_or_ones * is_side for is_side in (scores.outcome, ~scores.outcome)]
    mass = np.concatenate([np.add.reduceat(side, starts) for side in sides])
    totals = np.concatenate([np.add.reduceat(side * log_odds, starts) for side in sides])
    filled = mass > 0
    return _Points(totals[filled] / mass[filled], np.repeat([1.0, -1.0], len(starts))[filled], mass[filled])


def _better_start(binned: Likelihood, start: Floats) -> Floats:
    found = fit(binned, start, final_curvature=False, most_steps=MOST_STEPS)
    return found.beta if found.converged else start


def _last_coefficient(likelihood: Likelihood, start: Floats, scores: Scores, z: float, scale: float = 1.0) -> Estimate:
    found = fit(likelihood, start, most_steps=MOST_STEPS)
    inverse = invert(found.point.curvature) if found.converged and found.point.curvature is not None else None
    if inverse is None:
        return Estimate()
    covariance = inverse.matrix
    if scores.weights is not None:
        residuals = likelihood.by_row(found.beta).residuals
        meat = likelihood.matrix.gram(residuals**2 * scores.weights / likelihood.frequencies)
        covariance = covariance @ meat @ covariance
    std_error = None if scores.clusters is not None else math.sqrt(max(covariance[-1, -1], 0)) / scale
    return wald(found.beta[-1] / scale, std_error, z)


def _outcomes_overlap(scores: Scores) -> bool:
    """Whether each outcome has a score above one of the other's. The slope is finite only then."""
    sides = (scores.outcome, ~scores.outcome)
    lowest = [scores.score[side.argmax()] for side in sides]
    highest = [scores.score[::-1][side[::-1].argmax()] for side in sides]
    return bool(max(lowest) < min(highest))


def intercept_and_slope(scores: Scores, log_odds: Floats, z: float) -> tuple[Estimate, Estimate]:
    """For scores in order that have both outcomes. The intercept is that with the slope held at 1."""
    rows = _Points(log_odds, scores.signs, scores.mass)
    bins = _binned(scores, log_odds) if len(scores) >= WORTH_BINNING else None
    start = np.zeros(1) if bins is None else _better_start(bins.shift(), np.zeros(1))
    intercept = _last_coefficient(rows.shift(), start, scores, z)

    centre, spread = float(log_odds.mean()), float(log_odds[-1] - log_odds[0]) / 4
    if spread <= NARROWEST_SPREAD or not _outcomes_overlap(scores):
        return intercept, Estimate()
    start = np.array([centre, spread])  # The scores as they are.
    if bins is not None:
        start = _better_start(bins.line(centre, spread), start)
    return intercept, _last_coefficient(rows.line(centre, spread), start, scores, z, spread)
