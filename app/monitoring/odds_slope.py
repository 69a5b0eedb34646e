"""The evidence that the probabilities are too extreme or too timid, whatever their mean, and since which row."""

import math

import numpy as np
from scipy.special import expit

from app.monitoring.trials import BANDS, Trials, errors_to_try, log_odds_of, mixed_evidence
from app.numerics.arrays import TINY, Floats, sum_by

# Of the log-odds. The least keeps scores that hardly vary from being asked for a slope, and the most keeps a slope
# within about a tenth of 1 tolerated.
LEAST_SPREAD, MOST_SPREAD = 0.25, 2.0
FURTHEST = 3.0  # In spreads. A row beyond counts as if it lay here, so that a stray value cannot raise the alarm.
LARGEST_SHIFT = 16.0
HALVINGS = 20


class TiltLikelihood:
    """The likelihood of a tilt, from each of several starting points to the last row.

    A tilt moves each row's log-odds in proportion to its distance from the centre, in spreads. So it is in the units
    of a shift, and stands for a calibration slope of 1 + tilt / spread. Each tilt is given the shift that suits it.
    """

    def __init__(self, trials: Trials, design_effect: float) -> None:
        self.trials, self.design_effect = trials, design_effect
        starts = trials.starts()
        cells = trials.cells(starts)

        def to_last_row(values: Floats) -> Floats:
            by_block = sum_by(cells, values, len(starts) * BANDS).reshape(-1, BANDS)
            return np.cumsum(by_block[::-1], axis=0)[::-1]

        mass, positives, expected = map(to_last_row, (trials.mass, trials.positive, trials.mass * trials.probability))
        filled = mass[0] > 0
        self._mass, self._positives = mass[:, filled], positives[:, filled]  # (starts, bands)
        self._log_odds = log_odds_of(np.minimum(expected[0, filled] / mass[0, filled], 1.0))
        information = np.maximum(self._mass[0] * expit(self._log_odds) * expit(-self._log_odds), TINY)
        self._centre = float(np.average(self._log_odds, weights=information))
        spread = math.sqrt(np.average(np.square(self._log_odds - self._centre), weights=information))
        self._spread = min(max(spread, LEAST_SPREAD), MOST_SPREAD)

    def _distances(self, log_odds: Floats) -> Floats:
        return ((log_odds - self._centre) / self._spread).clip(-FURTHEST, FURTHEST)

    def _profile(self, tilts: Floats) -> tuple[Floats, Floats]:
        """The log-likelihoods, and the shifts at which as many positives are expected as seen: (tilts, starts)."""
        tilted = (self._log_odds + np.outer(tilts, self._distances(self._log_odds)))[:, None]
        shifts, seen = np.zeros((len(tilts), len(self._mass), 1)), self._positives.sum(axis=1, keepdims=True)
        for halving in range(1, HALVINGS + 1):
            expected = (self._mass * expit(tilted + shifts)).sum(axis=2, keepdims=True)
            shifts += np.sign(seen - expected) * LARGEST_SHIFT / 2**halving
        by_band = self._positives * (tilted + shifts) - self._mass * np.logaddexp(0, tilted + shifts)
        return by_band.sum(axis=2) / self.design_effect, shifts[:, :, 0]

    def first_tilted_row(self, tolerance: float, least_evidence: float) -> int | None:
        """The likeliest row at which a tilt beyond the tolerance began; None if the evidence for one falls short."""
        tilts = errors_to_try(tolerance)
        log_likelihoods, shifts = self._profile(tilts)
        evidence, start = mixed_evidence(log_likelihoods)
        if evidence < least_evidence:
            return None
        best = int(log_likelihoods[:, start].argmax())
        distances = self._distances(log_odds_of(self.trials.probability))
        return self.trials.likeliest_first_row(shifts[best, start] + tilts[best] * distances)
