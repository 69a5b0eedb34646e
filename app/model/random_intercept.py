"""A mixed model's random intercept: the clusters that it knows, and the average over those that it does not."""

import math
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.model.values import BLANK, UNSEEN, Value
from app.numerics.arrays import Floats
from app.schema import Schema
from app.tables import cells
from app.tables.levels import label_text

MOST_CLUSTERS = 1_000_000
LARGEST_DEVIATION = 50.0
# The trapezoid rule's error falls exponentially as its step shrinks (Trefethen and Weideman 2014). With this step, in
# log-odds or in deviations, whichever is the shorter, it is about 1e-12.
STEP = 0.7
REACH = 8.0  # In deviations, on each side.
MOST_FURTHER_REACH = 5.0  # A tiny probability comes mostly from clusters that lie `std_deviation` deviations higher.
CELLS_AT_ONCE = 2**16  # They stay in the processor's cache.


class RandomIntercept(Schema):
    """A normal intercept for each cluster."""

    column: str = Field(min_length=1)
    """The column of the clusters, which a row may lack."""
    std_deviation: float = Field(ge=0, le=LARGEST_DEVIATION)
    """Of the intercepts, in log-odds."""
    clusters: int = Field(ge=0)
    """How many were fitted."""
    ids: list[str] = Field([], max_length=MOST_CLUSTERS)
    """The clusters that it knows. An export has none, unless they are asked for."""
    modes: list[float] = Field([], max_length=MOST_CLUSTERS)
    """The conditional mode of each one's intercept."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(self.ids) != len(self.modes):
            raise ValueError("each cluster has an id and a mode")
        return self

    @property
    def term_name(self) -> str:
        return f"(1 | {self.column})"


class ClusterFinder:
    """Which of the known clusters a cell is. Ids are text, so `1` and `01` differ."""

    def __init__(self, intercept: RandomIntercept) -> None:
        self.column = intercept.column
        self._positions = {label_text(name): at for at, name in enumerate(intercept.ids)}

    def __call__(self, cell: cells.Cell) -> int:
        """Its position, or BLANK or UNSEEN."""
        text = label_text(cell)
        return self._positions.get(text, UNSEEN) if text else BLANK


def normal_rule(std_deviation: float, step: float, reach: float) -> tuple[Floats, Floats]:
    """The trapezoid rule's nodes and weights for a standard normal, which `std_deviation` scales to log-odds."""
    step /= max(std_deviation, 1.0)
    count = math.ceil(reach / step)
    nodes = step * np.arange(-count, count + 1, dtype=np.float64)
    density = np.exp(-nodes * nodes / 2)
    return nodes, density / density.sum()


class Averaging:
    """The probability averaged over a normal intercept, on the scale of the log-odds."""

    def __init__(self, std_deviation: float) -> None:
        nodes, self._weights = normal_rule(std_deviation, STEP, REACH + min(std_deviation, MOST_FURTHER_REACH))
        self._odds_against = np.exp(-std_deviation * nodes)

    def _of_block(self, log_odds: Value) -> Value:
        """It is worked out for the less likely outcome, so that neither tail loses digits."""
        lesser = -abs(log_odds)
        odds = np.exp(lesser)
        per_odds = (self._weights / np.add.outer(odds, self._odds_against)).sum(axis=-1)
        return np.copysign(lesser + np.log(per_odds / (1 - odds * per_odds)), log_odds)

    def log_odds(self, at_zero: Value) -> Value:
        """Given the log-odds of a cluster whose intercept is zero."""
        if isinstance(at_zero, float):
            return float(self._of_block(at_zero))
        size = max(1, CELLS_AT_ONCE // len(self._weights))
        averaged = np.empty(len(at_zero))
        for start in range(0, len(at_zero), size):
            averaged[start : start + size] = self._of_block(at_zero[start : start + size])
        return averaged


class ClusterEffects:
    """What a row's cluster does to its log-odds."""

    def __init__(self, intercept: RandomIntercept) -> None:
        self._averaging = Averaging(intercept.std_deviation)
        self._modes: Floats = np.array(intercept.modes)

    def log_odds(self, at_zero: Value, clusters: Value) -> Value:
        """With the mode of a known cluster, and otherwise averaged. `clusters` are a `ClusterFinder`'s, or None."""
        if type(clusters) is int and clusters >= 0:
            return at_zero + self._modes.item(clusters)
        if clusters is None or type(clusters) is int:
            return self._averaging.log_odds(at_zero)
        is_known, log_odds = clusters >= 0, np.empty(len(clusters))
        log_odds[is_known] = at_zero[is_known] + self._modes[clusters[is_known]]
        log_odds[~is_known] = self._averaging.log_odds(at_zero[~is_known])
        return log_odds
