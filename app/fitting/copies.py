"""Rows that were copied, as when a rare outcome is oversampled, told apart from rows that repeat by nature.

Rows with the same features arise by nature when the features have few values, or describe something that rows share.
Such rows often differ in outcome. Copies never do, and their features are too particular to have met by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from app.numerics.arrays import Bools, Floats, Ints, sum_by

FIRST_COLUMNS = 3  # If these alone make nearly every row different, the rest need not be looked at.
LEAST_SHARE = 0.1  # Of one outcome's rows. Fewer copies cannot lift the validation by much.
LEAST_EXPECTED = 4  # Sets of like rows that chance would give mixed outcomes; with fewer, their absence says nothing.
MOST_MIXED = 0.25  # Of the number expected.
MOST_BY_CHANCE = 0.2  # Rows that chance would give the same features.
# One outcome was oversampled if it was not much the commoner before, and repeats this many times as often as the other.
LARGEST_OVERSAMPLED = 0.6
ONE_SIDED = 4
MOST_DISPERSION = 5  # Variance over mean of the copies a row has. Nature piles repeats on a few typical rows.
# The whole table was copied or resampled if this share of each outcome repeats, in rows that chance would never match.
RESAMPLED_SHARE = 0.3
NEVER_BY_CHANCE = 1e-4


@dataclass(frozen=True)
class Copies:
    """Which rows are copies of which."""

    original: Ints  # For each row, a number that it shares with its copies only.
    count: int  # The rows that repeat an earlier one.


def _hashes(columns: Sequence[Floats | Ints]) -> Ints:
    return pl.DataFrame({str(at): values for at, values in enumerate(columns)}).hash_rows().to_numpy()


def _count_different(hashes: Ints) -> int:
    """By sorting, which is several times faster than a hash table when nearly all differ."""
    ordered = np.sort(hashes)
    return 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))


def _expected_by_chance(columns: Sequence[Floats | Ints], distinct_rows: Ints) -> Floats:
    """For each of the distinct rows, how many of them would have its features if the columns were independent."""
    expected = np.full(len(distinct_rows), float(len(distinct_rows)))
    for values in columns:
        _, which, sizes = np.unique(values[distinct_rows], return_inverse=True, return_counts=True)
        expected *= sizes[which] / len(distinct_rows)
    return expected


def _is_oversampled(surplus: Floats, by_chance: Floats, rows: float, other_surplus: Floats, other_rows: float) -> bool:
    """For one outcome. A surplus has an entry for each set of like rows: how many there are beyond the first."""
    if surplus[by_chance < MOST_BY_CHANCE].sum() < LEAST_SHARE * rows:
        return False
    is_one_sided = surplus.sum() / rows >= ONE_SIDED * other_surplus.sum() / other_rows
    was_rare = len(surplus) <= LARGEST_OVERSAMPLED * (len(surplus) + len(other_surplus))
    is_even = surplus.var() <= MOST_DISPERSION * surplus.mean()
    return bool(is_one_sided and was_rare and is_even)


def find_copies(columns: Sequence[Floats | Ints], outcome: Bools, counts: Floats | None) -> Copies | None:
    """`columns` holds the features' values. A row with a count stands for that many rows."""
    totals = sum_by(outcome.view(np.uint8), counts, 2)
    for some in (columns[:FIRST_COLUMNS], columns):
        hashes = _hashes(some)
        if totals.sum() - _count_different(hashes) < LEAST_SHARE * totals.min():
            return None

    _, first_rows, pattern = np.unique(hashes, return_index=True, return_inverse=True)
    mass = np.ones(len(outcome)) if counts is None else counts
    sizes, positives = sum_by(pattern, mass), sum_by(pattern, mass * outcome)
    is_mixed, side = (positives > 0) & (positives < sizes), outcome[first_rows].view(np.uint8)
    expected_mixed = (1 - (totals[side] / totals.sum()) ** (sizes - 1)).sum()
    if expected_mixed < LEAST_EXPECTED or is_mixed.sum() > MOST_MIXED * expected_mixed:
        return None

    surplus, by_chance = np.where(is_mixed, 0, sizes - 1), _expected_by_chance(columns, first_rows)
    impossible = sum_by(side, surplus * (by_chance < NEVER_BY_CHANCE), 2)
    is_resampled = (impossible >= RESAMPLED_SHARE * totals).all()
    is_oversampled = any(
        _is_oversampled(
            surplus[side == own], by_chance[side == own], totals[own], surplus[side != own], totals[1 - own]
        )
        for own in (0, 1)
    )
    return Copies(2 * first_rows[pattern] + outcome, int(surplus.sum())) if is_resampled or is_oversampled else None
