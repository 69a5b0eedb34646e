"""A scored batch as the answer of /predict: JSON, JSON Lines, CSV or Parquet."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from app.errors import InvalidOption
from app.media_types import CSV, JSON, NDJSON
from app.model.inputs import RowWarnings
from app.model.reasons import NO_REASON, Reasons, reasons_of_row, strongest_reasons
from app.model.scorer import Explanation
from app.numerics.arrays import Floats, Ints
from app.registry.served import Served
from app.scoring.batch import ScoredBatch
from app.scoring.outcome_encoders import (
    add_outcome_explanations,
    outcome_columns,
    outcome_explanation_columns,
    outcome_objects,
)
from app.scoring.schemas import PredictOptions
from app.tables.faults import Fault

# The memory of a prediction or a contribution: as a dict and then as JSON, or as cells of a table.
BYTES_PER_OBJECT = 400
BYTES_PER_RECORD = 64
WARNINGS_PER_OBJECT = 8
OBJECTS_PER_ERROR = 4
PARTS_PER_OBJECT = 2  # Every column's part is held, and ranked, to find a row's reasons.
LABELS = ("label", "label_name")
NO_AVERAGE = (
    "`reasons` are measured from the training average, which an imported equation does not have. "
    "`explain` gives each term's part from zero."
)
_json = msgspec.json.Encoder()


def check_explainable(served: Served, *, reasons: bool) -> None:
    """For a request with `explain` or `reasons`."""
    if served.scorer.why_no_parts:
        raise InvalidOption(served.scorer.why_no_parts)
    if reasons and served.artifact.method == "equation":
        raise InvalidOption(NO_AVERAGE)


def estimated_bytes(batch: ScoredBatch, options: PredictOptions, media_type: str) -> int:
    """About the memory that encoding takes."""
    objects = batch.rows.height * (1 + len(batch.served.artifact.terms) if options.explain else 1)
    if batch.probabilities is not None:
        objects *= batch.served.equations
    if options.reasons:
        features = len(batch.served.artifact.features)
        objects += batch.rows.height * (min(options.reasons, features) + features // PARTS_PER_OBJECT)
    for warning in batch.warnings:
        objects += len(warning.rows) // WARNINGS_PER_OBJECT
    for fault in batch.rows.faults.found:
        objects += len(fault.rows) * OBJECTS_PER_ERROR
    return objects * (BYTES_PER_OBJECT if media_type in (JSON, NDJSON) else BYTES_PER_RECORD)


@np.errstate(all="ignore")
def _explanation(batch: ScoredBatch) -> Explanation:
    return batch.served.scorer.explain(batch.inputs.as_arrays(), np.atleast_1d(batch.log_odds))


@np.errstate(over="ignore")
def _odds(batch: ScoredBatch) -> Floats:
    """NaN, which is written as null, where they are too large for a float."""
    odds = np.exp(np.atleast_1d(batch.log_odds))
    return np.where(np.isinf(odds), np.nan, odds)


@np.errstate(all="ignore")
def _reasons(batch: ScoredBatch, most: int) -> Reasons:
    return strongest_reasons(batch.served.scorer, batch.inputs, batch.log_odds, most)


def _add_points(predictions: list[dict[str, Any]], batch: ScoredBatch) -> None:
    scorer = batch.served.scorer
    if not batch.rows.has_arrays:
        predictions[0]["points"] = scorer.points(batch.log_odds)
        return
    is_card = scorer.artifact.is_card
    for row, points in zip(predictions, np.atleast_1d(scorer.points(batch.log_odds)).tolist(), strict=True):
        if row["probability"] is not None:
            row["points"] = int(points) if is_card else points


def _add_reasons(predictions: list[dict[str, Any]], batch: ScoredBatch, most: int) -> None:
    scorer, scale = batch.served.scorer, batch.served.artifact.points
    by_row = _reasons(batch, most).by_row() if batch.rows.has_arrays else [reasons_of_row(scorer, batch.inputs, most)]
    for row, reasons in zip(predictions, by_row, strict=True):
        if row["probability"] is None:
            continue
        row["reasons"] = [{"column": column, "log_odds": size} for column, size in reasons]
        if scale is not None:
            for reason in row["reasons"]:
                reason["points_lost"] = reason["log_odds"] * scale.per_log_odds


def _add_explanations(predictions: list[dict[str, Any]], batch: ScoredBatch) -> None:
    why = _explanation(batch)
    order = np.argsort(-np.abs(why.contributions), axis=0, kind="stable")
    terms, sizes = order.T.tolist(), np.take_along_axis(why.contributions, order, 0).T.tolist()
    log_odds, odds = np.atleast_1d(batch.log_odds).tolist(), _odds(batch).tolist()
    for at, row in enumerate(predictions):
        if row["probability"] is None:
            continue
        row["log_odds"], row["odds"], row["interval"] = log_odds[at], odds[at], None
        if why.low is not None and why.high is not None:
            row["interval"] = {"value": row["probability"], "low": float(why.low[at]), "high": float(why.high[at])}
        row["baseline"] = why.baseline
        row["contributions"] = [
            {"term": why.terms[term], "log_odds": size} for term, size in zip(terms[at], sizes[at], strict=True)
        ]


def as_objects(batch: ScoredBatch, options: PredictOptions) -> list[dict[str, Any]]:
    names = batch.served.outcomes
    predictions: list[dict[str, Any]]
    if batch.probabilities is not None:
        predictions = outcome_objects(batch)
    elif batch.rows.has_arrays:
        pairs = zip(np.atleast_1d(batch.probability).tolist(), np.atleast_1d(batch.label).tolist(), strict=True)
        predictions = [{"probability": p, "label": label, "label_name": names[label]} for p, label in pairs]
    else:
        predictions = [{"probability": batch.probability, "label": batch.label, "label_name": names[batch.label]}]
    if batch.rows.ids is not None:
        predictions = [{"id": name, **row} for name, row in zip(batch.rows.ids, predictions, strict=True)]
    for warning in batch.warnings:
        note = {"code": warning.code, "column": warning.column}
        for at in warning.rows.tolist():
            predictions[at].setdefault("warnings", []).append(note)
    if batch.rows.faults.found:
        no_score = dict.fromkeys(["probability" if batch.probabilities is None else "probabilities", *LABELS])
        for error in batch.rows.faults.errors():
            predictions[error.row].update(no_score)
            predictions[error.row].setdefault("errors", []).append(error.model_dump())
    if batch.served.artifact.points is not None:
        _add_points(predictions, batch)
    if options.reasons:
        _add_reasons(predictions, batch, options.reasons)
    if options.explain:
        (_add_explanations if batch.probabilities is None else add_outcome_explanations)(predictions, batch)
    return predictions


def _notes(marks: Iterable[RowWarnings | Fault], height: int) -> tuple[Ints, list[str | None]]:
    """Each row's marks as `code:column; code:column`, as codes into the few different texts."""
    codes = np.zeros(height, np.intp)
    texts: list[str | None] = [None]
    for mark in marks:
        earlier = codes[mark.rows]
        present = np.bincount(earlier) > 0
        codes[mark.rows] = (len(texts) - 1 + np.cumsum(present))[earlier]
        note = f"{mark.code}:{mark.column}"
        texts += [f"{texts[at]}; {note}" if texts[at] else note for at in np.flatnonzero(present).tolist()]
    return codes, texts


