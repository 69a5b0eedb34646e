"""Where a curve may bend. None of this sees the outcome."""

import numpy as np

from app.fitting.spread import Spread
from app.numerics.arrays import Floats

TAIL_SHARES = (0.002, 0.01, 0.025)  # Of the rows. The curve is flat beyond the first, at either end.
FEWEST_BEYOND = 2  # Rows, so that one wild value does not stretch the curve's end.
EVERY_VALUE = 2.5  # A column with up to this many values for each knot, such as a code, gets a knot at every one.
CLOSEST = 1e-100  # Of two knots.


def _apart(knots: Floats) -> list[float]:
    return [float(knot) for knot in knots[np.diff(knots, prepend=-np.inf) > CLOSEST]]


def _even(spread: Spread, count: int) -> Floats:
    return spread.at(np.linspace(0, 1, count), spread.capped_rows(count))


def curve_knots(spread: Spread, count: int) -> list[float]:
    """About `count` of the column's own values: more towards its ends, and on both sides of a spike."""
    if len(spread.values) <= count * EVERY_VALUE:
        return _apart(spread.values)
    tails = np.maximum(TAIL_SHARES, FEWEST_BEYOND / spread.rows.sum())
    ends = spread.at(np.concatenate([tails, 1 - tails[::-1]]), spread.rows)
    low, high = (ends[0], ends[-1]) if ends[0] < ends[-1] else (spread.values[0], spread.values[-1])
    places = np.searchsorted(spread.values, spread.spikes)
    beside_spikes = spread.values[np.add.outer(places, [-1, 0, 1]).ravel().clip(0, len(spread.values) - 1)]
    knots = np.concatenate([_even(spread, max(count - len(TAIL_SHARES), 2)), ends, beside_spikes])
    return _apart(np.unique(knots.clip(low, high)))


def pair_knots(spread: Spread, curve: list[float], count: int) -> list[float]:
    """A coarser set, within the span of the column's own curve."""
    if len(curve) <= count:
        return curve
    return _apart(np.unique(_even(spread, count).clip(curve[0], curve[-1])))
