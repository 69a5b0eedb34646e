"""The merging of ordered pre-bins that has the most information value, found exactly by dynamic programming.

The state is the last bin, as a pair of edges, with the number of bins so far and the leg of the trend. A bin may follow
any that ends where it starts and whose log-odds lie on the right side of its own. Sorting those once makes each step a
running maximum, so that a step costs the square of the number of pre-bins.
"""

from typing import NamedTuple

import numpy as np

from app.numerics.arrays import Floats

PRIOR_ROWS = 1.0  # Of the rarer outcome. Each bin gets them, with as many of the other as keep the overall rate.
RISE, FALL = 1, -1

Trend = tuple[int, ...]  # The direction of each leg: `(RISE, FALL)` is a peak. Later legs may go unused.


class Totals(NamedTuple):
    """The rows of each outcome in a whole column."""

    positives: float
    negatives: float

    @property
    def rate(self) -> float:
        return self.positives / (self.positives + self.negatives)

    @property
    def information(self) -> float:
        """An information value times this is about a chi-squared statistic."""
        return self.negatives * self.rate

    def relative_log_odds(self, positives: Floats, negatives: Floats) -> Floats:
        """Minus the weight of evidence, drawn towards 0 so that it is finite in a bin of one outcome or of none."""
        prior = PRIOR_ROWS / min(self)
        return np.asarray(np.log((positives / self.positives + prior) / (negatives / self.negatives + prior)))


class Merging(NamedTuple):
    """The first pre-bin of each bin but the first, and the information value less the cost of those cuts."""

    cuts: list[int]
    worth: float


class _Leg:
    """Which bins may come before which, in one direction. Matrices are indexed by a bin's first edge and its last."""

    def __init__(self, heights: Floats) -> None:
        self.heights = heights
        self._order = np.argsort(heights, axis=0)
        self._edges = np.arange(len(heights))
        self._lower = np.count_nonzero(heights[:, :, None] < heights[None, :, :], axis=0)

    def best_before(self, worth: Floats) -> Floats:
        """For each bin, the most that a merging is worth which ends at its start, in a lower bin."""
        running = np.full((len(worth) + 1, len(worth)), -np.inf)
        np.maximum.accumulate(worth[self._order, self._edges], axis=0, out=running[1:])
        return np.asarray(running[self._lower, self._edges[:, None]])

    def choices_before(self, worth: Floats, start: int, end: int) -> Floats:
        """For one bin, the worth of each such merging, by the start of its last bin."""
        is_lower = self.heights[:, start] < self.heights[start, end]
        return np.asarray(np.where(is_lower, worth[:, start], -np.inf))


class BinSearch:
    """The mergings of some pre-bins into bins of at least `least_rows`."""

    def __init__(self, positives: Floats, negatives: Floats, totals: Totals, least_rows: float) -> None:
        def between_edges(rows: Floats) -> Floats:
            ends = np.append(0.0, np.cumsum(rows))
            return np.asarray(np.maximum(ends - ends[:, None], 0.0))

        positives, negatives = between_edges(positives), between_edges(negatives)
        heights = totals.relative_log_odds(positives, negatives)
        values = (positives / totals.positives - negatives / totals.negatives) * heights
        is_allowed = (positives + negatives >= least_rows) & (positives + negatives > 0)
        is_allowed[0, -1] = True
        self._values = np.where(is_allowed, values, -np.inf)
        self._legs = {direction: _Leg(direction * heights) for direction in (RISE, FALL)}

    def best(self, trend: Trend, most_bins: int, cost_of_cut: float) -> Merging:
        """Among those whose log-odds follow the trend strictly."""
        legs, gains = [self._legs[direction] for direction in trend], self._values - cost_of_cut
        # By cuts made, legs open, and the last bin's two edges.
        worth = np.full((min(most_bins, len(gains) - 1), len(legs), *gains.shape), -np.inf)
        worth[0, :, 0] = self._values[0]
        for made in range(1, len(worth)):
            by_leg = [gains + leg.best_before(before) for leg, before in zip(legs, worth[made - 1], strict=True)]
            worth[made] = np.maximum.accumulate(by_leg)

        finished = worth[:, -1, :, -1]
        count, start = divmod(int(finished.argmax()), len(gains))
        cuts, end, open_legs = [], len(gains) - 1, len(legs)
        for made in reversed(range(count)):
            cuts.append(start)
            choices = np.array([legs[at].choices_before(worth[made, at], start, end) for at in range(open_legs)])
            leg, earlier = divmod(int(choices.argmax()), len(gains))
            start, end, open_legs = earlier, start, leg + 1
        return Merging(cuts[::-1], float(finished.max()))
