"""Which rows may follow the threshold, so that no count, and no subtraction of counts, tracks under five of them.

A count that is given at every threshold gives away the scores behind it. So a tiny level is not traced. But the whole
table less its other levels is that tiny level again, as is a level of a coarser group less its other parts. Such rows
are held still in the count that would expose them: they keep the label that the threshold in force gives them.

Tiny levels that make up five rows or more between them hide each other, and move. So only a few rows of any count are
ever held, even where most of the table lies in tiny levels.
"""

from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from app.evaluation.schemas import FEWEST_ROWS
from app.evaluation.scores import Scores
from app.numerics.arrays import Bools, Floats, Ints, sample_rows, sum_by

GLANCE_ROWS = 1000  # Enough to see that most pairs of groups are not nested, without reading every row.


@dataclass(frozen=True)
class MovingRows:
    """The rows that follow the threshold in the overall counts, and in the counts of each group."""

    overall: Bools
    by_group: list[Bools]


@dataclass(eq=False)
class _Partition:
    """The levels of a group, or the whole table as one level."""

    codes: Ints
    moving: Bools
    counts: Floats | None

    def sizes(self, rows: Bools) -> Floats:
        """How many of these rows each level has."""
        return sum_by(self.codes, np.where(rows, 1.0 if self.counts is None else self.counts, 0.0))

    def hold_tiny_levels(self) -> None:
        self.moving &= (self.sizes(self.moving) >= FEWEST_ROWS)[self.codes]

    def exposed_by(self, finer: "_Partition") -> Bools:
        """The rows that are left, too few to hide each other, when the finer levels are subtracted from these."""
        left = self.moving & ~finer.moving
        is_exposing = (self.sizes(left) < FEWEST_ROWS) & (self.sizes(finer.moving) > 0)
        return np.asarray(left & is_exposing[self.codes])


def _is_nested(finer: Ints, coarser: Ints) -> bool:
    """Whether each finer level lies within one coarser level, as `race*sex` does in `race`, or states in regions."""
    for rows in (sample_rows(len(finer), GLANCE_ROWS), slice(None)):
        parents = np.zeros(int(finer[rows].max()) + 1, coarser.dtype)
        parents[finer[rows]] = coarser[rows]
        if (parents[finer[rows]] != coarser[rows]).any():
            return False
    return True


def _hold_exposed_rows(whole: _Partition, groups: list[_Partition]) -> None:
    """Holding some rows can leave too few of others, so this goes on until no subtraction exposes any."""
    nested: dict[_Partition, list[_Partition]] = {whole: groups} | {group: [] for group in groups}
    for coarser, finer in permutations(groups, 2):
        if _is_nested(finer.codes, coarser.codes):
            nested[coarser].append(finer)
    is_settled = False
    while not is_settled:
        is_settled = True
        for coarser, parts in nested.items():
            for finer in parts:
                if (exposed := coarser.exposed_by(finer)).any():
                    is_settled = False
                    # Any group within the coarser one adds up to it, and so must hold the same rows.
                    for partition in (coarser, *parts):
                        partition.moving &= ~exposed
                        if partition is not whole:
                            partition.hold_tiny_levels()


def moving_rows(scores: Scores) -> MovingRows:
    whole = _Partition(np.zeros(len(scores), np.uint8), np.ones(len(scores), bool), scores.counts)
    groups = [_Partition(members.codes, np.ones(len(scores), bool), scores.counts) for members in scores.groups]
    for group in groups:
        group.hold_tiny_levels()
    if not all(group.moving.all() for group in groups):
        _hold_exposed_rows(whole, groups)
    return MovingRows(whole.moving, [group.moving for group in groups])


def held_still(scores: Scores, moving: Bools, threshold: float) -> Scores:
    """The other rows get an infinite score, so that every threshold labels them as this one does."""
    if moving.all():
        return scores
    flagged = scores.score >= threshold
    order = np.concatenate([np.flatnonzero(rows) for rows in (~moving & ~flagged, moving, ~moving & flagged)])
    return replace(scores, score=np.where(moving, scores.score, np.where(flagged, np.inf, -np.inf))).take(order)


def count_held(scores: Scores) -> int:
    """How many of these rows `held_still` has held."""
    return scores.take(np.flatnonzero(np.isinf(scores.score))).n
