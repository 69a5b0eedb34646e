"""A scored batch as the monitor counts it."""

import numpy as np

from app.monitoring.counts import CountsByDay, SeenRows
from app.numerics.arrays import Bools
from app.scoring.batch import ScoredBatch

BLANK_FAULTS = ("missing_value", "missing_column")
UNSEEN_FAULTS = ("unknown_level", "not_a_number")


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


def count_by_day(batch: ScoredBatch, *, is_refused: bool) -> CountsByDay:
    """Rows that have times are past decisions. If those are refused they will be sent again, so none is counted."""
    if is_refused and batch.rows.times is not None:
        return {}
    return batch.served.binning.count_by_day(seen_rows(batch, is_refused=is_refused), batch.rows.times)
