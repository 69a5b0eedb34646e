"""Scoring a table, and writing the answer."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import msgspec
import numpy as np

from app.model.scorer import Explanation
from app.model.terms import Inputs
from app.numerics.arrays import Bools, Floats, Ints, logistic
from app.registry.records import Served
from app.tables import cells
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.hints import likely_causes
from app.tables.numbers import Mark
from app.tables.options import parse_options
from app.workflows.schemas import PredictOptions
from app.workflows.upload import Upload

JSON, CSV, NDJSON, PARQUET = "application/json", "text/csv", "application/x-ndjson", "application/vnd.apache.parquet"
BYTES_PER_OBJECT = 400  # Of a prediction or a contribution, as a dict and then as JSON.
_encoder = msgspec.json.Encoder()


class Answer(NamedTuple):
    body: bytes
    rows: int  # Scored.
    positives: int
    skipped: int | None = None  # With on_error=skip, the rows that were not scored.


@dataclass
class Scored:
    inputs: Inputs
    log_odds: Floats
    probability: Floats
    warnings: list[tuple[str, str, Ints]]  # Code, column and rows.
    faults: Faults
    ids: list[str | None] | None = None

    @property
    def odds(self) -> Floats:
        """NaN, which is written as null, where they are too large for a float."""
        with np.errstate(over="ignore"):
            odds = np.exp(self.log_odds)
        return np.where(np.isinf(odds), np.nan, odds)


def score_inputs(served: Served, inputs: Inputs, faults: Faults, unseen: dict[str, Bools]) -> Scored:
    scorer = served.scorer
    with np.errstate(all="ignore"):
        log_odds = scorer.log_odds(inputs)
        probability = logistic(log_odds)
    if not np.isfinite(log_odds).all():
        overflowing = ~np.isfinite(log_odds) & ~faults.rows(len(log_odds))
        sizes = {name: np.abs(values[overflowing]).max(initial=0) for name, values in inputs.values.items()}
        faults.add(max(sizes, key=sizes.__getitem__), "out_of_domain", overflowing, "The number is too large to score.")
    warnings: list[tuple[str, str, Ints]] = []
    warnings += [("unknown_level", column, np.flatnonzero(rows)) for column, rows in unseen.items() if rows.any()]
    for column, low, high in scorer.ranges:
        values = inputs.values[column]
        if len(rows := ((values < low) | (values > high)).nonzero()[0]):
            warnings.append(("extrapolation", column, rows))
    if faults.found:
        bad = faults.rows(len(log_odds))
        log_odds[bad] = probability[bad] = np.nan
        warnings = [(code, column, kept) for code, column, rows in warnings if len(kept := rows[~bad[rows]])]
    return Scored(inputs, log_odds, probability, warnings, faults)


def score_table(table: Table, served: Served, decimal: Mark | None, faults: Faults) -> Scored:
    inputs, unseen = served.scorer.reader.read(table, faults, decimal)
    return score_inputs(served, inputs, faults, unseen)


def envelope(served: Served, threshold: float, rows: list[dict[str, Any]]) -> bytes:
    return _encoder.encode(
        {
            "model": served.name,
            "version": served.version,
            "threshold": threshold,
            "positive": served.outcomes[1],
            "predictions": rows,
        }
    )


def _explained(rows: list[dict[str, Any]], scored: Scored, why: Explanation) -> None:
    order = np.argsort(-np.abs(why.contributions), axis=0, kind="stable")
    parts = zip(order.T.tolist(), np.take_along_axis(why.contributions, order, 0).T.tolist(), strict=True)
    log_odds, odds = scored.log_odds.tolist(), scored.odds.tolist()
    for at, (row, (terms, sizes)) in enumerate(zip(rows, parts, strict=True)):
        if row["probability"] is not None:
            row["log_odds"], row["odds"], row["interval"] = log_odds[at], odds[at], None
            if why.low is not None and why.high is not None:
                row["interval"] = {"value": row["probability"], "low": float(why.low[at]), "high": float(why.high[at])}
            row["baseline"] = why.baseline
            row["contributions"] = [
                {"term": why.terms[t], "log_odds": size} for t, size in zip(terms, sizes, strict=True)
            ]


def _as_objects(served: Served, scored: Scored, labels: Bools, why: Explanation | None) -> list[dict[str, Any]]:
    names = served.outcomes
    pairs = zip(scored.probability.tolist(), labels.view(np.uint8).tolist(), strict=True)
    rows: list[dict[str, Any]] = [{"probability": p, "label": label, "label_name": names[label]} for p, label in pairs]
    if scored.ids is not None:
        rows = [{"id": name, **row} for name, row in zip(scored.ids, rows, strict=True)]
    for code, column, marked in scored.warnings:
        note = {"code": code, "column": column}
        for at in marked.tolist():
            rows[at].setdefault("warnings", []).append(note)
    for error in scored.faults.errors():
        rows[error.row].update(probability=None, label=None, label_name=None)
        rows[error.row].setdefault("errors", []).append(error.model_dump())
    if why is not None:
        _explained(rows, scored, why)
    return rows


def _notes(marks: list[tuple[str, str, Ints]], height: int) -> tuple[Ints, list[str | None]]:
    """Each row's marks as `code:column; code:column`, as codes into the few different texts."""
    codes = np.zeros(height, np.intp)
    texts: list[str | None] = [None]
    for code, column, rows in marks:
        earlier = codes[rows]
        present = np.bincount(earlier) > 0
        codes[rows] = (len(texts) - 1 + np.cumsum(present))[earlier]
        texts += ["; ".join(filter(None, [texts[at], f"{code}:{column}"])) for at in np.flatnonzero(present).tolist()]
    return codes, texts


