"""A `gam`'s effects in words and figures, which its report and its text answer share."""

from itertools import pairwise
from typing import NamedTuple

from app.fitting.schemas import PairShape, Shape, ShapePoint
from app.registry.summary import Version
from app.tables.cells import number_text
from app.tables.levels import MISSING
from app.views import figures
from app.views.prose import has_intervals

FLAT_RANGE = 0.02  # In log-odds: a curve that moves the odds by under 2% has no direction.
LEAST_TURN = 0.2  # The share of its range by which a curve must go back, to have turned.
FEWEST_KNOTS_OF_A_CURVE = 3  # A 0/1 column has no values between its two knots.
LONGEST_LEVEL = 40  # In characters, where a level stands in a summary or on an axis.
FLAT = "flat"
SCALE = (
    "Effects are in log-odds, against the column's average in training: +0.7 doubles the odds of a positive row, "
    "-0.7 halves them, and +2.3 multiplies them by ten."
)
UNCERTAIN = "An effect is “uncertain” if its interval holds 0 at every value."
PAIRS_ASIDE = "A column's range and direction are of its own effect, to which its pairs add."


class Knot(NamedTuple):
    """A curve at one of the values between which it is straight."""

    value: float
    point: ShapePoint


class Range(NamedTuple):
    """The lowest and the highest of some effects, in log-odds."""

    low: float
    high: float

    def __str__(self) -> str:
        return f"{figures.effect(self.low)} to {figures.effect(self.high)}"


def importance_note(version: Version) -> str:
    """For a version that has rows."""
    rows = "the rows of the recalibration" if version.recalibration else "the fitted rows"
    doubt = UNCERTAIN if has_intervals(version) else "Without intervals, no effect is marked as uncertain."
    return f"Importance is the mean size of an effect over {rows}. {doubt}"


def height(point: ShapePoint) -> float:
    return point.log_odds.value or 0.0


def knots(shape: Shape) -> list[Knot]:
    """Empty for a categorical column."""
    return [Knot(point.value, point) for point in shape.curve if not isinstance(point.value, str)]


def is_curve(shape: Shape) -> bool:
    """Whether it is a line along a number, and not a few separate values."""
    return len(knots(shape)) >= FEWEST_KNOTS_OF_A_CURVE


def missing_point(shape: Shape) -> ShapePoint | None:
    return next((point for point in shape.curve if point.value == MISSING), None)


def label(value: float | str) -> str:
    return value if isinstance(value, str) else number_text(value)


def shortened(level: str) -> str:
    return level if len(level) <= LONGEST_LEVEL else level[: LONGEST_LEVEL - 1].rstrip() + "…"


def range_of(points: list[ShapePoint]) -> Range:
    return Range(min(map(height, points)), max(map(height, points)))


def pair_range(pair: PairShape) -> Range:
    return Range(min(map(min, pair.log_odds)), max(map(max, pair.log_odds)))


def _moves(heights: list[float], least: float) -> list[str]:
    """Each rise and fall of at least `least`, in order."""
    moves: list[str] = []
    lowest = highest = heights[0]
    for here in heights:
        lowest, highest = min(lowest, here), max(highest, here)
        if here - lowest >= least and moves[-1:] != ["rises"]:
            moves.append("rises")
            highest = here
        elif highest - here >= least and moves[-1:] != ["falls"]:
            moves.append("falls")
            lowest = here
    return moves


def _trend(heights: list[float]) -> str:
    spread = max(heights) - min(heights)
    if spread < FLAT_RANGE:
        return FLAT
    steps = [after - before for before, after in pairwise(heights)]
    match _moves(heights, LEAST_TURN * spread):
        case [move]:
            return move if min(steps) >= 0 or max(steps) <= 0 else f"mostly {move}"
        case [first, second]:
            return f"{first}, then {second}"
        case _:
            return "rises and falls"


def _course(shape: Shape) -> str:
    if is_curve(shape):
        trend, missing = _trend([height(knot.point) for knot in knots(shape)]), missing_point(shape)
        return trend if missing is None else f"{trend}; {figures.effect(height(missing))} if missing"
    lowest, highest = min(shape.curve, key=height), max(shape.curve, key=height)
    if height(highest) - height(lowest) < FLAT_RANGE:
        return FLAT
    return f"highest at {shortened(label(highest.value))}; lowest at {shortened(label(lowest.value))}"


def _may_be_zero(point: ShapePoint) -> bool:
    low, high = point.log_odds.low, point.log_odds.high
    return low is not None and high is not None and low <= 0 <= high


def direction(shape: Shape) -> str:
    """How the risk goes as a number rises, or which levels have the most and the least of it."""
    course = _course(shape)
    return f"{course} (uncertain)" if course != FLAT and all(map(_may_be_zero, shape.curve)) else course


def partners(version: Version, column: str) -> list[str]:
    """The columns with which it forms a pair."""
    pairs = [pair for pair in version.pairs or () if column in pair.columns]
    return [other for pair in pairs for other in pair.columns if other != column]
