"""Where the marks of a `gam`'s curves, levels and heat maps go. `shapes.html` draws them."""

import math
from bisect import bisect_right
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from app.fitting.schemas import PairShape, Shape, ShapePoint
from app.schema import Estimate
from app.views import axes, figures, shapes
from app.views.axes import Axis, Span
from app.views.charts import HEADROOM, Plot
from app.views.shapes import Knot, Range

COLUMNS_IN_VIEW = 18  # The rest are folded away.
MOST_COLUMNS_DRAWN = 120
PAIRS_IN_VIEW = 6
MOST_PAIRS_DRAWN = 24
LEVELS_AT_EACH_END = 6
BAND_ROOM = 0.1  # The bands may widen the scale by this share at each end.
MOST_SCALE_STEPS = 7
LEAST_REACH = 0.25  # In log-odds, so that a model of noise is not magnified into a pattern.

# A linear axis gives way to ranks if its typical stretch between knots has under this share of an even width,
SQUASHED_STRETCH = 0.4
# or if a stretch with under this share of the axis holds over this share of the curve's range.
THIN_STRETCH, LARGE_JUMP = 0.03, 0.2
MOST_RANK_TICKS = 5
CHARACTERS_ON_AN_AXIS = 28
LABEL_ERROR = 0.1  # A knot's label is off by at most this share of the way to the nearest other knot.

HEAT_STEPS = (0.05, 0.2, 0.5, 1, 2)  # The sizes, in log-odds, at which each darker shade starts.
CHARACTERS_ACROSS_A_MAP = 30  # Longer labels are turned upright.


class Curve(NamedTuple):
    """A number's effect, and that of a missing value beside it."""

    plot: Plot
    is_by_rank: bool
    missing: Span | None


class Levels(NamedTuple):
    """A column's levels by falling effect: the highest, those that are left out, and the lowest."""

    highest: list[ShapePoint]
    left_out: list[ShapePoint]
    lowest: list[ShapePoint]


class Cell(NamedTuple):
    """A cell of a heat map. Its sign says in print what its hue says on a screen."""

    shade: str  # A CSS class.
    sign: str
    text: str


class HeatMap(NamedTuple):
    """A pair's grid, as the rows of a table."""

    down: str  # The column whose values name the rows.
    across: str
    headings: list[str]
    rows: list[tuple[str, list[Cell]]]

    @property
    def has_upright_headings(self) -> bool:
        return len(self.headings) * max(map(len, self.headings)) > CHARACTERS_ACROSS_A_MAP


def _signed(log_odds: float) -> str:
    return f"{log_odds:+g}" if log_odds else "0"


def scale(drawn: list[Shape]) -> Axis:
    """One scale for every column. It holds every effect, but a very wide band is cut off."""
    points = [point for shape in drawn for point in shape.curve]
    effects = Range(min([-LEAST_REACH, *map(shapes.height, points)]), max([LEAST_REACH, *map(shapes.height, points)]))
    low = min([effects.low, *(point.log_odds.low or 0 for point in points)])
    high = max([effects.high, *(point.log_odds.high or 0 for point in points)])
    room = BAND_ROOM * (effects.high - effects.low)
    low, high = HEADROOM * max(low, effects.low - room), HEADROOM * min(high, effects.high + room)
    return axes.linear("Log-odds", low, high, _signed, MOST_SCALE_STEPS)


def _is_squashed(knots: list[Knot]) -> bool:
    """Whether a linear axis would hide most of the rows, or a jump such as that from zero to any amount."""
    whole = knots[-1].value - knots[0].value
    widths = [(right.value - left.value) / whole for left, right in pairwise(knots)]
    if median(widths) * len(widths) < SQUASHED_STRETCH:
        return True
    heights = [shapes.height(knot.point) for knot in knots]
    large = LARGE_JUMP * max(max(heights) - min(heights), LEAST_REACH)
    jumps = [abs(right - left) for left, right in pairwise(heights)]
    return any(width < THIN_STRETCH and jump > large for width, jump in zip(widths, jumps, strict=True))