def _as_columns(
    served: Served, scored: Scored, labels: Bools, why: Explanation | None, skipping: bool
) -> dict[str, Any]:
    height, skipped = len(labels), np.isnan(scored.probability)
    columns: dict[str, Any] = {} if scored.ids is None else {"id": scored.ids}
    columns["probability"] = scored.probability
    columns["label"] = np.where(skipped, np.nan, labels)
    columns["label_name"] = np.where(skipped, 2, labels), [*served.outcomes, None]
    if why is not None:
        extra = {
            "log_odds": scored.log_odds,
            "odds": scored.odds,
            "low": why.low,
            "high": why.high,
            "baseline": why.baseline,
        }
        extra |= {f"contribution:{term}": part for term, part in zip(why.terms, why.contributions, strict=True)}
        columns |= {
            name: np.where(skipped, np.nan, np.nan if values is None else values) for name, values in extra.items()
        }
    columns["warnings"] = _notes(scored.warnings, height)
    if skipping:
        columns["errors"] = _notes([(fault.code, fault.column, fault.rows) for fault in scored.faults.found], height)
    return columns


def write_answer(served: Served, scored: Scored, options: PredictOptions, media_type: str) -> Answer:
    threshold = served.artifact.threshold if options.threshold is None else options.threshold
    labels = scored.probability >= threshold
    why = None
    if options.explain:
        with np.errstate(all="ignore"):
            why = served.scorer.explain(scored.inputs, scored.log_odds)
    if media_type in (CSV, PARQUET):
        from app.tables import writing

        columns = _as_columns(served, scored, labels, why, options.on_error == "skip")
        body = writing.to_csv(columns) if media_type == CSV else writing.to_parquet(columns)
    else:
        rows = _as_objects(served, scored, labels, why)
        body = _encoder.encode_lines(rows) if media_type == NDJSON else envelope(served, threshold, rows)
    skipped = int(np.count_nonzero(np.isnan(scored.probability))) if scored.faults.found else 0
    positives = int(np.count_nonzero(labels))
    return Answer(body, len(labels) - skipped, positives, skipped if options.on_error == "skip" else None)


def _ids(table: Table, name: str, faults: Faults) -> list[str | None]:
    values = table[name].cells()
    if cells.Odd.NESTED in values or cells.Odd.ABSENT in values:
        distinct, codes = table[name].distinct
        faults.odd_cells(name, list(distinct.cells()), codes, required=True)
    return list(map(cells.as_text, values))


def predict(upload: Upload, served: Served, media_type: str) -> Answer:
    body = upload.open()
    options = parse_options(PredictOptions, upload.pairs, body.options)
    own, ids = served.scorer.reader.needs, [options.id_column] if options.id_column else []
    needs = replace(
        own,
        columns=[*own.columns, *ids],
        text=[*own.text, *ids],
        decimal_comma=own.decimal_comma or options.decimal == ",",
        names=options.columns,
        scoring=True,
    )
    table = body.table(needs)
    del body
    faults = Faults()
    echoed = _ids(table, options.id_column, faults) if options.id_column else None
    scored = score_table(table, served, options.decimal, faults)
    if options.on_error == "fail" and faults.found:
        with likely_causes(table):
            faults.raise_any()
    objects = table.height * (1 + options.explain * len(served.artifact.terms))
    objects += sum(len(rows) for *_, rows in scored.warnings) // 8 + 4 * sum(len(fault.rows) for fault in faults.found)
    upload.limits.check_memory(objects * (BYTES_PER_OBJECT if media_type in (JSON, NDJSON) else 64))
    del table
    scored.ids = echoed
    return write_answer(served, scored, options, media_type)
