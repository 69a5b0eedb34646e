"""Stretches of time in a log, in microseconds since 1970 UTC."""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.numerics.arrays import Floats
from app.registry.logged import OpenLog
from app.tables.times import DAY, Moments, Window

MICROSECONDS = 10**6  # In a second.
MICROSECONDS_A_DAY = DAY * MICROSECONDS
START_OF_TIME, END_OF_TIME = -(2**62), 2**62


def now() -> int:
    return time.time_ns() // 1000


def earliest_kept(log: OpenLog) -> int:
    return now() - log.retain_days * MICROSECONDS_A_DAY


def microseconds(seconds: Floats) -> NDArray[np.int64]:
    whole = np.floor(seconds)
    return np.asarray(
        whole.astype(np.int64) * MICROSECONDS + np.rint((seconds - whole) * MICROSECONDS).astype(np.int64)
    )


def last_microseconds(moments: Moments) -> NDArray[np.int64]:
    """A date lasts until just before the next midnight."""
    return microseconds(moments.ends) - moments.is_date


class Span(NamedTuple):
    """Both ends are included."""

    since: int = START_OF_TIME
    until: int = END_OF_TIME

    @classmethod
    def of(cls, window: Window) -> "Span":
        start, end = microseconds(np.array([window.start, window.end], np.float64)).tolist()
        return cls(start, end - 1)
