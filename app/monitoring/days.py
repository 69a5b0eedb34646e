"""Days since 1970 in UTC, and the periods that they fall in."""

from datetime import date, timedelta

import numpy as np

from app.monitoring.schemas import PeriodLength
from app.numerics.arrays import Floats, Ints
from app.tables.times import DAY, EPOCH_WEEKDAY

EPOCH = date(1970, 1, 1)
DAYS_A_WEEK = 7


def days_of(seconds: Floats) -> Ints:
    return np.floor(seconds / DAY).astype(np.int64)


def date_of_day(day: int) -> date:
    return EPOCH + timedelta(days=day)


def date_of_moment(seconds: float) -> date:
    return date_of_day(int(seconds // DAY))


def period_starts(days: Ints, period: PeriodLength) -> Ints:
    """The first day of each day's period. Weeks start on Monday."""
    if period == "month":
        return days.astype("datetime64[D]").astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
    return days - (days + EPOCH_WEEKDAY) % DAYS_A_WEEK if period == "week" else days


def opening(since: date | None, fact: str) -> str:
    """A sentence of a finding, which starts with the day from which it holds, if that is known."""
    return f"Since {since}, {fact}" if since else fact[0].upper() + fact[1:]
