"""What a term needs beyond arithmetic, for each kind of `Value`: one row's number, a batch's array, or SQL."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from app.numerics.arrays import Floats, Ints

Value = Any  # A number, an array with an entry for each row, or an SQL expression.
BLANK, UNSEEN = -1, -2  # In place of a position among levels or clusters.
_ARRAYS: Any = (np.ndarray, np.generic)


def look_up(table: Floats | Ints, code: Value) -> Value:
    """The table's number at this position."""
    if type(code) is int:
        return table.item(code)
    return table[code] if isinstance(code, _ARRAYS) else code.look_up(table.tolist())


class LookUpTable:
    """Columns of numbers that are looked up together."""

    def __init__(self, *columns: Floats) -> None:
        self._columns = columns
        self._rows = list(zip(*(column.tolist() for column in columns), strict=True))

    def at(self, code: Value) -> Sequence[Value]:
        if type(code) is int:
            return self._rows[code]
        return [look_up(column, code) for column in self._columns]


def transformed(function: str, x: Value) -> Value:
    """By numpy's function of this name. One row's number stays a plain float, which JSON can be written from."""
    result = getattr(np, function)(x)
    return float(result) if type(x) is float else result


def rank_among(edges: list[float], x: Value) -> Value:
    """How many of the rising edges are at or below x."""
    if type(x) is float:
        return bisect_right(edges, x)
    return np.searchsorted(edges, x, side="right") if isinstance(x, _ARRAYS) else x.rank_among(edges)


def clipped(x: Value, low: float, high: float) -> Value:
    if type(x) is float:
        return low if x < low else high if x > high else x
    return np.clip(x, low, high) if isinstance(x, _ARRAYS) else x.clipped(low, high)


def whole(x: Value) -> Value:
    """The nearest whole number. An array stays one of floats, so that it can hold NaN."""
    if type(x) is float:
        return round(x)
    return np.rint(x) if isinstance(x, _ARRAYS) else x.whole()
