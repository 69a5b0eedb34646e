"""Showing logged predictions: a page of JSON, or all of them as a table to train and compare on."""

import io
from collections.abc import Sequence
from itertools import chain

import msgspec
import numpy as np
import polars as pl

from app.errors import InvalidOption
from app.media_types import CSV, JSON
from app.prediction_log.chunks import PARTS, Chunk, from_lines
from app.prediction_log.reader import LogAddress, LogReader, Place, Selection, newest_first, open_reader, places
from app.prediction_log.spans import END_OF_TIME, START_OF_TIME, Span
from app.prediction_log.storage import EVERY_VERSION
from app.tables import writing
from app.tables.cells import normalised
from app.tables.columns import OWN_PREFIX
from app.tables.times import Window
from app.workflows.log_rows import COPIES_IN_AN_EXPORT, VersionRows, rows_of
from app.workflows.log_schemas import ListingOptions

ISO_TIME = "%Y-%m-%dT%H:%M:%S%.6fZ"


def _decoded(reader: LogReader, found: dict[int, list[Chunk]]) -> list[VersionRows]:
    """The newest version first. `found` is emptied, to free its memory."""
    newest = sorted(found, reverse=True)
    return [rows for at in newest for rows in rows_of(reader, reader.served(at), Chunk.joined(found.pop(at)))]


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


def _frame(reader: LogReader, versions: Sequence[VersionRows], options: ListingOptions) -> pl.DataFrame:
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
        versions = rows_of(reader, served, Chunk(b""))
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
