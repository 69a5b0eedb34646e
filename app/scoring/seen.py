"""A scored batch as the monitor counts it."""

import numpy as np

from app.monitoring.counts import Counts, SeenRows
from app.monitoring.traffic import SECONDS_PER_DAY
from app.numerics.arrays import Bools
from app.scoring.batch import ScoredBatch

BLANK_FAULTS = ("missing_value", "missing_column")
UNSEEN_FAULTS = ("unknown_level", "not_a_number")
ROWS_AT_ONCE = 2**15  # They stay in the processor's cache.

CountsByDay = dict[int | None, Counts]  # By days since 1970; None is the day on which they are recorded.


def seen_rows(batch: ScoredBatch, *, is_refused: bool = False) -> SeenRows:
    """If the request is refused, none of its rows got a score, but all their inputs were seen."""
    height = batch.rows.height
    blank: dict[str, Bools] = {}
    unseen: dict[str, Bools] = {}
    marks = [(fault.code, fault.column, fault.rows) for fault in batch.rows.faults.found]
    for code, column, rows in [*marks, *batch.warnings]:
        if code in BLANK_FAULTS or code in UNSEEN_FAULTS:
            by_column = blank if code in BLANK_FAULTS else unseen
            by_column.setdefault(column, np.zeros(height, np.bool_))[rows] = True
    probability = np.full(height, np.nan) if is_refused else np.atleast_1d(batch.probability)
    return SeenRows(batch.inputs.as_arrays(), probability, np.atleast_1d(batch.label) == 1, blank, unseen)


def _count(batch: ScoredBatch, seen: SeenRows) -> Counts:
    binning = batch.served.binning
    parts = (seen.take(slice(start, start + ROWS_AT_ONCE)) for start in range(0, len(seen.probability), ROWS_AT_ONCE))
    return sum(map(binning.count, parts), binning.no_rows())


def count_by_day(batch: ScoredBatch, *, is_refused: bool) -> CountsByDay:
    """Rows that have times are past decisions. If those are refused they will be sent again, so none is counted."""
    seen, times = seen_rows(batch, is_refused=is_refused), batch.rows.times
    if times is None:
        return {None: _count(batch, seen)}
    if is_refused:
        return {}
    order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
    days, starts = np.unique(times[order] // SECONDS_PER_DAY, return_index=True)
    rows_by_day = np.split(order, starts)[1:]
    return {int(day): _count(batch, seen.take(rows)) for day, rows in zip(days, rows_by_day, strict=True)}
