"""Axes. Positions are percentages of an axis's length, so a chart stretches while its text keeps its size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from app.schema import Estimate

MOST_TICK_STEPS = 5
ROUND_FACTORS = (1, 2, 5, 10)  # A step between ticks is one of these times a power of ten.
FLOAT_SLACK = 1e-9  # Keeps a rounding error from adding or losing a tick.
NARROWEST_RANGE = 1e-300
# A narrower range is widened by this share of its value on each side, or by at least this much.
WIDENING_SHARE, LEAST_WIDENING = 1e-6, 0.5
MARGINS_IN_A_RANGE = 20
SUFFIXES = {"T": 1e12, "B": 1e9, "M": 1e6, "k": 1e3}
SUFFIX_FROM, EXPONENT_FROM = 1e4, 1e15  # The sizes from which a label is written as 10k, and as 1e+15.
# A separated term's ratio can be astronomical, and would squash every other term against 1.
WIDEST_RATIO = 1000
RATIO_LADDERS = (
    (0.8, 0.9, 1, 1.1, 1.25),
    (0.5, 0.7, 1, 1.4, 2),
    (0.25, 0.5, 1, 2, 4),
    (0.2, 0.5, 1, 2, 5),
    (0.1, 0.3, 1, 3, 10),
    (0.04, 0.2, 1, 5, 25),
    (0.01, 0.1, 1, 10, 100),
    (0.001, 0.03, 1, 30, WIDEST_RATIO),
)


class Span(NamedTuple):
    """An estimate's place on an axis."""

    at: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Axis:
    """A range of values, and the label of each tick along it."""

    title: str
    low: float
    high: float
    labels: dict[float, str]

    def share(self, value: float) -> float:
        """From 0 to 1 along the axis, and more or less beyond it. Halving first keeps the widest ranges finite."""
        return (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)

    def at(self, value: float) -> float:
        """Values beyond the axis sit at its end."""
        return round(100 * min(max(self.share(value), 0.0), 1.0), 2)

    def span(self, estimate: Estimate) -> Span:
        return Span(*(None if x is None else self.at(x) for x in (estimate.value, estimate.low, estimate.high)))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(value), label) for value, label in self.labels.items()]


def plain(value: float) -> str:
    """A number as a tick's label, such as 2.5 or 40k."""
    if abs(value) >= EXPONENT_FROM:
        return f"{value:.3g}"
    for suffix, size in SUFFIXES.items():
        if abs(value) >= max(size, SUFFIX_FROM):
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"


def _step(low: float, high: float, most_steps: int = MOST_TICK_STEPS) -> float:
    least = (high / most_steps - low / most_steps) * (1 - FLOAT_SLACK)
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in ROUND_FACTORS if factor * power >= least)


def linear(
    title: str, low: float, high: float, label: Callable[[float], str] = plain, most_steps: int = MOST_TICK_STEPS
) -> Axis:
    """Exactly from `low` to `high`, with ticks at round numbers."""
    if high - low < NARROWEST_RANGE:
        margin = max(abs(low) * WIDENING_SHARE, LEAST_WIDENING)
        low, high = low - margin, high + margin
    step = _step(low, high, most_steps)
    multiples = range(math.ceil(low / step - FLOAT_SLACK), math.floor(high / step + FLOAT_SLACK) + 1)
    return Axis(title, low, high, {at * step: label(at * step) for at in multiples})


def around(title: str, values: list[float]) -> Axis:
    margin = max(values) / MARGINS_IN_A_RANGE - min(values) / MARGINS_IN_A_RANGE
    return linear(title, min(values) - margin, max(values) + margin)


def shares(title: str, values: Iterable[float | None] = (1.0,)) -> Axis:
    """From 0 to a round percentage that holds the values, so that a rare outcome still fills its chart."""
    top = max((value for value in values if value and value > FLOAT_SLACK), default=1.0)
    step = _step(0, top)
    return linear(title, 0, min(math.ceil(top / step - FLOAT_SLACK) * step, 1), lambda share: f"{share * 100:.6g}%")


def ratios(title: str, logs: Iterable[float | None]) -> Axis:
    """A log scale, centred on a ratio of 1. Its values are logarithms and its labels are ratios."""
    reach = max((abs(value) for value in logs if value is not None), default=0.0)
    ladder = next((steps for steps in RATIO_LADDERS if math.log(steps[-1]) >= reach), RATIO_LADDERS[-1])
    end = math.log(ladder[-1])
    return Axis(title, -end, end, {math.log(ratio): f"{ratio:g}" for ratio in ladder})
