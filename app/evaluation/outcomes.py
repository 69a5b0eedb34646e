"""Outcomes, with all else that is known of their rows before any model scores them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints, Rows


@dataclass(frozen=True)
class Membership:
    """Which level of one group each row belongs to."""

    column: str
    levels: list[str]
    codes: Ints
    reference: str | None  # The largest level, if not given.
    sources: list[str]  # The columns that it is made of.


@dataclass(frozen=True)
class Outcomes:
    """Each row's outcome, count, weight, cluster, fold and groups."""

    # The fields that have an entry for each row. Stored scores use these names.
    ARRAYS: ClassVar[tuple[str, ...]] = ("outcome", "counts", "weights", "clusters", "folds", "originals", "codes")

    outcome: Bools
    counts: Floats | None = None
    weights: Floats | None = None  # With a mean of 1.
    clusters: Ints | None = None
    folds: Ints | None = None
    groups: tuple[Membership, ...] = ()
    originals: Ints | None = None  # If rows were copied: a number that each shares with its copies only.
    # With several outcomes: each row's position among them. `outcome` is then whether it is any but the commonest.
    codes: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    def take(self, rows: Rows) -> Self:
        arrays = {name: None if (array := getattr(self, name)) is None else array[rows] for name in self.ARRAYS}
        groups = tuple(replace(group, codes=group.codes[rows]) for group in self.groups)
        return replace(self, groups=groups, **arrays)  # type: ignore[arg-type]

    def against_the_rest(self, positive: Collection[int]) -> Self:
        """Of several outcomes: those at these positions as yes, and the others as no."""
        assert self.codes is not None
        return replace(self, outcome=np.isin(self.codes, list(positive)), codes=None)

    @property
    def are_independent_and_unweighted(self) -> bool:
        return self.weights is None and self.clusters is None

    @property
    def inseparable(self) -> Ints | None:
        """Rows with the same number here must lie in one fold."""
        return self.originals if self.clusters is None else self.clusters

    @cached_property
    def mass(self) -> Floats | None:
        """What each row adds to a total; None if each adds 1."""
        if self.counts is None or self.weights is None:
            return self.weights if self.counts is None else self.counts
        return self.counts * self.weights

    @property
    def mass_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.mass is None else self.mass

    @property
    def signs(self) -> Floats:
        """1 for a positive row, and -1 for a negative one."""
        return 2.0 * self.outcome - 1

    def mass_by_outcome(self) -> tuple[float, float]:
        """Of the negative rows, and of the positive ones."""
        if self.mass is None:
            return len(self) - self.positives, self.positives
        return float(self.mass @ ~self.outcome), float(self.mass @ self.outcome)

    def base_log_odds(self) -> float:
        """Of a positive outcome. The rows must have both."""
        negatives, positives = self.mass_by_outcome()
        return math.log(positives / negatives)

    @cached_property
    def n(self) -> int:
        return len(self) if self.counts is None else int(self.counts.sum())

    @cached_property
    def positives(self) -> int:
        return int(np.count_nonzero(self.outcome) if self.counts is None else self.counts @ self.outcome)

    @property
    def rarer_rows(self) -> int:
        """How many rows have the rarer outcome."""
        return min(self.positives, self.n - self.positives)
