"""The evidence that the true log-odds lie further from the model's than is tolerated, and since which row."""

import math

import numpy as np

from app.monitoring.trials import BANDS, Trials, errors_to_try, log_normaliser, mixed_evidence
from app.numerics.arrays import Floats, sum_by

LARGEST_SHIFT = 30.0
HALVINGS = 30


class ShiftLikelihood:
    """The likelihood of a common shift of the log-odds, from each of several starting points to the last row."""

    def __init__(self, trials: Trials, design_effect: float) -> None:
        self.trials, self.design_effect = trials, design_effect
        self.starts = trials.starts()
        cells = trials.cells(self.starts)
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
        by_cell = self._mass * log_normaliser(self._probability, shifts[:, None])
        first_cells = np.searchsorted(self._blocks, np.arange(len(self.starts)))
        by_block = shifts[:, None] * self._positives - np.add.reduceat(by_cell, first_cells, axis=1)
        return np.cumsum(by_block[:, ::-1], axis=1)[:, ::-1] / self.design_effect

    def evidence(self, tolerance: float) -> tuple[float, int]:
        """The log of the mixed likelihood ratio, and the starting point that adds most to it.

        Each ratio is a supermartingale under any shift within the tolerance, so by Ville's inequality it ever reaches
        c with a chance of at most 1/c.
        """
        return mixed_evidence(self._log_likelihoods(errors_to_try(tolerance)))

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
        return self.trials.likeliest_first_row(self.best_shift(start))
