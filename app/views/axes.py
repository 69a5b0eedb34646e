"""Axes. Positions are percentages of an axis's length, so a chart stretches while its text keeps its size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from app.schema import Estimate

MOST_STEPS = 5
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
    title: str
    low: float
    high: float
    labels: dict[float, str]

    def at(self, value: float) -> float:
        """Values beyond the axis sit at its end. Halving first keeps the widest ranges finite."""
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return round(100 * min(max(share, 0.0), 1.0), 2)

    def span(self, estimate: Estimate) -> Span:
        return Span(*(None if x is None else self.at(x) for x in (estimate.value, estimate.low, estimate.high)))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.at(value), label) for value, label in self.labels.items()]


def _plain(value: float) -> str:
    if abs(value) >= 1e15:
        return f"{value:.3g}"
    for size, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 1e4):
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"


def _step(low: float, high: float) -> float:
    least = (high / MOST_STEPS - low / MOST_STEPS) * (1 - 1e-9)
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def linear(title: str, low: float, high: float, label: Callable[[float], str] = _plain) -> Axis:
    """Exactly from `low` to `high`, with ticks at round numbers."""
    if high - low < 1e-300:
        margin = max(abs(low) * 1e-6, 0.5)
        low, high = low - margin, high + margin
    step = _step(low, high)
    multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return Axis(title, low, high, {at * step: label(at * step) for at in multiples})


def around(title: str, values: list[float]) -> Axis:
    margin = max(values) / 20 - min(values) / 20
    return linear(title, min(values) - margin, max(values) + margin)


def shares(title: str, values: Iterable[float | None] = (1.0,)) -> Axis:
    """From 0 to a round percentage that holds the values, so that a rare outcome still fills its chart."""
    top = max((value for value in values if value and value > 1e-9), default=1.0)
    step = _step(0, top)
    return linear(title, 0, min(math.ceil(top / step - 1e-9) * step, 1), lambda share: f"{share * 100:.6g}%")


def ratios(title: str, logs: Iterable[float | None]) -> Axis:
    """A log scale, centred on a ratio of 1. Its values are logarithms and its labels are ratios."""
    reach = max((abs(value) for value in logs if value is not None), default=0.0)
    ladder = next((steps for steps in RATIO_LADDERS if math.log(steps[-1]) >= reach), RATIO_LADDERS[-1])
    end = math.log(ladder[-1])
    return Axis(title, -end, end, {math.log(ratio): f"{ratio:g}" for ratio in ladder})
