"""The thresholds at which curves are counted: round numbers, closer together where the scores are crowded."""

import math
from bisect import bisect_right
from decimal import Decimal
from itertools import pairwise

import numpy as np

from app.evaluation.schemas import FEWEST_ROWS
from app.evaluation.scores import Scores

EVEN_SHARE = 0.55  # Of the stops. The rest go where the scores are crowded.
FLOAT_DIGITS = 17
# Any less, and a float could not tell the steps apart, or hold a density over one of them.
NARROWEST_RELATIVE_RANGE = 1e-12
NARROWEST_RANGE = 1e-290
LARGEST_WHOLE_NUMBER = 1e15


def are_whole_numbers(scores: Scores) -> bool:
    values = scores.runs.score
    return bool(max(-values[0], values[-1]) < LARGEST_WHOLE_NUMBER and scores.runs.are_whole_numbers)


def round_steps(low: float, high: float, most: int, least_step: float = 0) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten, from `low` or under to `high` or over, in about `most` steps."""
    size = max(abs(low), abs(high))
    extent = max(high - low or size or 1, size * NARROWEST_RELATIVE_RANGE, NARROWEST_RANGE)
    least = Decimal(repr(max(extent / most, least_step)))
    step = next(step for factor in (1, 2, 5, 10) if (step := Decimal(factor).scaleb(least.adjusted())) >= least)
    first, last = math.floor(Decimal(repr(low)) / step), math.ceil(Decimal(repr(high)) / step)
    return [float(multiple * step) for multiple in range(first, max(last, first + 1) + 1)]


def _roundest_between(low: float, high: float) -> float:
    """The number with the fewest digits above `low` and under `high`, so that it is neither's score."""
    middle = low / 2 + high / 2
    roundings = (float(f"{middle:.{digits}g}") for digits in range(1, FLOAT_DIGITS))
    return next((rounded for rounded in roundings if low < rounded < high), high)


def _landmarks(scores: Scores, count: int) -> list[float]:
    """Scores spread evenly along the ROC curve, so that those of a rare outcome get their share."""
    runs = scores.runs
    progress = sum(np.cumsum(side) / side.sum() for side in (runs.positive, runs.negative) if side.any())
    assert isinstance(progress, np.ndarray)
    places = np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], count + 1)))
    return [float(score) for score in runs.score[places]]


def stops(scores: Scores, most: int) -> list[float]:
    """About `most` or fewer, in rising order. The first flags every row."""
    low, high, even_count = float(scores.score[0]), float(scores.score[-1]), round(most * EVEN_SHARE)
    even = round_steps(low, high, even_count, least_step=1 if are_whole_numbers(scores) else 0)
    landmarks = _landmarks(scores, min(most - even_count, scores.n // FEWEST_ROWS))
    between = [
        _roundest_between(below, above)
        for below, above in pairwise(landmarks)
        if bisect_right(even, below) == bisect_right(even, above)
    ]
    return sorted({*even, *between})
