"""A scorecard and a scale of points in words and figures, which the report and the text answer share."""

import math
from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from app.errors import listing
from app.evaluation.schemas import FEWEST_ROWS
from app.fitting.schemas import Scorecard, ScorecardBin
from app.model.points import PointScale
from app.numerics.arrays import logistic
from app.registry.summary import Version
from app.tables.levels import OTHER
from app.views import figures

MOST_RUNGS = 10  # Of the table from points to probability, the two at the cut-off aside.
RAREST_SHOWN = 1e-4  # That table stops at probabilities this near to 0 or 1.
BINS = "A bin such as [25, 45) holds 25 and not 45."
EVIDENCE = (
    "The event rate is the share of a bin's fitted rows that are positive. The weight of evidence is ln(its share of "
    "the negatives / its share of the positives), so more is safer. Both, like the information value, look at one "
    "column alone, while points allow for the others."
)
WITHHELD = f"Bins of under {FEWEST_ROWS} rows show no rates, because those would describe individuals."


class Line(NamedTuple):
    """A bin as it is printed. An imported card has no rows, and so blanks."""

    bin: str
    rows: str
    event_rate: str
    weight_of_evidence: str
    points: str


class Rung(NamedTuple):
    """A line of the table from points to probability."""

    points: int
    probability: str
    is_flagged: bool
    is_at_cut_off: bool


def _is_withheld(part: ScorecardBin) -> bool:
    return part.n is not None and part.n < FEWEST_ROWS


def withholds_rates(card: Scorecard) -> bool:
    return any(_is_withheld(part) for feature in card.features for part in feature.bins)


def line(part: ScorecardBin) -> Line:
    points = f"{part.points:+}" if part.points else "0"
    if part.n is None:
        return Line(part.bin, "", "", "", points)
    if _is_withheld(part):
        return Line(part.bin, figures.count(part.n), figures.ABSENT, figures.ABSENT, points)
    evidence = figures.effect(part.weight_of_evidence)
    return Line(part.bin, figures.count(part.n), figures.percent(part.event_rate), evidence, points)


def totals(card: Scorecard) -> range:
    """From the lowest total that the card can give to the highest."""
    points = [[part.points for part in feature.bins] for feature in card.features]
    return range(card.base + sum(map(min, points)), card.base + sum(map(max, points)) + 1)


def _probability_of_total(version: Version, card: Scorecard) -> Callable[[int], float]:
    """The scorer's own figure, to the last bit: a card's coefficients are exact multiples of one point's log-odds.

    The scale alone would give it only to rounding, and a threshold is often the very probability of some total.
    """
    intercept, *bins = (row.estimate for row in version.coefficients)
    most_points = max(abs(part.points) for feature in card.features for part in feature.bins)
    unit = max(map(abs, bins)) / most_points if most_points else 0.0
    return lambda total: float(logistic(intercept - (total - card.base) * unit))


def _highest_flagged(version: Version, card: Scorecard) -> int:
    """By the test that labels a row. If no total is flagged, it is one under the lowest."""
    possible, probability, threshold = totals(card), _probability_of_total(version, card), version.threshold
    assert threshold is not None
    return possible.start - 1 + bisect_left(possible, True, key=lambda total: probability(total) < threshold)


def _card_cut_off(version: Version, card: Scorecard) -> str:
    highest, possible = _highest_flagged(version, card), totals(card)
    if highest < possible.start:
        return "No total on this card is low enough to be flagged."
    if highest == possible[-1]:
        return "Every total on this card is flagged."
    return f"A row is flagged at {highest} points or fewer, and not at {highest + 1} or more."


def cut_off(version: Version) -> str:
    """The threshold in points. Only a card's points are whole, so any other cut-off is rounded and says so."""
    scale, threshold = version.points, version.threshold
    assert scale is not None
    assert threshold is not None
    if version.scorecard:
        return _card_cut_off(version, version.scorecard)
    if not 0 < threshold < 1:
        return f"A threshold of {figures.in_full(threshold)} has no cut-off in points."
    points = scale.points_at(math.log(threshold) - math.log1p(-threshold))
    return f"A row is flagged at about {points:.2f} points or fewer."


def scale_sentence(scale: PointScale) -> str:
    points, odds, to_double = map(figures.in_full, (scale.points, scale.odds, scale.to_double))
    return (
        f"More points mean less risk: {points} points are odds of {odds} to 1 against a positive row, and those "
        f"odds double with every {to_double} points more."
    )


def _round_totals(card: Scorecard, scale: PointScale) -> list[int]:
    """Totals a whole number of doublings from the scale's own anchor; failing those, the card's two ends."""
    possible, reach = totals(card), -math.log(RAREST_SHOWN)
    low = max(possible[0], math.ceil(scale.points_at(reach)))
    high = min(possible[-1], math.floor(scale.points_at(-reach)))
    doubling = math.ceil(scale.to_double)
    step = doubling * max(1, math.ceil((high - low + 1) / (doubling * MOST_RUNGS)))
    first = low + (round(scale.points) - low) % step
    return list(range(first, high + 1, step)) or [possible[0], possible[-1]]


def ladder(version: Version) -> list[Rung]:
    """Round totals, and the one on each side of the cut-off."""
    card, scale = version.scorecard, version.points
    assert card is not None
    assert scale is not None
    highest, possible = _highest_flagged(version, card), totals(card)
    probability = _probability_of_total(version, card)
    edge = {highest, highest + 1} if highest in possible and highest + 1 in possible else set()
    return [
        Rung(total, figures.fine_percent(probability(total)), total <= highest, total in edge)
        for total in sorted({*_round_totals(card, scale), *edge})
    ]


def pooled_note(version: Version, column: str) -> str:
    """Which rare levels a column's `(other)` stands for; empty if it has none."""
    pooled = next(feature.pooled for feature in version.features if feature.column == column)
    return f"In {column}, {OTHER} is any level not named, such as {listing(pooled)}." if pooled else ""
