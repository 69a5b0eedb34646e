"""The columns of a term.

A `Value` is one row's float, a batch's array, or an SQL expression. The arithmetic here is all that the three
share, which is why a row scores the same to the last bit alone and in a batch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from app.model.artifact import Factor, Feature, Term
from app.numerics.arrays import Ints

Value = Any  # A float, an array with an entry for each row, or an SQL expression.


class Domain(NamedTuple):
    """The numbers that can enter a transform."""

    bound: float
    includes_bound: bool


DOMAINS = {"log": Domain(0.0, False), "log1p": Domain(-1.0, False), "sqrt": Domain(0.0, True)}


class Inputs(NamedTuple):
    """Rows as a model sees them."""

    values: dict[str, Value]  # Numbers, with the median where they were missing; or positions among the levels.
    absent: dict[str, Value]  # For each nullable number, 1 where it was missing.

    def take(self, rows: Any) -> "Inputs":
        return Inputs(*({name: values[rows] for name, values in part.items()} for part in self))

    def as_arrays(self) -> "Inputs":
        return Inputs(*({name: np.atleast_1d(values) for name, values in part.items()} for part in self))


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


class TermLayout:
    """A term as numeric columns, each split by the combination of levels that a row has."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        self.numeric = [factor for factor in term.factors if factor.kind != "levels"]
        self.categorical = [features[factor.column] for factor in term.factors if factor.kind == "levels"]
        by_level, by_column, stride = np.zeros(1), np.zeros(1), 1
        for factor in term.factors:
            feature = features[factor.column]
            width = len(factor.column_names(feature))
            if factor.kind == "levels":
                steps = np.full(len(feature.levels), -np.inf)
                steps[feature.contrasts] = np.arange(width) * stride
                by_level = np.add.outer(by_level, steps).ravel()
            else:
                by_column = np.add.outer(by_column, np.arange(width) * stride).ravel()
            stride *= width
        self.width = stride
        # For each numeric column and combination, which of the term's columns it feeds; -1 at a baseline level.
        self.positions: Ints = np.maximum(np.add.outer(by_column, by_level), -1).astype(np.intp)

    def combination(self, inputs: Inputs) -> Value:
        """The code of each row's combination of levels; None if there is no categorical factor."""
        code: Value = None
        for feature in self.categorical:
            own = inputs.values[feature.column]
            code = own if code is None else code * len(feature.levels) + own
        return code

    def columns(self, inputs: Inputs) -> Sequence[Value]:
        """The products of the numeric factors' columns; a single None if there is no numeric factor."""
        if not self.numeric:
            return (None,)
        products = basis(self.numeric[0], inputs)
        for factor in self.numeric[1:]:
            columns = basis(factor, inputs)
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
