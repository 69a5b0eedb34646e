"""A scored batch as the monitor counts it."""

import numpy as np

from app.monitoring.counts import Binning, Counts, SeenRows
from app.numerics.arrays import Bools, Floats
from app.scoring.batch import ScoredBatch
from app.tables.times import DAY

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


def _count(binning: Binning, seen: SeenRows, mass: Floats | None) -> Counts:
    parts = (slice(start, start + ROWS_AT_ONCE) for start in range(0, len(seen.probability), ROWS_AT_ONCE))
    counts = (binning.count(seen.take(part), None if mass is None else mass[part]) for part in parts)
    return sum(counts, binning.no_rows())


def count_seen(binning: Binning, seen: SeenRows, times: Floats | None, mass: Floats | None = None) -> CountsByDay:
    """A row whose time could not be read is left out."""
    if times is None:
        return {None: _count(binning, seen, mass)}
    order = np.argsort(times)[: np.count_nonzero(~np.isnan(times))]
    days, starts = np.unique(times[order] // DAY, return_index=True)
    return {
        int(day): _count(binning, seen.take(rows), None if mass is None else mass[rows])
        for day, rows in zip(days, np.split(order, starts)[1:], strict=True)
    }


def count_by_day(batch: ScoredBatch, *, is_refused: bool) -> CountsByDay:
    """Rows that have times are past decisions. If those are refused they will be sent again, so none is counted."""
    if is_refused and batch.rows.times is not None:
        return {}
    return batch.served.binning.count_by_day(seen_rows(batch, is_refused=is_refused), batch.rows.times)
