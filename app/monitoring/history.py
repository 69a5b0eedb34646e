"""The counts of every day, stacked so that any stretch of days can be summed at once."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from app.monitoring.counts import Binning, Counts, CountsByDay
from app.monitoring.days import date_of_day, period_starts
from app.monitoring.schemas import PeriodLength
from app.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class History:
    """The fields of `Counts`, each with a row for every day that has rows, oldest first."""

    days: Ints | None  # Without times, there is one row.
    seen: Floats
    scored: Floats
    flagged: Floats
    probability_sum: Floats
    contribution_sums: Floats
    score_bins: Floats
    feature_bins: Floats

    @classmethod
    def of(cls, by_day: CountsByDay, binning: Binning) -> "History":
        days = sorted(day for day, counts in by_day.items() if day is not None and counts.seen > 0)
        rows = [by_day[day] for day in days] or [by_day.get(None) or binning.no_rows()]
        stacked = {name: np.array([getattr(counts, name) for counts in rows]) for name in Counts.__struct_fields__}
        return cls(np.array(days) if days else None, **stacked)

    def __len__(self) -> int:
        return len(self.seen)

    def date(self, row: int) -> date | None:
        return None if self.days is None else date_of_day(int(self.days[row]))

    def by_period(self, period: PeriodLength) -> "History":
        """With a row for each period, under its first day."""
        if self.days is None:
            return self
        starts, first_rows = np.unique(period_starts(self.days, period), return_index=True)
        sums = {name: np.add.reduceat(getattr(self, name), first_rows) for name in Counts.__struct_fields__}
        return History(starts, **sums)
