"""Confidence intervals and normal tail areas."""

import math
from statistics import NormalDist
from typing import NamedTuple

from app.numerics.arrays import finite
from app.schema import Estimate

LARGEST_LOG_VARIANCE = 1e4  # Of a ratio. Beyond this, its bounds may overflow.


class Proportion(NamedTuple):
    """A share, and the number of independent rows that it is worth."""

    value: float
    size: float


def critical_value(confidence: float) -> float:
    return NormalDist().inv_cdf(0.5 + confidence / 2)


def two_sided_p(z: float) -> float:
    return math.erfc(abs(z) / math.sqrt(2))


def wald(value: float, std_error: float | None, z: float) -> Estimate:
    if std_error is None:
        return Estimate(value=finite(value))
    return Estimate(value=finite(value), low=finite(value - z * std_error), high=finite(value + z * std_error))


def _score_bounds(share: Proportion, z: float) -> tuple[float, float]:
    p, n = share
    centre = p + z * z / (2 * n)
    reach = z * math.sqrt(max(p * (1 - p), 0) / n + z * z / (4 * n * n))
    shrink = 1 + z * z / n
    return (0.0 if p <= 0 else (centre - reach) / shrink), (1.0 if p >= 1 else (centre + reach) / shrink)


def wilson(share: Proportion | None, z: float) -> Estimate:
    """Wilson's score interval, without continuity correction; undefined without a denominator."""
    if share is None:
        return Estimate()
    low, high = _score_bounds(share, z)
    return Estimate(value=share.value, low=low, high=high)


def difference(a: Proportion | None, b: Proportion | None, z: float) -> Estimate:
    """a - b with Newcombe's interval, which combines the two Wilson intervals."""
    if a is None or b is None:
        return Estimate()
    (a_low, a_high), (b_low, b_high) = _score_bounds(a, z), _score_bounds(b, z)
    gap = a.value - b.value
    return Estimate(
        value=gap,
        low=gap - math.hypot(a.value - a_low, b_high - b.value),
        high=gap + math.hypot(a_high - a.value, b.value - b_low),
    )


def ratio(a: Proportion | None, b: Proportion | None, z: float) -> Estimate:
    """a / b with the log interval. Undefined if b is 0; without bounds where the log has no spread to estimate."""
    if a is None or b is None or b.value == 0:
        return Estimate()
    value = a.value / b.value
    variance = sum((1 - p) / (p * n) for p, n in (a, b)) if a.value else 0
    if not 0 < variance < LARGEST_LOG_VARIANCE:
        return Estimate(value=finite(value))
    reach = math.exp(z * math.sqrt(variance))
    return Estimate(value=finite(value), low=finite(value / reach), high=finite(value * reach))
