"""Showing logged predictions: a page of JSON, or all of them as a table to train and compare on."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np
import polars as pl

from app.errors import InvalidOption
from app.media_types import CSV, JSON
from app.model.inputs import DecodedRows
from app.numerics.arrays import Floats
from app.prediction_log.chunks import PARTS, Chunk, from_lines
from app.prediction_log.reader import LogAddress, LogReader, Place, Selection, newest_first, open_reader, places
from app.prediction_log.spans import END_OF_TIME, START_OF_TIME, Span
from app.prediction_log.storage import EVERY_VERSION
from app.registry.served import Served
from app.scoring import encoders
from app.scoring.batch import ScoredBatch, score
from app.scoring.predict import NO_AVERAGE
from app.scoring.schemas import PredictOptions
from app.tables import writing
from app.tables.cells import normalised
from app.tables.columns import OWN_PREFIX
from app.tables.outcomes import THE_REST, Target
from app.tables.times import Window
from app.workflows.log_schemas import ListingOptions

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
COPIES_IN_AN_EXPORT = 7  # As read, as columns, in order, and as text.
STATES = ["known", "pending", "unknown"]
ISO_TIME = "%Y-%m-%dT%H:%M:%S%.6fZ"


class _VersionRows:
    """Logged rows of one version, decoded."""

    def __init__(self, reader: LogReader, served: Served, chunk: Chunk) -> None:
        self.served, self.chunk, self.decisions = served, chunk, chunk.decision_array()
        self.states = reader.outcome_states(chunk, served.artifact.target)
        self.labels = (self.decisions["probability"] >= self.decisions["threshold"]).astype(np.int8)
        self.state_names = np.select([self.states.is_known, self.states.is_pending], [0, 1], 2), STATES
        self._columns = served.logged_columns
        found = chunk.numbers_by_name(self._columns) | chunk.levels_by_name(self._columns)
        self.inputs = {feature.column: found[feature.column] for feature in served.artifact.features}

    def rescored(self, options: ListingOptions) -> tuple[ScoredBatch, PredictOptions]:
        """A version never changes, so its scores, warnings and explanations come out as they did then."""
        if options.reasons and self.served.artifact.method == "equation":
            raise InvalidOption(NO_AVERAGE)
        values = dict(self.inputs)
        for name, find in self.served.scorer.rules.finders.items():
            codes = {cell: find(cell) for cell in set(values[name])}
            values[name] = np.fromiter(map(codes.__getitem__, values[name]), np.intp, self.chunk.height)
        batch = score(self.served, DecodedRows(self.chunk.height, values))
        batch.probability, batch.label = self.decisions["probability"], self.labels
        return batch, PredictOptions(model=self.served.label, explain=options.explain, reasons=options.reasons)

    def as_objects(self, options: ListingOptions) -> list[dict[str, Any]]:
        inputs = {name: cells if isinstance(cells, list) else cells.tolist() for name, cells in self.inputs.items()}
        ids, groups = from_lines(self.chunk.ids), from_lines(self.chunk.groups)
        return [
            {
                "id": ids[row],
                "at": EPOCH + timedelta(microseconds=int(self.decisions["at"][row])),
                "version": self.served.version,
                "inputs": {name: cells[row] for name, cells in inputs.items()},
                "groups": groups[row],
                "threshold": float(self.decisions["threshold"][row]),
                **prediction,
                "outcome": int(self.states.is_positive[row]) if self.states.is_known[row] else None,
                "outcome_state": STATES[self.state_names[0][row]],
            }
            for row, prediction in enumerate(encoders.as_objects(*self.rescored(options)))
        ]

    def _target_cells(self, target: Target) -> Any:
        """As the version reads them. A silence that counts as negative is the highest number that is negative."""
        if target.positive_above is not None:
            posted: Floats = self.chunk.outcome_array()
            return np.where(self.states.is_known, np.where(np.isnan(posted), target.positive_above, posted), np.nan)
        negative = next((value for value in target.negative_values if value != THE_REST), target.negative)
        return np.where(self.states.is_known, self.states.is_positive, 2), [negative, target.positive_values[0], None]

    def given_columns(self) -> dict[str, Any]:
        """The inputs, the groups and the target."""
        groups, target = from_lines(self.chunk.groups), self.served.artifact.target
        names = dict.fromkeys([*self._columns.groups, *sorted(set().union(*groups))])
        cells = {name: [row.get(name) for row in groups] for name in names}
        return self.inputs | cells | {target.column: self._target_cells(target)}

    def own_columns(self, reader: LogReader, options: ListingOptions) -> dict[str, Any]:
        """What the service made of them."""
        columns = {
            "at": pl.Series(self.decisions["at"].copy()).cast(pl.Datetime("us", "UTC")),
            "version": np.full(self.chunk.height, self.served.version),
            "probability": self.decisions["probability"].copy(),
            "threshold": self.decisions["threshold"].copy(),
            "label": self.labels,
            "outcome_state": self.state_names,
        }
        if self.chunk.height and (options.explain or options.reasons):
            batch, wishes = self.rescored(options)
            reader.check_memory(encoders.estimated_bytes(batch, wishes, CSV))
            columns |= {name: own for name, own in encoders.as_columns(batch, wishes).items() if name not in columns}
        return columns


def _decoded(reader: LogReader, found: dict[int, list[Chunk]]) -> list[_VersionRows]:
    """The newest version first. `found` is emptied, to free its memory."""
    return [_VersionRows(reader, reader.served(at), Chunk.joined(found.pop(at))) for at in sorted(found, reverse=True)]


def _cursor(after: str | None) -> Place | None:
    if after is None:
        return None
    place = Place(*map(int, after.split("_")))
    if not START_OF_TIME <= place.at <= END_OF_TIME or not all(-(2**63) <= number < 2**63 for number in place):
        raise InvalidOption("`after` is not the `next` of any page.")
    return place


def _page(reader: LogReader, selection: Selection, options: ListingOptions) -> bytes:
    versions = _decoded(reader, reader.read_newest(selection, _cursor(options.after), options.limit + 1))
    predictions = [prediction for rows in versions for prediction in rows.as_objects(options)]
    where = places(Chunk.joined([rows.chunk for rows in versions]))
    shown = newest_first(where)[: options.limit]
    following = "_".join(map(str, where[shown[-1]].item())) if len(predictions) > options.limit else None
    return msgspec.json.encode({"predictions": [predictions[row] for row in shown], "next": following})


def _frame(reader: LogReader, versions: Sequence[_VersionRows], options: ListingOptions) -> pl.DataFrame:
    """A column that some version lacks is blank in its rows. Names that differ only in case are one column."""
    given = [rows.given_columns() for rows in versions]
    spellings = {normalised(name): name for columns in reversed(given) for name in columns}

    def unused(name: str) -> str:
        return unused(OWN_PREFIX + name) if normalised(name) in spellings else name

    frames = []
    for rows, cells in zip(versions, given, strict=True):
        columns = {unused("id"): from_lines(rows.chunk.ids)}
        columns |= {spellings[normalised(name)]: values for name, values in cells.items()}
        columns |= {unused(OWN_PREFIX + name): values for name, values in rows.own_columns(reader, options).items()}
        frames.append(pl.DataFrame({name: writing.as_series(values) for name, values in columns.items()}))
    order = newest_first(np.concatenate([places(rows.chunk) for rows in versions]))
    return pl.concat(frames, how="diagonal_relaxed")[np.ascontiguousarray(order)]


def _export(reader: LogReader, selection: Selection, options: ListingOptions, media_type: str) -> bytes:
    options.refuse("has no effect on CSV and Parquet, which hold every matching row", "limit", "after")
    versions = _decoded(reader, reader.read_all(selection, PARTS, COPIES_IN_AN_EXPORT))
    frame = _frame(reader, versions or [_VersionRows(reader, reader.usual_version(), Chunk(b""))], options)
    del versions
    out = io.BytesIO()
    if media_type == CSV:
        writing.defused_frame(frame).write_csv(out, datetime_format=ISO_TIME)
    else:
        frame.write_parquet(out)
    return out.getvalue()


def list_predictions(address: LogAddress, options: ListingOptions, media_type: str) -> bytes:
    selection = Selection(
        Span.of(Window.of(options.since, options.until)), options.version or EVERY_VERSION, options.id
    )
    with open_reader(address) as reader:
        if media_type == JSON:
            return _page(reader, selection, options)
        return _export(reader, selection, options, media_type)
