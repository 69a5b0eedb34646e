"""Numbers as people read them. What is undefined is a dash, never a zero."""

import math
from collections.abc import Callable

from app.schema import Estimate

ABSENT = "–"
THRESHOLD_DIGITS = 4
TYPED_DIGITS = 10
FLOAT_DIGITS = 17
EXPONENT_UNDER, EXPONENT_FROM = 1e-4, 1e6  # Sizes beyond these are written as 1.00e+06.
WHOLE_FROM = 100  # Sizes from this on have no decimals.
SMALL_NUMBER = 0.01  # Under this, fixed decimals would show too few digits.
THIRD_DECIMAL = 0.001
ROUNDS_TO_ZERO, ROUNDS_TO_ONE = 0.0005, 0.9995  # At three decimals.
FLOAT_NOISE = 1e-12  # A share this near 0 or 1 is that, but for rounding.
FINEST_SHARE = 1e-9
LAST_DIGIT_ERROR = 1e-15  # Relative, as of 0.1 + 0.2.
NEARLY_ONE = 0.99
FEWEST_RATIO_DECIMALS, MOST_RATIO_DECIMALS = 6, 10  # For a ratio near 1.
Format = Callable[[float | None], str]


def number(value: float | None) -> str:
    """Three decimals at ordinary sizes and three significant digits beyond, so at most ten characters."""
    if value is None:
        return ABSENT
    size = abs(value)
    if size >= EXPONENT_FROM or 0 < size < EXPONENT_UNDER:
        return f"{value:.2e}"
    if size >= WHOLE_FROM:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if 0 < size < SMALL_NUMBER else f"{value + 0.0:.3f}"


def log_odds(value: float | None) -> str:
    """Four decimals wherever they suffice, so that a column of coefficients lines up."""
    if value is not None and (value == 0 or THIRD_DECIMAL <= abs(value) < WHOLE_FROM):
        return f"{value + 0.0:.4f}"
    return number(value)


def effect(log_odds: float | None) -> str:
    """A change in log-odds, with its sign unless it rounds to nothing."""
    if log_odds is None:
        return ABSENT
    return f"{log_odds:+.2f}" if round(log_odds, 2) else "0.00"


def thousandths(value: float | None) -> str:
    return ABSENT if value is None else f"{value:.3f}"


def odds_ratio(value: float | None) -> str:
    """A ratio near 1, as for one dollar of income, keeps the digits that tell it from 1."""
    if value is not None and 0 < abs(value - 1) < THIRD_DECIMAL:
        needed = math.ceil(-math.log10(abs(value - 1)))
        return f"{value:.{min(max(needed, FEWEST_RATIO_DECIMALS), MOST_RATIO_DECIMALS)}f}"
    return number(value)


def tenths(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.1f}"


def percent(share: float | None) -> str:
    """A share that is not quite none or all never reads as 0% or 100%."""
    if share is None:
        return ABSENT
    if FLOAT_NOISE < share < ROUNDS_TO_ZERO:
        return "<0.1%"
    if ROUNDS_TO_ONE <= share < 1 - FLOAT_NOISE:
        return ">99.9%"
    return f"{abs(share):.1%}"


def fine_percent(share: float | None) -> str:
    """For a mean or a base rate, which may lie very near 0 or 1: two digits of its distance from that end."""
    if share is None or not FINEST_SHARE < min(share, 1 - share) < SMALL_NUMBER:
        return percent(share)
    return f"{share:.{1 - math.floor(math.log10(100 * min(share, 1 - share)))}%}"


def fraction(value: float | None) -> str:
    """A measure whose best is 1, such as the AUC, reads as 1.000 only if it is perfect."""
    return ">0.999" if value is not None and ROUNDS_TO_ONE <= value < 1 - FLOAT_NOISE else number(value)


def per_hundred(share: float | None) -> str:
    """Percentage points, or rows in a hundred."""
    if share is None:
        return ABSENT
    return f"{100 * share + 0.0:.2f}" if share == 0 or THIRD_DECIMAL <= abs(share) < 1 else number(100 * share)


def count(value: float) -> str:
    """A count of rows, with one decimal if weights make it fractional."""
    return f"{value:,.0f}" if value == round(value) else f"{value:,.1f}"


def p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<0.001" if value < THIRD_DECIMAL else f"{value:.3f}"


def p_clause(value: float) -> str:
    """A p-value within a sentence."""
    return f"p {'' if value < THIRD_DECIMAL else '= '}{p_value(value)}"


def in_full(value: float) -> str:
    """The shortest text that reads back as the very same number."""
    return repr(value + 0.0).removesuffix(".0")


def threshold(value: float) -> str:
    """A threshold: in full if a person might have typed it, or else rounded, but never to pass for a round number."""
    typed = float(f"{value:.{TYPED_DIGITS}g}")
    if typed == value or (math.isclose(typed, value, rel_tol=LAST_DIGIT_ERROR) and typed != 1):
        return in_full(typed)
    leading_nines = math.floor(-math.log10(1 - value)) if NEARLY_ONE < value < 1 else 0
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 10**TYPED_DIGITS else 0
    for digits in range(max(THRESHOLD_DIGITS + leading_nines, whole_digits + 1), FLOAT_DIGITS):
        rounded = f"{value:.{digits - 1}e}"
        if not rounded.partition("e")[0].endswith("0"):
            return in_full(float(rounded))
    return in_full(value)


def marked_threshold(value: float) -> str:
    """A threshold with ≈ before it if it is rounded, for the report, where it stands among exact ones."""
    shown = threshold(value)
    return shown if float(shown) == value else f"≈{shown}"


def confidence_level(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def bounds(estimate: Estimate, show: Format = number) -> str:
    if estimate.low is None and estimate.high is None:
        return ""
    return f"{show(estimate.low)} to {show(estimate.high)}"


def with_bounds(estimate: Estimate, show: Format = number) -> str:
    interval = bounds(estimate, show)
    return f"{show(estimate.value)} ({interval})" if interval else show(estimate.value)
