"""Between log-odds and whole points. The card is the model: an artifact holds whole points times one unit."""

import math

import numpy as np

from app.evaluation.outcomes import Outcomes
from app.model.artifact import Coefficient, Factor, Feature, Term
from app.model.points import PointScale
from app.numerics.arrays import Floats, Ints, logistic, sum_by
from app.tables.levels import MISSING

# The unit and the intercept are multiples of GRAIN, so their sums are exact in any order while they stay below REACH.
GRAIN = 2.0**-44
REACH = GRAIN * 2**53
# The points to double the odds. With fewer, one point could not set the base rate; with more, GRAIN would show.
FEWEST_TO_DOUBLE, MOST_TO_DOUBLE = 1, 10_000


def _in_grains(log_odds: float) -> float:
    return round(log_odds / GRAIN) * GRAIN


def scale_fault(scale: PointScale) -> str | None:
    """Why a scale cannot carry whole points, if it cannot."""
    if FEWEST_TO_DOUBLE <= scale.to_double <= MOST_TO_DOUBLE:
        return None
    return f"a scorecard takes from {FEWEST_TO_DOUBLE} to {MOST_TO_DOUBLE:,} points to double the odds"


def point_unit(scale: PointScale) -> float:
    """The change in log-odds that one more point stands for. It is negative."""
    return _in_grains(-1 / scale.per_log_odds)


def whole_point_shift(scale: PointScale, shift: float) -> float:
    """The shift of log-odds nearest to this one that is whole points. Added to a card's intercept, it leaves a card."""
    return round(shift / point_unit(scale)) * point_unit(scale)


def base_log_odds(scale: PointScale, base: int) -> float:
    """The intercept of a card with these base points."""
    return _in_grains((scale.at_even_odds - base) / scale.per_log_odds)


def whole_points(scale: PointScale, log_odds: Floats, shares: Floats) -> Ints:
    """One column's points, from each bin's log-odds and share of the rows. Their order is kept, and 0 stays 0.

    The base takes up any error that all bins share. So they are rounded after the common nudge, of under half a point,
    that leaves the least variance of error: 0.3 and -0.4 become a point apart, not both 0.
    """
    exact = log_odds / point_unit(scale)
    turns = np.unique(np.concatenate([[-0.5, 0.5], np.floor(exact) + 0.5 - exact]))
    nudges = sorted((turns[1:] + turns[:-1]) / 2, key=abs)
    choices = np.floor(np.add.outer(nudges, exact) + 0.5)
    errors = choices - exact
    variances = errors**2 @ shares - (errors @ shares) ** 2
    return np.asarray(choices[np.isclose(variances, variances.min()).argmax()], np.int64)


def calibrated_base(scale: PointScale, totals: Ints, outcomes: Outcomes) -> int:
    """The whole base that brings the mean probability of rows with these totals nearest to their observed rate."""
    distinct, which = np.unique(totals, return_inverse=True)
    mass, log_odds = sum_by(which, outcomes.mass), distinct * point_unit(scale)
    rate = float(np.average(outcomes.outcome, weights=outcomes.mass))
    from scipy.optimize import brentq  # Every worker loads this module, and few need those 20 MB.

    centre, reach = math.log(rate / (1 - rate)), np.abs(log_odds).max() + 1
    intercept = brentq(lambda at: mass @ logistic(at + log_odds) / mass.sum() - rate, centre - reach, centre + reach)
    return round(float(scale.points_at(intercept)))


def _merged_bins(factor: Factor, feature: Feature, points: Ints) -> Ints:
    """Each bin's place once those with equal points are one: neighbouring bands, or any levels, riskiest first."""
    if not feature.levels:
        bands = np.append(0, np.cumsum(np.diff(points[: len(factor.knots) + 1]) != 0))
        return np.append(bands, bands[-1] + 1) if feature.nullable else bands
    keys = points.copy()
    if feature.nullable:
        keys[factor.bin_of_level[feature.levels.index(MISSING)]] = points.max() + 1
    return np.unique(keys, return_inverse=True)[1]


def card_term(scale: PointScale, factor: Factor, feature: Feature, points: Ints, shares: Floats) -> Term:
    """The term that gives each of the factor's bins its points. Missing values keep a bin of their own."""
    merged = _merged_bins(factor, feature, points)
    knots = [knot for at, knot in enumerate(factor.knots) if merged[at] != merged[at + 1]]
    factor = Factor(column=factor.column, kind="bins", knots=knots, bin_of_level=merged[factor.bin_of_level].tolist())
    estimates = points[np.unique(merged, return_index=True)[1]] * point_unit(scale) + 0.0
    coefficients = [
        Coefficient(position=at, estimate=estimates[at], mean=share) for at, share in enumerate(sum_by(merged, shares))
    ]
    return Term(factors=[factor], coefficients=coefficients)
