"""A term's part of the log-odds. `ScoredTerm` can give that of any term, and its subclasses give it sooner."""

from collections.abc import Sequence

import numpy as np

from app.model.artifact import Feature, Term
from app.model.terms import Inputs, TermLayout, basis
from app.model.values import LookUpTable, Value, look_up
from app.numerics.arrays import Floats


def _sum_of_products(slopes: list[Value], columns: Sequence[Value]) -> Value:
    total = slopes[0] * columns[0]
    for at in range(1, len(slopes)):
        total = total + slopes[at] * columns[at]
    return total


class ScoredTerm:
    """A term with its coefficients laid out for look-up."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        self.layout = TermLayout(term, features)
        self.columns = list(dict.fromkeys(term.columns))
        self.kept = np.array([coefficient.position for coefficient in term.coefficients], np.intp)
        self.estimates = np.zeros(self.layout.width)
        self.estimates[self.kept] = [coefficient.estimate for coefficient in term.coefficients]
        # For each of the layout's numeric columns, its slope under each combination. A baseline level has none.
        self.tables: list[Floats] = list(np.append(self.estimates, 0.0)[self.layout.positions])
        self.slopes: list[float] = [table.item(0) for table in self.tables]
        self.mean = sum(coefficient.estimate * coefficient.mean for coefficient in term.coefficients)

    def __call__(self, inputs: Inputs) -> Value:
        code = self.layout.combination(inputs)
        if not self.layout.numeric:
            return look_up(self.tables[0], code)
        slopes = self.slopes if code is None else [look_up(table, code) for table in self.tables]
        return _sum_of_products(slopes, self.layout.columns(inputs))


class _NumberTerm(ScoredTerm):
    """One number, or a function of it such as a spline."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        super().__init__(term, features)
        (self._factor,) = term.factors

    def __call__(self, inputs: Inputs) -> Value:
        return _sum_of_products(self.slopes, basis(self._factor, inputs))


class _BinsTerm(ScoredTerm):
    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        super().__init__(term, features)
        (self._bins,) = self.layout.axes

    def __call__(self, inputs: Inputs) -> Value:
        return look_up(self.estimates, self._bins.code(inputs))


class _CurveTerm(ScoredTerm):
    """As a height and a rise, so that a flat stretch stays flat to the last bit."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        super().__init__(term, features)
        (self._curve,) = self.layout.axes
        self._stretches = LookUpTable(*self._curve.starts_and_rises(self.estimates))

    def __call__(self, inputs: Inputs) -> Value:
        stretch, along = self._curve.place(inputs)
        height, rise = self._stretches.at(stretch)
        return height + rise * along


class _GridTerm(ScoredTerm):
    """A curve paired with another, or with bins. Within a cell, it is straight along a curve and flat along bins."""

    def __init__(self, term: Term, features: dict[str, Feature]) -> None:
        super().__init__(term, features)
        self._first, self._second = self.layout.axes
        grid = self.estimates.reshape(self._second.width, self._first.width).T
        starts, rises = self._first.starts_and_rises(grid)
        heights, second_rises = self._second.starts_and_rises(starts.T)
        first_rises, twists = self._second.starts_and_rises(rises.T)
        self._first_codes = len(starts)
        self._cells = LookUpTable(heights.ravel(), first_rises.ravel(), second_rises.ravel(), twists.ravel())

    def __call__(self, inputs: Inputs) -> Value:
        first, along_first = self._first.place(inputs)
        second, along_second = self._second.place(inputs)
        height, first_rise, second_rise, twist = self._cells.at(first + second * self._first_codes)
        return height + first_rise * along_first + (second_rise + twist * along_first) * along_second


def scored_term(term: Term, features: dict[str, Feature]) -> ScoredTerm:
    kinds = [factor.kind for factor in term.factors]
    if kinds == ["bins"]:
        return _BinsTerm(term, features)
    if "curve" in kinds:
        return _GridTerm(term, features) if term.is_grid else _CurveTerm(term, features)
    if len(kinds) == 1 and kinds != ["levels"]:
        return _NumberTerm(term, features)
    return ScoredTerm(term, features)
