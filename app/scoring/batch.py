"""From decoded rows to their scores. Every way of scoring passes through `score` or `score_outcomes`."""

import math

import numpy as np
from msgspec import Struct

from app.errors import InvalidOption, listing
from app.model.inputs import DecodedRows, RowWarnings
from app.model.outcomes_scorer import OutcomesScorer
from app.model.terms import Inputs
from app.model.values import Value
from app.numerics.arrays import Bools, Floats
from app.registry.served import Served
from app.scoring.schemas import PredictOptions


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
    # Of several outcomes that were asked no yes/no question, as an `OutcomesScorer` gives them. The label and the
    # probability are then the likeliest outcome's, and the threshold and the log-odds are NaN.
    probabilities: Floats | None = None

    @property
    def has_unseen_levels(self) -> bool:
        """In a feature. A new cluster is none."""
        features = self.served.artifact.by_column
        return any(warning.code == "unknown_level" and warning.column in features for warning in self.warnings)


class Observation(Struct):
    """What is kept of a batch once it is answered. It is made beside the batch, and holds nothing of any one row."""

    scored: int
    positives: int
    skipped: int


def _fault_overflow(is_finite: Value, inputs: Inputs, rows: DecodedRows) -> None:
    overflowing = ~is_finite & ~rows.faults.rows(rows.height)
    sizes = {name: np.abs(values[overflowing]).max(initial=0) for name, values in inputs.as_arrays().values.items()}
    largest = max(sizes, key=lambda name: (sizes[name], name))
    rows.faults.add(largest, "out_of_domain", overflowing, "The number is too large to score.")


def _faulty_rows(served: Served, rows: DecodedRows, warnings: list[RowWarnings]) -> tuple[Bools, list[RowWarnings]]:
    """The rows that get no score, and the warnings of the others."""
    rows.has_arrays = True
    rows.faults.order_by_column(list(served.artifact.by_column))
    faulty = rows.faults.rows(rows.height)
    warnings = [warning._replace(rows=warning.rows[~faulty[warning.rows]]) for warning in warnings]
    return faulty, [warning for warning in warnings if len(warning.rows)]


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
        _fault_overflow(np.isfinite(log_odds), inputs, rows)
    if rows.faults.found:
        faulty, warnings = _faulty_rows(served, rows, warnings)
        log_odds = np.where(faulty, np.nan, log_odds)
    threshold = served.artifact.threshold if threshold is None else threshold
    probability = served.scorer.head(log_odds)
    return ScoredBatch(served, rows, inputs, warnings, threshold, log_odds, probability, 1 * (probability >= threshold))


def score_outcomes(served: Served, rows: DecodedRows) -> ScoredBatch:
    """As `score`, for every outcome of a model of several. A tie goes to the earlier outcome."""
    assert isinstance(served.scorer, OutcomesScorer)
    inputs, warnings = served.scorer.rules.apply(rows)
    with np.errstate(all="ignore"):
        probabilities = served.scorer.probabilities(inputs.as_arrays() if rows.has_arrays else inputs)
    label: Value = probabilities.argmax(axis=0)
    if rows.has_arrays:
        likeliest = probabilities.max(axis=0)
        is_finite = np.isfinite(likeliest).all()
    else:
        label, likeliest = int(label), probabilities.item(label)
        is_finite = math.isfinite(likeliest)
    if not is_finite:
        _fault_overflow(np.isfinite(likeliest), inputs, rows)
    if rows.faults.found:
        faulty, warnings = _faulty_rows(served, rows, warnings)
        probabilities = np.where(faulty, np.nan, probabilities.reshape(-1, rows.height))
        likeliest = probabilities.max(axis=0)
    return ScoredBatch(served, rows, inputs, warnings, math.nan, math.nan, likeliest, label, None, probabilities)


def score_as_asked(served: Served, rows: DecodedRows, options: PredictOptions) -> ScoredBatch:
    if options.positive is not None:
        return score(served.asking(options.positive), rows, options.threshold)
    if not served.has_several_outcomes:
        return score(served, rows, options.threshold)
    if options.threshold is not None or options.reasons:
        raise InvalidOption(
            f"`{'reasons' if options.reasons else 'threshold'}` needs a yes/no question, and {served.label} gives the "
            f"probability of each of {listing(served.outcomes)}. Name those that count in `positive`."
        )
    return score_outcomes(served, rows)


def observe(batch: ScoredBatch) -> Observation:
    skipped = int(np.count_nonzero(np.isnan(batch.probability))) if batch.rows.faults.found else 0
    if batch.probabilities is not None:
        return Observation(batch.rows.height - skipped, 0, skipped)
    positives = batch.label if type(batch.label) is int else int(batch.label.sum())
    return Observation(batch.rows.height - skipped, positives, skipped)
