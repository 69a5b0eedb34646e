"""Sums over rows: of all of them together, or of each part, such as a day, in the same pass."""

from dataclasses import dataclass

import numpy as np

from app.model.values import Value
from app.numerics.arrays import Bools, Floats, Ints, Rows, sum_by


def _reaches(values: Floats, cuts: list[float]) -> Bools:
    """(cuts, rows). With so few cuts, a pass for each is several times quicker than a search for each value."""
    return values >= np.array(cuts)[:, None]


def _bands(values: Floats, cuts: list[float]) -> Ints:
    return np.asarray(_reaches(values, cuts).sum(axis=0, dtype=np.min_scalar_type(len(cuts))))


@dataclass(frozen=True)
class RowSums:
    """Of all rows together."""

    mass: Floats | None  # What each row adds to a total; None if each adds 1.

    def take(self, rows: Rows) -> "RowSums":
        return self if self.mass is None else RowSums(self.mass[rows])

    def zeros(self, size: int) -> Floats:
        return np.zeros(size)

    def of(self, values: Floats | Bools) -> Value:
        return float(values.sum() if self.mass is None else self.mass @ values)

    def by_code(self, codes: Ints, size: int) -> Floats:
        return sum_by(codes, self.mass, size)

    def by_band(self, values: Floats, cuts: list[float]) -> Floats:
        """A value that equals a cut lies above it."""
        if self.mass is not None:
            return self.by_code(_bands(values, cuts), len(cuts) + 1)
        at_or_above = np.array([len(values), *map(np.count_nonzero, _reaches(values, cuts)), 0.0])
        return np.asarray(at_or_above[:-1] - at_or_above[1:])


@dataclass(frozen=True)
class PartSums(RowSums):
    """Each result gains a last axis, with an entry for each part."""

    part: Ints  # Of each row.
    parts: int

    def take(self, rows: Rows) -> "PartSums":
        return PartSums(None if self.mass is None else self.mass[rows], self.part[rows], self.parts)

    def zeros(self, size: int) -> Floats:
        return np.zeros((size, self.parts))

    def of(self, values: Floats | Bools) -> Floats:
        return sum_by(self.part, np.asarray(values if self.mass is None else self.mass * values), self.parts)

    def by_code(self, codes: Ints, size: int) -> Floats:
        return sum_by(self.part * size + codes, self.mass, self.parts * size).reshape(self.parts, size).T

    def by_band(self, values: Floats, cuts: list[float]) -> Floats:
        return self.by_code(_bands(values, cuts), len(cuts) + 1)
