"""One column's bins, and the evidence in them, from the outcomes in its pre-bins.

Rows are counted here by what they are worth as independent rows, so weights and clusters make the evidence weaker.
"""

from typing import NamedTuple

import numpy as np

from app.fitting.scorecard.prebins import MOST_PREBINS, Prebins
from app.numerics.arrays import TINY, Floats, Ints, sum_by
from app.numerics.optimal_bins import FALL, PRIOR_ROWS, RISE, BinSearch, Totals

MOST_BINS = 8  # Besides that of the missing values.
LEAST_SHARE = 0.05
LEAST_ROWS = 20
# These three are in units of a chi-squared statistic.
COST_OF_CUT = 1.0
COST_OF_TURN = 8.0  # What a peak or a valley must gain over the best steady trend.
OPTIMISM_OF_CUT = 1.0  # What a chosen cut gains by chance.


class Evidence(NamedTuple):
    """What a column says of the outcome, taken alone. The logistic fit gives it a weight."""

    log_odds: Floats  # For each pre-bin, from the overall log-odds.
    optimism: float  # The log-likelihood that it gains at a weight of 1 only because it was made from these rows.


class _Tally(NamedTuple):
    """The rows of each outcome, in each of some bins."""

    positives: Floats
    negatives: Floats

    @property
    def rows(self) -> Floats:
        return self.positives + self.negatives

    @property
    def totals(self) -> Totals:
        return Totals(float(self.positives.sum()), float(self.negatives.sum()))

    def merged(self, bins: Ints) -> "_Tally":
        return _Tally(sum_by(bins, self.positives), sum_by(bins, self.negatives))


def _bins_from(cuts: list[int], size: int) -> Ints:
    return np.searchsorted(cuts, np.arange(size), side="right")


def _least_rows(rows: Floats) -> float:
    return min(LEAST_ROWS, LEAST_SHARE * float(rows.sum()))


def _number_evidence(tally: _Tally, direction: int) -> Evidence:
    """`direction` is RISE or FALL if the caller has set it, and otherwise 0."""
    totals, rows = tally.totals, tally.rows
    # The fullest pre-bin is left out of the share, so that a rare flag or a mostly zero amount can still be cut.
    search = BinSearch(*tally, totals, max(_least_rows(rows), LEAST_SHARE * (rows.sum() - rows.max())))
    costs = {(RISE,): 0.0, (FALL,): 0.0, (RISE, FALL): COST_OF_TURN, (FALL, RISE): COST_OF_TURN}
    if direction:
        costs = {(direction,): 0.0}
    found = {trend: search.best(trend, MOST_BINS, COST_OF_CUT / totals.information) for trend in costs}
    cuts = found[max(costs, key=lambda trend: found[trend].worth * totals.information - costs[trend])].cuts
    bins = _bins_from(cuts, len(rows))
    choice_of_place = 1.0 if len(rows) > 2 else 0.0
    return Evidence(totals.relative_log_odds(*tally.merged(bins))[bins], OPTIMISM_OF_CUT * len(cuts) + choice_of_place)


def _credibility(tally: _Tally) -> Floats:
    """How far each level's own rate is believed, from 0 to 1, given how much the levels differ beyond chance.

    The variance between levels is DerSimonian and Laird's moment estimate.
    """
    rows, rate = tally.rows, tally.totals.rate
    chi_squared = float(((tally.positives - rate * rows) ** 2 / np.maximum(rows, TINY)).sum()) / (rate * (1 - rate))
    excess = max(chi_squared - (np.count_nonzero(rows) - 1), 0.0)
    between = excess / max(float(rows.sum() - rows @ rows / rows.sum()), PRIOR_ROWS)
    return np.asarray(rows * between / (rows * between + 1))


def _level_prebins(rates: Floats, rows: Floats) -> Ints:
    """Levels in rising order of rate. Many are grouped, by even steps both of rows and of rate."""
    if len(rates) <= MOST_PREBINS:
        return np.unique(rates, return_inverse=True)[1]
    order = np.argsort(rates)
    by_rows = rates[order][np.searchsorted(np.cumsum(rows[order]), np.linspace(0, rows.sum(), MOST_PREBINS // 2)[:-1])]
    edges = np.union1d(by_rows, np.linspace(rates.min(), rates.max(), MOST_PREBINS // 2))
    return np.unique(np.searchsorted(edges, rates, side="right"), return_inverse=True)[1]


def _level_evidence(tally: _Tally) -> Evidence:
    """Levels are merged by rates that are drawn towards the overall rate, or many small ones would look telling."""
    totals, rows, credibility = tally.totals, tally.rows, _credibility(tally)
    rates = totals.rate + credibility * (tally.positives / np.maximum(rows, TINY) - totals.rate)
    shrunk, prebins = _Tally(rows * rates, rows * (1 - rates)), _level_prebins(rates, rows)
    ordered = shrunk.merged(prebins)
    search = BinSearch(*ordered, totals, _least_rows(rows))
    cuts = search.best((RISE,), MOST_BINS, COST_OF_CUT / totals.information).cuts
    bins = _bins_from(cuts, len(ordered.rows))[prebins]
    heights = totals.relative_log_odds(*shrunk.merged(bins))
    bins[rows == 0] = np.abs(heights).argmin()  # A level that a fold lacks.
    return Evidence(heights[bins], float(credibility @ (1 - rows / rows.sum())))


def column_evidence(prebins: Prebins, positives: Floats, negatives: Floats, direction: int) -> list[Evidence]:
    """That of its values, and that of their being missing, each if there is any.

    They are weighed apart, since columns are often blank in the same rows while their values say different things.
    """
    is_missing, found = prebins.is_missing, []
    known = _Tally(positives[~is_missing], negatives[~is_missing])
    if min(known.totals) > 0:
        own = _level_evidence(known) if prebins.feature.levels else _number_evidence(known, direction)
        if np.ptp(own.log_odds) > 0:
            log_odds = np.zeros(prebins.size)
            log_odds[~is_missing] = own.log_odds
            found.append(Evidence(log_odds, own.optimism))
    by_presence = _Tally(positives, negatives).merged(is_missing.astype(np.intp))
    if np.count_nonzero(by_presence.rows) == 2:
        heights = by_presence.totals.relative_log_odds(*by_presence)
        rarer = min(by_presence.totals) * by_presence.rows.min() / by_presence.rows.sum()
        found.append(Evidence(heights[is_missing.astype(np.intp)], rarer / (rarer + PRIOR_ROWS)))
    return found
