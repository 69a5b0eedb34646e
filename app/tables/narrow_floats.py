"""16-bit and 32-bit floats as the decimals that they stand for: 0.1, and not 0.10000000149."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.numerics.arrays import Floats

BLOCK = 2**14  # Stays in the processor's cache.
EXACT_POWERS = 22  # A 64-bit float holds the powers of ten up to this one exactly.


@cache
def _places(kind: np.dtype[Any]) -> NDArray[np.int64]:
    """For each sign and exponent, the most decimal places whose steps are wider than the floats' own."""
    facts = np.finfo(kind)
    stored = np.tile(np.arange(2**facts.nexp), 2)
    spacing = 2.0 ** (np.maximum(stored, 1) + facts.minexp - 1 - facts.nmant)
    return np.asarray(-np.floor(np.log10(spacing)) - 1, np.int64)


@cache
def _powers(kind: np.dtype[Any], sign: int) -> Floats:
    """Ten to the power of `_places`, or with a `sign` of -1, of their negative. NaN where that is not exact."""
    exponents = sign * _places(kind)
    return np.where((exponents >= 0) & (exponents < EXACT_POWERS), 10.0**exponents, np.nan)


def _power_for(values: NDArray[Any], sign: int) -> Floats:
    exponents = values.view(f"u{values.itemsize}") >> np.finfo(values.dtype).nmant
    powers: Floats = _powers(values.dtype, sign).take(exponents.astype(np.intp))
    return powers


def _shorter(coarse: Floats, fine: Floats, values: NDArray[Any]) -> Floats:
    """At `_places`, at most one decimal reads back as the float, so it is the shortest. Else one more is needed."""
    reads_back = coarse.astype(values.dtype) == values
    chosen: Floats = fine + reads_back * (coarse - fine)  # Exact, and faster than np.where on an erratic condition.
    return chosen


def _with_fractions(values: NDArray[Any]) -> Floats:
    wide, scale = values.astype(np.float64), _power_for(values, 1)
    finer = 10 * scale
    return _shorter(np.rint(wide * scale) / scale, np.rint(wide * finer) / finer, values)


def _whole(values: NDArray[Any]) -> Floats:
    wide, step = values.astype(np.float64), _power_for(values, -1)
    finer = step / 10
    return _shorter(np.rint(wide / step) * step, np.rint(wide / finer) * finer, values)


def _printed(values: NDArray[Any]) -> Floats:
    return values.astype(str).astype(np.float64)


def _widened(values: NDArray[Any]) -> Floats:
    """Each way takes the floats that the faster ones before it could not give back."""
    with np.errstate(all="ignore"):
        decimals = _with_fractions(values)
        left = np.flatnonzero(decimals.astype(values.dtype) != values)
        decimals[left] = values[left]  # Right for zeros, NaN and infinities.
        left = left[np.isfinite(values[left]) & (values[left] != 0)]
        for widen in (_whole, _printed):
            if len(left):
                decimals[left] = widen(values[left])
                left = left[decimals[left].astype(values.dtype) != values[left]]
    return decimals


def shortest_decimals(values: NDArray[Any]) -> Floats:
    """What printing each float and reading it as a 64-bit one gives, at a hundredth of the cost."""
    decimals = np.empty(len(values))
    for start in range(0, len(values), BLOCK):
        decimals[start : start + BLOCK] = _widened(values[start : start + BLOCK])
    return decimals
