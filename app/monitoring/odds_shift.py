"""The evidence that the true log-odds lie further from the model's than is tolerated, and since which row."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from app.monitoring.known import latest_starts
from app.numerics.arrays import Floats, Ints, Rows, sum_by

# The shifts that the alternative is a mixture of, as distances beyond the tolerated one.
ALTERNATIVES = np.array([0.1, 0.25, 0.5, 1.0, 2.0])
FEWEST_LATEST = 25  # Rows after the last starting point.
STARTS_STEP = math.sqrt(2)
# Rows are summed in narrow bands of log-odds, so that the cost of a shift does not grow with them.
BAND_WIDTH, WIDEST_LOG_ODDS = 0.125, 12
BANDS = int(2 * WIDEST_LOG_ODDS / BAND_WIDTH) + 1
LARGEST_SHIFT = 30.0
HALVINGS = 30


def _log_normaliser(probability: Floats, shift: Floats | float) -> Floats:
    """Shifting a row's log-odds adds `outcome × shift` less this to its log-likelihood."""
    return np.asarray(np.log1p(probability * np.expm1(shift)))


@dataclass(frozen=True)
class Trials:
    """Rows in the order of time."""

    probability: Floats
    positive: Floats  # Its mass, if the row is positive.
    mass: Floats
    counts: Floats | None
    times: Floats | None

    def take(self, rows: Rows) -> "Trials":
        counts, times = (None if array is None else array[rows] for array in (self.counts, self.times))
        return Trials(self.probability[rows], self.positive[rows], self.mass[rows], counts, times)

    @property
    def n(self) -> int:
        return len(self.mass) if self.counts is None else int(self.counts.sum())


class ShiftLikelihood:
    """The likelihood of a common shift of the log-odds, from each of several starting points to the last row."""

    def __init__(self, trials: Trials, design_effect: float) -> None:
        self.trials, self.design_effect = trials, design_effect
        self.starts: Ints = np.zeros(1, np.intp)
        if trials.times is not None:
            self.starts = latest_starts(trials.times, trials.counts, FEWEST_LATEST, STARTS_STEP)
        with np.errstate(divide="ignore"):
            log_odds = np.log(trials.probability / (1 - trials.probability)).clip(-WIDEST_LOG_ODDS, WIDEST_LOG_ODDS)
        blocks = np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(log_odds)))
        cells = blocks * BANDS + ((log_odds + WIDEST_LOG_ODDS) / BAND_WIDTH).astype(np.intp)
        mass, expected = sum_by(cells, trials.mass), sum_by(cells, trials.mass * trials.probability)
        filled = np.flatnonzero(mass)
        self._blocks, self._mass, self._probability = filled // BANDS, mass[filled], expected[filled] / mass[filled]
        self._positives = np.add.reduceat(trials.positive, self.starts)

    @property
    def information(self) -> float:
        """Of one row about the shift: the mean of p(1 − p)."""
        return float(np.average(self._probability * (1 - self._probability), weights=self._mass))

    def _log_likelihoods(self, shifts: Floats) -> Floats:
        """Against no shift: (shifts, starts)."""
        by_cell = self._mass * _log_normaliser(self._probability, shifts[:, None])
        first_cells = np.searchsorted(self._blocks, np.arange(len(self.starts)))
        by_block = shifts[:, None] * self._positives - np.add.reduceat(by_cell, first_cells, axis=1)
        return np.cumsum(by_block[:, ::-1], axis=1)[:, ::-1] / self.design_effect

    def evidence(self, tolerance: float) -> tuple[float, int]:
        """The log of the mixed likelihood ratio, and the starting point that adds most to it.

        Each ratio is a supermartingale under any shift within the tolerance, so by Ville's inequality it ever reaches
        c with a chance of at most 1/c. The first row has half of the starting points' weight.
        """
        shifts = tolerance + np.append(0.0, ALTERNATIVES)
        sides = np.array([self._log_likelihoods(shifts), self._log_likelihoods(-shifts)])
        ratios = (sides[:, 1:] - sides[:, :1]).reshape(-1, len(self.starts))
        weights = np.ones(len(self.starts))
        weights[0] = max(len(self.starts) - 1, 1)
        weighted = ratios + np.log(weights / (weights.sum() * len(ratios)))
        return float(logsumexp(weighted)), int(ratios.max(axis=0).argmax())

    def best_shift(self, start: int = 0) -> float:
        """That at which the rows from a starting point on expect as many positives as they have, by bisection."""
        later = self._blocks >= start
        probability, mass, positives = self._probability[later], self._mass[later], self._positives[start:].sum()
        low, high = -LARGEST_SHIFT, LARGEST_SHIFT
        for _ in range(HALVINGS):
            shift = (low + high) / 2
            raised = probability * math.exp(shift)
            low, high = (shift, high) if mass @ (raised / (1 - probability + raised)) < positives else (low, shift)
        return (low + high) / 2

    def first_shifted_row(self, start: int) -> int:
        """The likeliest row at which the shift that is seen from this starting point began."""
        trials = self.trials
        if trials.times is None:
            return 0
        shift = self.best_shift(start)
        gains = trials.positive * shift - trials.mass * _log_normaliser(trials.probability, shift)
        moments = np.flatnonzero(np.diff(trials.times, prepend=-np.inf))
        return int(moments[(np.cumsum(gains) - gains)[moments].argmin()])
