"""From decoded rows to their scores. Every way of scoring passes through `score`."""

import math

import numpy as np
from msgspec import Struct

from app.model.inputs import DecodedRows, RowWarnings
from app.model.terms import Inputs
from app.model.values import Value
from app.registry.served import Served


class LogNote(Struct, gc=False):
    """What an answer says of the log, before its rows are committed."""

    has_rows: bool  # Whether any go to the log.
    expired: int = 0  # Past decisions that are older than the log keeps.
    id_prefix: str | None = None  # A row without an id has this and its number for one.


class ScoredBatch(Struct):
    """Each `Value` is an array, or for one row may be a plain number."""

    served: Served
    rows: DecodedRows
    inputs: Inputs
    warnings: list[RowWarnings]
    threshold: float
    log_odds: Value  # NaN in a row with a fault, as is the probability.
    probability: Value
    label: Value  # 1 or 0.
    log: LogNote | None = None  # If the model keeps a log.

    @property
    def has_unseen_levels(self) -> bool:
        return any(warning.code == "unknown_level" for warning in self.warnings)


class Observation(Struct):
    """What is kept of a batch once it is answered. It is made beside the batch, and holds nothing of any one row."""

    scored: int
    positives: int
    skipped: int


def _fault_overflow(log_odds: Value, inputs: Inputs, rows: DecodedRows) -> None:
    overflowing = ~np.isfinite(log_odds) & ~rows.faults.rows(rows.height)
    sizes = {name: np.abs(values[overflowing]).max(initial=0) for name, values in inputs.as_arrays().values.items()}
    largest = max(sizes, key=lambda name: (sizes[name], name))
    rows.faults.add(largest, "out_of_domain", overflowing, "The number is too large to score.")


def score(served: Served, rows: DecodedRows, threshold: float | None = None) -> ScoredBatch:
    """A row that cannot be scored gets a fault in `rows.faults`. The caller decides whether that fails."""
    inputs, warnings = served.scorer.rules.apply(rows)
    if rows.has_arrays:
        with np.errstate(all="ignore"):
            log_odds = served.scorer.log_odds(inputs)
        is_finite = np.isfinite(log_odds).all()
    else:  # Silencing numpy would take as long as the sum of one row.
        log_odds = served.scorer.log_odds(inputs)
        is_finite = math.isfinite(log_odds)
    if not is_finite:
        _fault_overflow(log_odds, inputs, rows)
    if rows.faults.found:
        rows.faults.order_by_column(list(served.artifact.by_column))
        faulty = rows.faults.rows(rows.height)
        log_odds = np.where(faulty, np.nan, log_odds)
        warnings = [warning._replace(rows=warning.rows[~faulty[warning.rows]]) for warning in warnings]
        warnings = [warning for warning in warnings if len(warning.rows)]
    threshold = served.artifact.threshold if threshold is None else threshold
    probability = served.scorer.head(log_odds)
    return ScoredBatch(served, rows, inputs, warnings, threshold, log_odds, probability, 1 * (probability >= threshold))


def observe(batch: ScoredBatch) -> Observation:
    skipped = int(np.count_nonzero(np.isnan(batch.probability))) if batch.rows.faults.found else 0
    positives = batch.label if type(batch.label) is int else int(batch.label.sum())
    return Observation(batch.rows.height - skipped, positives, skipped)
