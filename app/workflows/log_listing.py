"""Showing logged predictions: a page of JSON, or all of them as a table to train and compare on."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any

import msgspec
import numpy as np
import polars as pl

from app.errors import InvalidOption
from app.media_types import CSV, JSON
from app.model.artifact import Feature
from app.model.inputs import DecodedRows
from app.numerics.arrays import Floats
from app.prediction_log.chunks import PARTS, Chunk, from_lines
from app.prediction_log.reader import LogAddress, LogReader, Place, Selection, newest_first, open_reader, places
from app.prediction_log.spans import END_OF_TIME, START_OF_TIME, Span
from app.prediction_log.storage import EVERY_VERSION
from app.registry.served import Served
from app.scoring import encoders
from app.scoring.batch import ScoredBatch, score
from app.scoring.schemas import PredictOptions
from app.tables import writing
from app.tables.cells import key, normalised
from app.tables.columns import OWN_PREFIX, Table
from app.tables.faults import Faults
from app.tables.frames import SeriesColumn
from app.tables.numbers import learn_style, read_numbers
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
        encoders.check_explainable(self.served, reasons=bool(options.reasons))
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
        target = normalised(self.served.artifact.target.column)
        return [
            {
                "id": ids[row],
                "at": EPOCH + timedelta(microseconds=int(self.decisions["at"][row])),
                "version": self.served.version,
                "inputs": {name: cells[row] for name, cells in inputs.items()},
                "groups": {name: cell for name, cell in groups[row].items() if normalised(name) != target},
                "threshold": float(self.decisions["threshold"][row]),
                **prediction,
                "outcome": int(self.states.is_positive[row]) if self.states.is_known[row] else None,
                "outcome_state": STATES[self.state_names[0][row]],
            }
            for row, prediction in enumerate(encoders.as_objects(*self.rescored(options)))
        ]

    def _target_cells(self, target: Target, texts: list[str | None] | None) -> Any:
        """As the version reads them. A silence that counts as negative is the highest number that is negative."""
        is_known, is_positive = self.states.is_known, self.states.is_positive
        if target.positive_above is not None:
            posted: Floats = self.chunk.outcome_array()
            return np.where(is_known, np.where(np.isnan(posted), target.positive_above, posted), np.nan)
        negative = next((value for value in target.negative_values if value != THE_REST), target.negative)
        sides = [negative, target.positive_values[0], None]
        if texts is None:
            return np.where(is_known, is_positive, 2), sides
        # A text is out of date if a version that keeps none has since corrected the outcome to the other side.
        positives = set(map(key, target.positive_values))
        side_of = {text: key(text) in positives for text in set(texts) if text}
        return [
            (text if side_of.get(text or "") == side else sides[side]) if known else None
            for text, side, known in zip(texts, is_positive.tolist(), is_known.tolist(), strict=True)
        ]

    def _input_cells(self, feature: Feature) -> Any:
        """Percentages keep their sign, or a version that is trained on them would refuse the feed's."""
        cells = self.inputs[feature.column]
        if feature.unit != "%":
            return cells
        return (writing.as_series(cells).cast(pl.String) + "%").to_list()

    def _group_cells(self, name: str, texts: list[str | None]) -> Any:
        """Scoring takes any cell in a group column. In one that is cut into bands, all but numbers are blank."""
        artifact = self.served.artifact
        if normalised(name) not in map(normalised, artifact.grouping.cuts):
            return texts
        column = SeriesColumn(name, writing.as_series(texts))
        style = learn_style(column, Table([column], len(texts)), None)
        return read_numbers(column, style, Faults(), artifact.missing_codes.keys_in(name)).values

    def given_columns(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The inputs and the groups, and then the target."""
        artifact, logged = self.served.artifact, self.chunk.groups_by_name()
        texts = {normalised(name): cells for name, cells in logged.items()}
        columns = {feature.column: self._input_cells(feature) for feature in artifact.features}
        own = set(map(normalised, [*columns, *self._columns.groups, artifact.target.column]))
        for name in [*self._columns.groups, *(name for name in logged if normalised(name) not in own)]:
            columns[name] = self._group_cells(name, texts.get(normalised(name), [None] * self.chunk.height))
        target = artifact.target
        return columns, {target.column: self._target_cells(target, texts.get(normalised(target.column)))}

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
    inputs, targets = zip(*(rows.given_columns() for rows in versions), strict=True)
    spellings: dict[str, str] = {}  # As the newest version has them, and in the export's order.
    for name in chain(*inputs, *targets):
        spellings.setdefault(normalised(name), name)

    def unused(name: str) -> str:
        return unused(OWN_PREFIX + name) if normalised(name) in spellings else name

    frames = []
    for rows, cells, target in zip(versions, inputs, targets, strict=True):
        columns = {unused("id"): from_lines(rows.chunk.ids)}
        columns |= {spellings[normalised(name)]: values for name, values in (cells | target).items()}
        columns |= {unused(OWN_PREFIX + name): values for name, values in rows.own_columns(reader, options).items()}
        frames.append(pl.DataFrame({name: writing.as_series(values) for name, values in columns.items()}))
    frame = pl.concat(frames, how="diagonal_relaxed")
    names = dict.fromkeys([unused("id"), *spellings.values(), *frame.columns])
    order = newest_first(np.concatenate([places(rows.chunk) for rows in versions]))
    return pl.DataFrame([frame.get_column(name) for name in names])[np.ascontiguousarray(order)]


def _without_nul(column: pl.Series) -> pl.Series:
    """JSON can send that character in any cell, and a CSV file that holds one is not taken for text."""
    return column.str.replace_all("\0", "\ufffd", literal=True) if column.dtype == pl.String else column


def _export(reader: LogReader, selection: Selection, options: ListingOptions, media_type: str) -> bytes:
    options.refuse("has no effect on CSV and Parquet, which hold every matching row", "limit", "after")
    versions = _decoded(reader, reader.read_all(selection, PARTS, COPIES_IN_AN_EXPORT))
    if not versions:
        served = reader.served(options.version) if options.version else reader.usual_version()
        versions = [_VersionRows(reader, served, Chunk(b""))]
    frame = _frame(reader, versions, options)
    del versions
    out = io.BytesIO()
    if media_type == CSV:
        writing.defused_frame(pl.DataFrame(list(map(_without_nul, frame)))).write_csv(out, datetime_format=ISO_TIME)
    else:
        frame.write_parquet(out)
    return out.getvalue()


def list_predictions(address: LogAddress, options: ListingOptions, media_type: str) -> bytes:
    selection = Selection(
        Span.of(Window.of(options.since, options.until)), options.version or EVERY_VERSION, options.id
    )
    with open_reader(address) as reader:
        if options.version:
            reader.served(options.version)  # Raises if there is none.
        if media_type == JSON:
            return _page(reader, selection, options)
        return _export(reader, selection, options, media_type)
