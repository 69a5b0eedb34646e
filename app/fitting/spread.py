"""How a number's rows are spread over its values, from which knots and cuts are placed."""

from typing import NamedTuple

import numpy as np

from app.model.artifact import Feature
from app.numerics.arrays import Floats, Ints, evenly_spaced, sum_by

GLANCE_ROWS = 5000
SPIKE = 0.1  # The share of rows from which one value may have a height of its own.


class Spread(NamedTuple):
    """A column's different values in rising order, and the rows at each."""

    values: Floats
    rows: Floats

    @classmethod
    def of(cls, values: Floats, counts: Floats | None) -> "Spread":
        if counts is None:  # A plain sort, which is several times quicker.
            distinct, rows = np.unique(values, return_counts=True)
            return cls(distinct, rows.astype(np.float64))
        distinct, which = np.unique(values, return_inverse=True)
        return cls(distinct, sum_by(which, counts))

    @property
    def spikes(self) -> Floats:
        return np.asarray(self.values[self.rows >= SPIKE * self.rows.sum()])

    def capped_rows(self, steps: int) -> Floats:
        """With a tied value counted as one of so many even steps at most, so that a spike leaves steps for the rest."""
        rows = self.rows
        for _ in range(steps):
            if rows.max() <= (step := rows.sum() / steps):
                break
            rows = np.minimum(rows, step)
        return rows

    def at(self, shares: Floats, rows: Floats) -> Floats:
        ends = np.cumsum(rows)
        return np.asarray(self.values[np.searchsorted(ends, shares * ends[-1]).clip(max=len(ends) - 1)])


def binned(feature: Feature, values: Floats | Ints, count: int) -> Ints:
    """Levels as they are; numbers in up to `count` bins of about equal size, with tied values together."""
    if feature.levels:
        return values.astype(np.intp, copy=False)
    glance = np.sort(values[evenly_spaced(len(values), GLANCE_ROWS)])
    cuts = np.unique(glance if len(np.unique(glance)) <= count else glance[np.arange(1, count) * len(glance) // count])
    return np.asarray(sum((values > cut).view(np.uint8) for cut in cuts), np.intp)
