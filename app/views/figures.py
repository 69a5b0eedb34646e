"""Numbers as people read them. What is undefined is a dash, never a zero."""

from collections.abc import Callable

from app.schema import Estimate

ABSENT = "–"
Format = Callable[[float | None], str]


def number(value: float | None) -> str:
    """Three decimals at ordinary sizes and three significant digits beyond, so at most ten characters."""
    if value is None:
        return ABSENT
    size = abs(value)
    if size >= 1e6 or 0 < size < 1e-4:
        return f"{value:.2e}"
    if size >= 100:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if 0 < size < 0.01 else f"{value + 0.0:.3f}"


def log_odds(value: float | None) -> str:
    """Four decimals wherever they suffice, so that a column of coefficients lines up."""
    return f"{value + 0.0:.4f}" if value is not None and (value == 0 or 0.001 <= abs(value) < 100) else number(value)


def odds_ratio(value: float | None) -> str:
    """A ratio near 1, as for one dollar of income, keeps the digits that tell it from 1."""
    if value is not None and 0 < abs(value - 1) < 0.001:
        return f"{value:.6f}"
    return number(value)


def tenths(value: float | None) -> str:
    return ABSENT if value is None else f"{value:,.1f}"


def percent(share: float | None) -> str:
    """A share that is not quite none or all never reads as 0% or 100%."""
    if share is None:
        return ABSENT
    if 1e-12 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return f"{abs(share):.1%}"


def points(difference: float | None) -> str:
    return ABSENT if difference is None else f"{difference * 100:+.1f}"


def count(value: float) -> str:
    """Weighted counts are fractional."""
    return f"{value:,.0f}" if value == round(value) else f"{value:,.1f}"


def p_value(value: float | None) -> str:
    if value is None:
        return ABSENT
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def threshold(value: float) -> str:
    """In full if it is a number that a person might have typed."""
    return f"{value:.7g}" if float(f"{value:.7g}") == value else f"{value:.4g}"


def level(confidence: float) -> str:
    return f"{confidence * 100:g}%"


def bounds(estimate: Estimate, show: Format = number) -> str:
    if estimate.low is None and estimate.high is None:
        return ""
    return f"{show(estimate.low)} to {show(estimate.high)}"


def with_bounds(estimate: Estimate, show: Format = number) -> str:
    interval = bounds(estimate, show)
    return f"{show(estimate.value)} ({interval})" if interval else show(estimate.value)
