"""One column's bins, and the evidence in them, from the outcomes in its pre-bins.

Rows are counted here by what they are worth as independent rows, so weights and clusters make the evidence weaker.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from app.fitting.scorecard.prebins import MOST_PREBINS, Prebins
from app.numerics.arrays import TINY, Floats, Ints, sum_by
from app.numerics.optimal_bins import FALL, PRIOR_ROWS, RISE, BinSearch, Totals

MOST_BINS = 8  # Besides that of the missing values.
LEAST_SHARE = 0.05
LEAST_ROWS = 20
# In units of a chi-squared statistic: what a cut must gain, and what a peak or a valley must gain over a steady trend.
COST_OF_CUT = 1.0
COST_OF_TURN = 8.0
SEARCH_FREEDOM = 4  # On noise, the best steady trend is about chi-squared with these degrees of freedom.


class Evidence(NamedTuple):
    """What a column says of the outcome, taken alone. The logistic fit gives it a weight."""

    log_odds: Floats  # For each pre-bin, from the overall log-odds.
    optimism: float  # The log-likelihood that it gains at a weight of 1 only because it was made from these rows.
    chance: float  # About how often noise would look as telling. It serves to screen columns, and is never reported.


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

    @property
    def chi_squared(self) -> float:
        """Pearson's, against one rate in all bins."""
        rate = self.totals.rate
        squares = (self.positives - rate * self.rows) ** 2 / np.maximum(self.rows, TINY)
        return float(squares.sum()) / (rate * (1 - rate))

    @property
    def freedom(self) -> int:
        return int(np.count_nonzero(self.rows)) - 1

    def merged(self, bins: Ints) -> "_Tally":
        return _Tally(sum_by(bins, self.positives), sum_by(bins, self.negatives))


def _chance(chi_squared: float, freedom: int) -> float:
    return float(chdtrc(freedom, chi_squared)) if freedom and chi_squared > 0 else 1.0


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
    gains = {trend: found[trend].worth * totals.information - cost for trend, cost in costs.items()}
    trend = max(gains, key=gains.__getitem__)
    cuts, places = found[trend].cuts, len(rows) - 1
    bins = _bins_from(cuts, len(rows))
    # The information value of a small bin with no events is far larger than its evidence, which Pearson's test gives.
    statistic = min(gains[trend] + COST_OF_CUT * len(cuts), tally.merged(bins).chi_squared)
    return Evidence(
        totals.relative_log_odds(*tally.merged(bins))[bins],
        optimism=min(len(cuts) + 1, places),  # One for each height, and one for the choice of the cuts.
        chance=_chance(statistic, min(places, SEARCH_FREEDOM)),
    )


def _credibility(tally: _Tally) -> Floats:
    """How far each level's own rate is believed, from 0 to 1, given how much the levels differ beyond chance.

    The variance between levels is DerSimonian and Laird's moment estimate.
    """
    rows, excess = tally.rows, max(tally.chi_squared - tally.freedom, 0.0)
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
    return Evidence(
        heights[bins],
        optimism=float(credibility @ (1 - rows / rows.sum())),
        chance=_chance(tally.chi_squared, tally.freedom) if cuts else 1.0,
    )


def _missing_evidence(by_presence: _Tally) -> Evidence:
    """From two bins: the rows with a value, and those without."""
    totals, rows = by_presence.totals, by_presence.rows
    expected = min(totals) * float(rows.min() / rows.sum())  # Of the rarer outcome, in the smaller bin.
    return Evidence(
        totals.relative_log_odds(*by_presence),
        optimism=expected / (expected + PRIOR_ROWS),
        chance=_chance(by_presence.chi_squared, 1),
    )


def column_evidence(prebins: Prebins, positives: Floats, negatives: Floats, direction: int) -> list[Evidence]:
    """That of its values, and that of their being missing, each if the rows allow it.

    They are weighed apart, since columns are often blank in the same rows while their values say different things.
    """
    is_missing, found = prebins.is_missing, []
    known = _Tally(positives[~is_missing], negatives[~is_missing])
    if min(known.totals) > 0:
        own = _level_evidence(known) if prebins.feature.levels else _number_evidence(known, direction)
        log_odds = np.zeros(prebins.size)
        log_odds[~is_missing] = own.log_odds
        found.append(own._replace(log_odds=log_odds))
    presence = is_missing.astype(np.intp)
    by_presence = _Tally(positives, negatives).merged(presence)
    if by_presence.freedom and min(by_presence.totals) > 0:
        own = _missing_evidence(by_presence)
        found.append(own._replace(log_odds=own.log_odds[presence]))
    return found
