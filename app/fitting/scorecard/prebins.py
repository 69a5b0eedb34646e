"""The narrow bins that a scorecard's bins are made of, cut at round numbers. None of this sees the outcome."""

import math
from dataclasses import dataclass
from decimal import Decimal
from itertools import count, pairwise

import numpy as np

from app.fitting.spread import Spread
from app.model.artifact import Factor, Feature
from app.model.terms import Inputs
from app.numerics.arrays import Bools, Floats, Ints, Rows
from app.tables.levels import MISSING

MOST_PREBINS = 50
ROUND_STEPS = (Decimal(5), Decimal(1))  # Times a power of ten.


def roundest(above: float, at_most: float) -> float:
    """The number in this range that is a multiple of the largest round step; the middle one, if there are several."""
    if above < 0 <= at_most:
        return 0.0
    low, high = Decimal(repr(above)), Decimal(repr(at_most))
    powers = count(max(abs(low), abs(high)).adjusted(), -1)
    steps = (step.scaleb(power) for power in powers for step in ROUND_STEPS)
    step = next(step for step in steps if math.floor(low / step) < math.floor(high / step))
    cut = float((math.floor(low / step) + 1 + math.floor(high / step)) // 2 * step)
    return cut if cut > above else at_most  # Between neighbouring floats, it can round down to the lower.


def round_cuts(spread: Spread) -> list[float]:
    """The roundest number near each of some even quantiles, and a cut on both sides of a value that many rows share."""
    values = spread.values
    if len(values) <= MOST_PREBINS:
        return [roundest(low, high) for low, high in pairwise(values.tolist())]
    capped = spread.capped_rows(MOST_PREBINS)
    marks = np.unique(spread.at((np.arange(MOST_PREBINS) + 0.5) / MOST_PREBINS, capped)).tolist()
    # The ranges overlap, so that a number which is rounder than its neighbours takes their place.
    ranges = list(zip(marks, marks[2:], strict=False))
    for at in np.searchsorted(values, spread.spikes):
        ranges += pairwise(values[max(at - 1, 0) : at + 2].tolist())
    return sorted({roundest(low, high) for low, high in ranges})


@dataclass(frozen=True)
class Prebins:
    """One feature's rows by level, or by band between the cuts."""

    feature: Feature
    cuts: list[float]
    codes: Ints

    @property
    def size(self) -> int:
        return len(self.feature.levels) or len(self.cuts) + 1 + self.feature.nullable

    @property
    def is_missing(self) -> Bools:
        """For each pre-bin, whether it is that of the missing values."""
        if self.feature.levels:
            return np.array([level == MISSING for level in self.feature.levels])
        return np.arange(self.size) > len(self.cuts)

    @property
    def factor(self) -> Factor:
        """With a bin for each pre-bin."""
        each_alone = list(range(len(self.feature.levels)))
        return Factor(column=self.feature.column, kind="bins", knots=self.cuts, bin_of_level=each_alone)


def prebin(feature: Feature, inputs: Inputs, counts: Floats | None) -> Prebins:
    values = inputs.values[feature.column]
    if feature.levels:
        return Prebins(feature, [], values)
    known: Rows = inputs.absent[feature.column] == 0 if feature.nullable else slice(None)
    cuts = round_cuts(Spread.of(values[known], None if counts is None else counts[known]))
    codes = np.full(len(values), len(cuts) + 1, np.uint8)
    codes[known] = np.searchsorted(cuts, values[known], side="right")
    return Prebins(feature, cuts, codes)
