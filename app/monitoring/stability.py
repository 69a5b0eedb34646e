"""Samples of one column's bins against those of training: the size of each difference, and the evidence for it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betainc, chdtrc, xlogy

from app.numerics.arrays import TINY, Bools, Floats, Ints, sum_by

FEWEST_EXPECTED = 5  # Rows in a bin, on the smaller side, for the chi-squared distribution to hold.
EMPTY_BIN_ROWS = 0.5


def _pool_of_each_bin(expected: Floats) -> Ints:
    """For each sample, a number that a bin shares with those that it is pooled with. Small neighbours go together."""
    samples, bins = expected.shape
    is_small = expected < FEWEST_EXPECTED
    small = np.where(is_small, expected, 0.0)
    # No small bin fills half of such a stretch, so every pool but the last expects enough.
    stretch = (np.cumsum(small, axis=1) - small) // (2 * FEWEST_EXPECTED)
    pools = np.where(is_small, bins + stretch.astype(np.intp), np.arange(bins))
    totals = _sum_pools(expected, pools)
    is_enough = totals >= FEWEST_EXPECTED
    smallest = np.where(is_enough, totals, np.inf).argmin(axis=1)
    # What is left over joins the smallest pool, unless that would leave nothing to compare.
    is_left_over = ~is_enough[np.arange(samples)[:, None], pools] & (is_enough.sum(axis=1) > 1)[:, None]
    return np.where(is_left_over, smallest[:, None], pools)


def _sum_pools(counts: Floats, pools: Ints) -> Floats:
    samples, width = len(pools), 2 * pools.shape[1]
    cells = pools + width * np.arange(samples)[:, None]
    return sum_by(cells.ravel(), np.broadcast_to(counts, pools.shape).ravel(), samples * width).reshape(samples, width)


@dataclass(frozen=True)
class Samples:
    """Rows by bin. A design effect is how many of the rows are worth one independent row."""

    reference: Floats  # (bins,)
    current: Floats  # (samples, bins)
    reference_design_effect: float = 1.0
    current_design_effect: float = 1.0

    @cached_property
    def psi_by_bin(self) -> Floats:
        """(current − reference) ln(current / reference). A bin that is empty on one side has half a row there."""
        sizes = np.maximum(self.current.sum(axis=1, keepdims=True), TINY)
        before = np.where(self.reference > 0, self.reference, EMPTY_BIN_ROWS) / self.reference.sum()
        now = np.where(self.current > 0, self.current, EMPTY_BIN_ROWS) / sizes
        has_rows = ((self.reference > 0) | (self.current > 0)) & (sizes > TINY)
        return np.where(has_rows, (now - before) * (np.log(now) - np.log(before)), 0.0)

    @cached_property
    def psi(self) -> Floats:
        return np.asarray(self.psi_by_bin.sum(axis=1))

    @cached_property
    def _independent(self) -> tuple[Floats, Floats]:
        return self.reference / self.reference_design_effect, self.current / self.current_design_effect

    @cached_property
    def _share_of_current(self) -> Floats:
        """Of the two sides' rows together."""
        before, now = self._independent
        sizes = now.sum(axis=1, keepdims=True)
        return np.asarray(sizes / (sizes + before.sum()))

    @cached_property
    def _p_values(self) -> tuple[Floats, Floats]:
        """Of Pearson's test and of the likelihood-ratio test, on the pooled bins."""
        before, now = self._independent
        share = self._share_of_current
        pools = _pool_of_each_bin((before + now) * np.minimum(share, 1 - share))
        observed = np.array([_sum_pools(before, pools), _sum_pools(now, pools)])
        both = observed.sum(axis=0)
        expected = np.maximum([both * (1 - share), both * share], TINY)
        pearson = (np.square(observed - expected) / expected).sum(axis=(0, 2))
        deviance = np.maximum(2 * xlogy(observed, observed / expected).sum(axis=(0, 2)), 0)
        freedom = np.count_nonzero(both, axis=1) - 1
        by_pearson, by_deviance = np.where(freedom > 0, chdtrc(np.maximum(freedom, 1), [pearson, deviance]), 1.0)
        return by_pearson, by_deviance

    @property
    def pearson_p(self) -> Floats:
        return self._p_values[0]

    def _swollen_bin_p(self) -> Floats:
        """The exact chance that some bin has so many of its rows on the current side. It sees what pooling hides."""
        before, now = self._independent
        chances = np.where(now > 0, betainc(np.maximum(now, TINY), before + 1, self._share_of_current), 1.0)
        return np.asarray(chances.min(axis=1) * len(before))

    def are_significant(self, alpha: float) -> Bools:
        """So far into the tail, Pearson's test overstates a swollen bin and the other an empty one: both must agree."""
        return np.asarray(np.minimum(np.maximum(*self._p_values), self._swollen_bin_p()) < alpha / 2)