def reason_columns(batch: ScoredBatch, most: int) -> dict[str, Any]:
    """As many ranks as were asked for, or as the model has columns, whatever the rows hold."""
    found, scale = _reasons(batch, most), batch.served.artifact.points
    columns: dict[str, Any] = {}
    for rank, (which, log_odds) in enumerate(zip(found.which, found.log_odds, strict=True), 1):
        columns[f"reason_{rank}"] = np.where(which == NO_REASON, len(found.columns), which), [*found.columns, None]
        columns[f"reason_{rank}_log_odds"] = log_odds
        if scale is not None:
            columns[f"reason_{rank}_points_lost"] = log_odds * scale.per_log_odds
    return columns


def _explanation_columns(batch: ScoredBatch) -> dict[str, Any]:
    why = _explanation(batch)
    parts = {"log_odds": batch.log_odds, "odds": _odds(batch), "low": why.low, "high": why.high}
    parts["baseline"] = why.baseline
    return parts | {f"contribution:{term}": part for term, part in zip(why.terms, why.contributions, strict=True)}


def as_columns(batch: ScoredBatch, options: PredictOptions) -> dict[str, Any]:
    probability, rows = np.atleast_1d(batch.probability), batch.rows
    skipped, names = np.isnan(probability), [*batch.served.outcomes, None]
    columns: dict[str, Any] = {} if rows.ids is None else {"id": rows.ids}
    columns |= {"probability": probability} if batch.probabilities is None else outcome_columns(batch)
    columns["label"] = np.where(skipped, np.nan, batch.label)
    columns["label_name"] = np.where(skipped, names.index(None), batch.label), names
    if batch.served.artifact.points is not None:
        columns["points"] = np.atleast_1d(batch.served.scorer.points(batch.log_odds)).astype(np.float64)
    if options.reasons:
        columns |= reason_columns(batch, options.reasons)
    if options.explain:
        parts = (_explanation_columns if batch.probabilities is None else outcome_explanation_columns)(batch)
        columns |= {name: np.where(skipped, np.nan, np.nan if part is None else part) for name, part in parts.items()}
    columns["warnings"] = _notes(batch.warnings, rows.height)
    if options.on_error == "skip":
        columns["errors"] = _notes(rows.faults.found, rows.height)
    return columns


def encode_predictions(batch: ScoredBatch, options: PredictOptions, media_type: str) -> bytes:
    if media_type == JSON:
        served = batch.served
        envelope: dict[str, Any] = {"model": served.name, "version": served.version}
        if batch.probabilities is None:
            envelope["threshold"], envelope["positive"] = batch.threshold, served.artifact.target.positive
        else:
            envelope["outcomes"] = served.outcomes
        if batch.log is not None:
            envelope["logged"] = batch.log.has_rows
            if batch.log.expired:
                envelope["expired"] = batch.log.expired
        envelope["predictions"] = as_objects(batch, options)
        return _json.encode(envelope)
    if media_type == NDJSON:
        return _json.encode_lines(as_objects(batch, options))
    from app.tables import writing  # It imports polars, which the serving process never loads.

    columns = as_columns(batch, options)
    whole = ["points"] if batch.served.artifact.is_card else []
    return writing.to_csv(columns, whole) if media_type == CSV else writing.to_parquet(columns, whole)