def _knot_labels(values: list[float]) -> list[str]:
    """Each with three digits, or as many more as tell it from its neighbours."""
    gaps = [math.inf, *(right - left for left, right in pairwise(values)), math.inf]
    labels = []
    for value, around in zip(values, pairwise(gaps), strict=True):
        roundings = (float(f"{value:.{digits}g}") for digits in range(3, figures.FLOAT_DIGITS + 1))
        labels.append(axes.plain(next(near for near in roundings if abs(near - value) <= LABEL_ERROR * min(around))))
    return labels


def _rank_axis(column: str, values: list[float]) -> Axis:
    """The knots, evenly spaced, with as many labels as fit."""
    labels, last = _knot_labels(values), len(values) - 1
    steps = max(1, min(MOST_RANK_TICKS - 1, last, CHARACTERS_ON_AN_AXIS // (max(map(len, labels)) + 1)))
    ranks = [round(step * last / steps) for step in range(steps + 1)]
    return Axis(column, 0, last, {rank: labels[rank] for rank in ranks})


def _band(plot: Plot, placed: list[tuple[float, Estimate]]) -> str:
    """Its outline. This runs on past the chart's edge, to be clipped: bending it there would narrow the band."""
    outline = [*((x, y.high) for x, y in placed), *((x, y.low) for x, y in reversed(placed))]
    return " ".join(f"{plot.x.at(x):g},{100 - 100 * plot.y.share(y):.1f}" for x, y in outline if y is not None)


def curve(shape: Shape, log_odds: Axis) -> Curve:
    knots = shapes.knots(shape)
    values, is_by_rank = [knot.value for knot in knots], _is_squashed(knots)
    along = _rank_axis(shape.column, values) if is_by_rank else axes.linear(shape.column, values[0], values[-1])
    places = range(len(knots)) if is_by_rank else values
    placed = [(place, knot.point.log_odds) for place, knot in zip(places, knots, strict=True)]
    plot = Plot(along, log_odds)
    if shape.curve[0].log_odds.low is not None:
        plot.lines["band"] = _band(plot, placed)
    plot.trace("axis", [(along.low, 0), (along.high, 0)])
    plot.trace("curve", ((x, y.value) for x, y in placed))
    missing = shapes.missing_point(shape)
    return Curve(plot, is_by_rank, None if missing is None else log_odds.span(missing.log_odds))


def levels(shape: Shape) -> Levels:
    """A few keep their own order, which may mean something."""
    if len(shape.curve) <= 2 * LEVELS_AT_EACH_END + 1:
        return Levels(shape.curve, [], [])
    ranked = sorted(shape.curve, key=shapes.height, reverse=True)
    end = LEVELS_AT_EACH_END
    return Levels(ranked[:end], ranked[end:-end], ranked[-end:])


def cell(log_odds: float) -> Cell:
    depth = bisect_right(HEAT_STEPS, abs(log_odds))
    if depth == 0:
        return Cell("nil", "", figures.effect(log_odds))
    hue, sign = ("up", "+") if log_odds > 0 else ("down", "\N{MINUS SIGN}")
    return Cell(f"{hue}{depth}", sign, figures.effect(log_odds))


def heat_key() -> list[Cell]:
    """Every shade, with the size at which it starts."""
    starts = [*(-step for step in reversed(HEAT_STEPS)), 0, *HEAT_STEPS]
    return [cell(start)._replace(text=f"{abs(start):g}") for start in starts]


def _numbers(values: list[float | str]) -> list[float]:
    return [value for value in values if not isinstance(value, str)]


def _labels(values: list[float | str]) -> list[str]:
    if numbers := _numbers(values):
        return _knot_labels(numbers)
    return [shapes.shortened(shapes.label(value)) for value in values]


def heat_map(pair: PairShape) -> HeatMap:
    """Levels name the rows, where there is room for words. Numbers rise to the right and upwards."""
    (down, across), (row_values, heading_values), grid = pair.columns, pair.values, pair.log_odds
    if _numbers(row_values) and not _numbers(heading_values):
        down, across, row_values, heading_values = across, down, heading_values, row_values
        grid = [list(column) for column in zip(*grid, strict=True)]
    rows = [(label, list(map(cell, row))) for label, row in zip(_labels(row_values), grid, strict=True)]
    return HeatMap(down, across, _labels(heading_values), rows[::-1] if _numbers(row_values) else rows)
