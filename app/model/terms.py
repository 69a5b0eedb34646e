"""The columns of a term.

A `Value` is one row's float, a batch's array, or an SQL expression. The arithmetic here is all that the three
share, which is why a row scores the same to the last bit alone and in a batch.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from app.model.artifact import Factor, Feature, Term
from app.model.values import LookUpTable, Value, clipped, look_up, rank_among, transformed
from app.numerics.arrays import Floats, Ints


class Domain(NamedTuple):
    """The numbers that can enter a transform."""

    bound: float
    includes_bound: bool


DOMAINS = {"log": Domain(0.0, False), "log1p": Domain(-1.0, False), "sqrt": Domain(0.0, True)}


class Inputs(Struct, gc=False):
    """Rows as a model sees them."""

    values: dict[str, Value]  # Numbers, with the median where they were missing; or positions among the levels.
    absent: dict[str, Value]  # For each nullable number, 1 where it was missing.
    clusters: Value = None  # For a mixed model, if the rows name theirs: what its `ClusterFinder` gives.

    def _changed(self, change: Callable[[Value], Value]) -> "Inputs":
        values, absent = ({name: change(own) for name, own in part.items()} for part in (self.values, self.absent))
        return Inputs(values, absent, None if self.clusters is None else change(self.clusters))

    def take(self, rows: Any) -> "Inputs":
        return self._changed(itemgetter(rows))

    def as_arrays(self) -> "Inputs":
        return self._changed(np.atleast_1d)


def outside_domain(kind: str, x: Value) -> Value:
    bound, allowed = DOMAINS[kind]
    return x < bound if allowed else x <= bound


def _smooth_hinges(x: Value, knots: list[float]) -> list[Value]:
    """For each inner knot: 0 up to the knot before, a line of slope 1 from the knot after, and cubic between."""
    hinges = []
    for at in range(len(knots) - 2):
        before, knot, after = knots[at], knots[at + 1], knots[at + 2]
        beyond = x > after
        within = x * (x <= after) + after * beyond
        left, right = (within - before) * (x > before), (within - knot) * (x > knot)
        rise = 1.0 / (3.0 * (after - before) * (knot - before))
        fall = rise + 1.0 / (3.0 * (after - before) * (after - knot))
        hinges.append(left * left * left * rise - right * right * right * fall + (x - after) * beyond)
    return hinges


def basis(factor: Factor, inputs: Inputs) -> list[Value]:
    """The columns of a numeric factor. A natural spline is x itself and a smooth hinge at each inner knot."""
    kind, x = factor.kind, inputs.values[factor.column]
    if kind == "linear":
        return [x]
    if kind == "missing":
        return [inputs.absent[factor.column]]
    if kind == "ns":
        return [x, *_smooth_hinges(x, factor.knots)]
    if kind == "poly":
        powers = [x]
        while len(powers) < factor.degree:
            powers.append(powers[-1] * x)
        return powers
    return [transformed(kind, x)]


class Curve:
    """Straight between its knots, and flat beyond them. Its coefficients are its heights at the knots."""

    def __init__(self, factor: Factor) -> None:
        knots, self.width = factor.knots, len(factor.knots)
        self._column, self._low, self._inner, self._high = factor.column, knots[0], knots[1:-1], knots[-1]
        self._stretches = LookUpTable(*self.starts_and_rises(np.array(knots)))

    @staticmethod
    def starts_and_rises(heights: Floats) -> tuple[Floats, Floats]:
        """For each stretch, given a row of heights for each knot."""
        return heights[:-1], np.diff(heights, axis=0)

    def code(self, inputs: Inputs) -> Value:
        """Which stretch between two knots x lies in."""
        return rank_among(self._inner, inputs.values[self._column])

    def place(self, inputs: Inputs) -> tuple[Value, Value]:
        """The stretch, and how far along it x lies, from 0 to 1."""
        x = inputs.values[self._column]
        stretch = rank_among(self._inner, x)
        start, length = self._stretches.at(stretch)
        return stretch, (clipped(x, self._low, self._high) - start) / length


class Bins:
    """Bands of a number, or groups of levels. In a pair, they act as a curve whose stretches are all flat."""

    def __init__(self, factor: Factor, feature: Feature) -> None:
        self.width = len(factor.bin_names(feature))
        self._column, self._cuts = factor.column, factor.knots
        self._bin_of_level = np.array(factor.bin_of_level, np.intp) if factor.bin_of_level else None
        self._missing_bin = self.width - 1 if feature.nullable else None

    @staticmethod
    def starts_and_rises(heights: Floats) -> tuple[Floats, Floats]:
        return heights, np.zeros_like(heights)

    def code(self, inputs: Inputs) -> Value:
        """Which bin the row is in."""
        if self._bin_of_level is not None:
            return look_up(self._bin_of_level, inputs.values[self._column])
        band = rank_among(self._cuts, inputs.values[self._column])
        if self._missing_bin is None:
            return band
        absent = inputs.absent[self._column]
        return band * (absent <= 0) + (absent > 0) * self._missing_bin

    def place(self, inputs: Inputs) -> tuple[Value, Value]:
        return self.code(inputs), 0.0


class _FactorLayout:
    """A factor as a code for each row and some numeric columns. It may lack either."""

    def __init__(self, factor: Factor, feature: Feature) -> None:
        self.factor, self.width = factor, len(factor.column_names(feature))
        self.has_code = factor.kind in ("levels", "bins", "curve")
        self.has_columns = factor.kind not in ("levels", "bins")
        self.axis: Curve | Bins | None = None
        # For each numeric column and code, which of the factor's coefficients it takes; none at a baseline level.
        self.steps: Floats
        if factor.kind == "levels":
            self.steps = np.full((1, len(feature.levels)), -np.inf)
            self.steps[0, feature.contrasts] = np.arange(self.width)
        elif factor.kind == "bins":
            self.axis, self.steps = Bins(factor, feature), np.arange(self.width, dtype=np.float64)[None, :]
        elif factor.kind == "curve":
            self.axis, self.steps = Curve(factor), np.add.outer([0.0, 1.0], np.arange(self.width - 1))
        else:
            self.steps = np.arange(self.width, dtype=np.float64)[:, None]

    def code(self, inputs: Inputs) -> Value:
        return inputs.values[self.factor.column] if self.axis is None else self.axis.code(inputs)

    def columns(self, inputs: Inputs) -> list[Value]:
        if self.axis is None:
            return basis(self.factor, inputs)
        _, along = self.axis.place(inputs)
        return [1.0 - along, along]


class TermLayout:
    """A term as numeric columns, each split by the combination of levels, bins and stretches that a row has."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        factors = [_FactorLayout(factor, features[factor.column]) for factor in term.factors]
        self.numeric = [factor for factor in factors if factor.has_columns]
        self.categorical = [factor for factor in factors if factor.has_code]
        self.axes = [factor.axis for factor in factors if factor.axis is not None]
        steps, self.width = np.zeros((1, 1)), 1
        for factor in factors:
            crossed = steps[:, None, :, None] + self.width * factor.steps[None, :, None, :]
            steps = crossed.reshape(len(steps) * len(factor.steps), -1)
            self.width *= factor.width
        # For each numeric column and combination, which of the term's columns it feeds; -1 at a baseline level.
        self.positions: Ints = np.maximum(steps, -1).astype(np.intp)

    def combination(self, inputs: Inputs) -> Value:
        """The code of each row's combination of levels; None if there is no categorical factor."""
        code: Value = None
        for factor in self.categorical:
            own = factor.code(inputs)
            code = own if code is None else code * factor.steps.shape[1] + own
        return code

    def columns(self, inputs: Inputs) -> Sequence[Value]:
        """The products of the numeric factors' columns; a single None if there is no numeric factor."""
        if not self.numeric:
            return (None,)
        products = self.numeric[0].columns(inputs)
        for factor in self.numeric[1:]:
            columns = factor.columns(inputs)
            products = [left * right for left in products for right in columns]
        return products

    def dense(self, inputs: Inputs, height: int) -> Any:
        """Every column of the term, as (width, height)."""
        full = np.zeros((self.width + 1, height))
        code = self.combination(inputs)
        for positions, column in zip(self.positions, self.columns(inputs), strict=True):
            if code is None:
                full[positions[0]] = column
            else:
                full[positions[code], np.arange(height)] = 1.0 if column is None else column
        return full[:-1]
