"""Outcomes in the order of time, summed in narrow bands of log-odds, for the tests of calibration to share."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from app.evaluation.scores import Scores
from app.monitoring.known import latest_starts
from app.numerics.arrays import Floats, Ints, Rows

# The errors that an alternative is a mixture of, in log-odds beyond the tolerated one.
ALTERNATIVES = np.array([0.1, 0.25, 0.5, 1.0, 2.0])
FEWEST_LATEST = 25  # Rows after the last starting point.
STARTS_STEP = math.sqrt(2)
# The bands keep the cost of trying an error from growing with the rows.
BAND_WIDTH, WIDEST_LOG_ODDS = 0.125, 12
BANDS = int(2 * WIDEST_LOG_ODDS / BAND_WIDTH) + 1


def log_odds_of(probability: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(probability / (1 - probability)).clip(-WIDEST_LOG_ODDS, WIDEST_LOG_ODDS))


def log_normaliser(probability: Floats, shift: Floats | float) -> Floats:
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

    @classmethod
    def of(cls, scores: Scores, times: Floats | None) -> "Trials":
        mass = scores.mass_or_ones
        return cls(scores.score, mass * scores.outcome, mass, scores.counts, times)

    def take(self, rows: Rows) -> "Trials":
        counts, times = (None if array is None else array[rows] for array in (self.counts, self.times))
        return Trials(self.probability[rows], self.positive[rows], self.mass[rows], counts, times)

    @property
    def n(self) -> int:
        return len(self.mass) if self.counts is None else int(self.counts.sum())

    @property
    def mean_probability(self) -> float:
        return float(np.average(self.probability, weights=self.mass))

    @property
    def observed_rate(self) -> float:
        return float(self.positive.sum() / self.mass.sum())

    def starts(self) -> Ints:
        """The rows from which an error may have begun."""
        if self.times is None:
            return np.zeros(1, np.intp)
        return latest_starts(self.times, self.counts, FEWEST_LATEST, STARTS_STEP)

    def cells(self, starts: Ints) -> Ints:
        """Each row's band, plus `BANDS` for every starting point before its own."""
        blocks = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(self.mass)))
        return blocks * BANDS + ((log_odds_of(self.probability) + WIDEST_LOG_ODDS) / BAND_WIDTH).astype(np.intp)

    def likeliest_first_row(self, shift: Floats | float) -> int:
        """At which this shift of the log-odds began, whether it is common or each row's own."""
        if self.times is None:
            return 0
        gains = self.positive * shift - self.mass * log_normaliser(self.probability, shift)
        moments = np.flatnonzero(np.diff(self.times, prepend=-np.inf))
        return int(moments[(np.cumsum(gains) - gains)[moments].argmin()])


def errors_to_try(tolerance: float) -> Floats:
    """Upwards and then downwards; on each side, the tolerated error comes first."""
    return np.outer([1, -1], tolerance + np.append(0.0, ALTERNATIVES)).ravel()


def mixed_evidence(log_likelihoods: Floats) -> tuple[float, int]:
    """The log of the mixed likelihood ratio, and the starting point that adds most to it.

    There is a row for each of `errors_to_try`, and a column for each starting point. The first has half their weight.
    """
    starts = log_likelihoods.shape[1]
    sides = log_likelihoods.reshape(2, -1, starts)
    ratios = (sides[:, 1:] - sides[:, :1]).reshape(-1, starts)
    weights = np.ones(starts)
    weights[0] = max(starts - 1, 1)
    weighted = ratios + np.log(weights / (weights.sum() * len(ratios)))
    return float(logsumexp(weighted)), int(ratios.max(axis=0).argmax())
