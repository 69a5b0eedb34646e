"""Array types, and the few array helpers that several packages share."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Rows = Ints | Bools | slice

LARGEST_LOG_ODDS = 700.0  # exp() overflows a little beyond.
TINY = 1e-300  # Stands for zero in a divisor or a logarithm.


def spans_of(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """Where parts of these sizes lie, one after another."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=start))]


def finite(value: float | np.floating[Any] | None) -> float | None:
    """The value as JSON can hold it: None for NaN and the infinities."""
    return float(value) if value is not None and math.isfinite(value) else None


def logistic(log_odds: Any) -> Any:
    """1 / (1 + exp(-x)) for a float or an array, to the same bit for both."""
    if isinstance(log_odds, float):
        return 1.0 / (1.0 + float(np.exp(LARGEST_LOG_ODDS if log_odds < -LARGEST_LOG_ODDS else -log_odds)))
    return 1.0 / (1.0 + np.exp(np.minimum(-log_odds, LARGEST_LOG_ODDS)))


def totals(results: Iterable[tuple[Any, ...]]) -> list[Any]:
    """The sum at each place of the tuples."""
    return [sum(parts[1:], parts[0]) for parts in zip(*results, strict=True)]


def sum_by(codes: Ints, values: Floats | None, size: int = 0) -> Floats:
    """The sum of the values, or the number of rows, under each code."""
    return np.bincount(codes, values, minlength=size).astype(np.float64, copy=False)


def quantiles(values: Floats, shares: Floats | list[float], counts: Floats | None = None) -> Floats:
    """R's default (type 7) quantiles of the values, each repeated `counts` times."""
    if counts is None:
        return np.asarray(np.quantile(values, shares))
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    position = np.asarray(shares) * (ends[-1] - 1)
    below, above = (values[order[np.searchsorted(ends, at(position), side="right")]] for at in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (position - np.floor(position)))


def evenly_spaced(total: int, about: int) -> slice:
    """Every k-th row, so that about so many are left, and no fewer: a quick look at a long column."""
    return slice(None, None, max(1, total // about))


def sample_by_outcome(outcome: Bools, most: int) -> Ints:
    """All rows if there are at most `most`; or else a seeded sample, in order, that keeps the rarer outcome's first."""
    if len(outcome) <= most:
        return np.arange(len(outcome))
    rng = np.random.default_rng(0)
    rare, common = sorted((np.flatnonzero(outcome), np.flatnonzero(~outcome)), key=len)
    rare = rng.choice(rare, min(len(rare), most // 2), replace=False)
    return np.sort(np.concatenate([rare, rng.choice(common, most - len(rare), replace=False)]))


def sample_rows(total: int, most: int) -> Ints | slice:
    """All rows if there are at most `most`, or else a seeded sample of that many, in order."""
    return slice(None) if total <= most else np.sort(np.random.default_rng(0).choice(total, most, replace=False))
