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
from app.model.values import Value, clipped, look_up, rank_among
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
    return [getattr(np, kind)(x)]


class Curve:
    """Straight between its knots, and flat beyond them. Its coefficients are its heights at the knots."""

    def __init__(self, factor: Factor) -> None:
        self._column, self._knots, self._inner = factor.column, factor.knots, factor.knots[1:-1]
        self._starts, self._lengths = np.array(factor.knots[:-1]), np.diff(factor.knots)

    def stretch(self, inputs: Inputs) -> Value:
        """Which stretch between two knots x lies in."""
        return rank_among(self._inner, inputs.values[self._column])

    def place(self, inputs: Inputs) -> tuple[Value, Value]:
        """The stretch, and how far along it x lies, from 0 to 1."""
        stretch, within = self.stretch(inputs), clipped(inputs.values[self._column], self._knots[0], self._knots[-1])
        return stretch, (within - look_up(self._starts, stretch)) / look_up(self._lengths, stretch)


class _FactorLayout:
    """A factor as a code for each row and some numeric columns. It may lack either."""

    def __init__(self, factor: Factor, feature: Feature) -> None:
        self.factor, self.width = factor, len(factor.column_names(feature))
        self.curve = Curve(factor) if factor.kind == "curve" else None
        self.has_code = factor.kind in ("levels", "bins", "curve")
        self.has_columns = factor.kind not in ("levels", "bins")
        self._bin_of_level = np.array(factor.bin_of_level, np.intp)
        self._missing_bin = self.width - 1 if feature.nullable else None
        # For each numeric column and code, which of the factor's coefficients it takes; none at a baseline level.
        self.steps: Floats
        if factor.kind == "levels":
            self.steps = np.full((1, len(feature.levels)), -np.inf)
            self.steps[0, feature.contrasts] = np.arange(self.width)
        elif factor.kind == "bins":
            self.steps = np.arange(self.width, dtype=np.float64)[None, :]
        elif factor.kind == "curve":
            self.steps = np.add.outer([0.0, 1.0], np.arange(self.width - 1))
        else:
            self.steps = np.arange(self.width, dtype=np.float64)[:, None]

    def code(self, inputs: Inputs) -> Value:
        factor = self.factor
        if self.curve is not None:
            return self.curve.stretch(inputs)
        if factor.kind == "levels":
            return inputs.values[factor.column]
        if factor.bin_of_level:
            return look_up(self._bin_of_level, inputs.values[factor.column])
        band = rank_among(factor.knots, inputs.values[factor.column])
        if self._missing_bin is None:
            return band
        absent = inputs.absent[factor.column]
        return band * (absent <= 0) + (absent > 0) * self._missing_bin

    def columns(self, inputs: Inputs) -> list[Value]:
        if self.curve is None:
            return basis(self.factor, inputs)
        _, along = self.curve.place(inputs)
        return [1.0 - along, along]


class TermLayout:
    """A term as numeric columns, each split by the combination of levels, bins and stretches that a row has."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        factors = [_FactorLayout(factor, features[factor.column]) for factor in term.factors]
        self.numeric = [factor for factor in factors if factor.has_columns]
        self.categorical = [factor for factor in factors if factor.has_code]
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
