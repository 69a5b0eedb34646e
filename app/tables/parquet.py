"""Parquet files."""

import io
import json
import uuid
from contextlib import suppress
from functools import cache
from zoneinfo import available_timezones

import numpy as np
import polars as pl
import pyarrow
import pyarrow.parquet

from app.errors import UnreadableBody
from app.tables.cells import Odd, normalised, tidy
from app.tables.columns import Column, ListColumn, Needs, Table, UnreadableColumn
from app.tables.frames import column_of
from app.tables.limits import Limits

BYTES_PER_NUMBER = 8
UUID_BYTES = 16
PANDAS_INDEX = "__index_level_"
DAMAGED_PARQUET = (pyarrow.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
_time_zones = cache(available_timezones)


def _is_unusual(field: pyarrow.Field) -> bool:
    """Whether polars would fail on the type, or give no cells that the rules can read."""
    kind, types = field.type, pyarrow.types
    return bool(
        isinstance(kind, pyarrow.BaseExtensionType)
        or b"ARROW:extension:name" in (field.metadata or {})
        or types.is_binary(kind)
        or types.is_large_binary(kind)
        or types.is_fixed_size_binary(kind)
        or types.is_decimal256(kind)
        or types.is_list_view(kind)
        or types.is_large_list_view(kind)
        or (types.is_timestamp(kind) and kind.tz not in (None, "UTC") and kind.tz not in _time_zones())
        or any(_is_unusual(kind.field(at)) for at in range(kind.num_fields))
    )


def _made_usual(column: pyarrow.ChunkedArray) -> pyarrow.ChunkedArray:
    kind, types = column.type, pyarrow.types
    if isinstance(kind, pyarrow.BaseExtensionType):
        return _made_usual(pyarrow.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type))
    if types.is_dictionary(kind):  # Of bytes. Those that are not text give no value, so only their nulls are kept.
        with suppress(pyarrow.ArrowInvalid):
            return column.cast(pyarrow.dictionary(kind.index_type, pyarrow.string()))
        return pyarrow.chunked_array([chunk.indices.cast(pyarrow.string()).cast("binary") for chunk in column.chunks])
    if types.is_timestamp(kind):
        return column.cast(pyarrow.timestamp(kind.unit, "UTC"))
    if types.is_decimal256(kind):
        return column.cast(pyarrow.string()).cast(pyarrow.float64() if kind.scale else pyarrow.string())
    if kind == pyarrow.binary(UUID_BYTES):
        texts = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
        return pyarrow.chunked_array([texts], pyarrow.string())
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        with suppress(pyarrow.ArrowInvalid):  # Older databases write text as bare bytes.
            return column.cast(pyarrow.large_string())
    return column


def _shown(name: str) -> str:
    return "" if name.startswith(PANDAS_INDEX) else tidy(name)


def _converted(field: pyarrow.Field, cells: pyarrow.ChunkedArray) -> Column:
    name = _shown(field.name)
    try:
        usual = _made_usual(cells) if _is_unusual(field) else cells
        if pyarrow.types.is_nested(usual.type):
            return ListColumn(name, [None if blank else Odd.NESTED for blank in usual.is_null().to_pylist()])
        usual.validate(full=True)
        return column_of(name, pl.Series(usual))
    except DAMAGED_PARQUET:
        reason = f"its cells are no valid {field.type}. Convert it, or name the columns to use in `features`."
        return UnreadableColumn(name, len(cells), reason)


def _columns(data: bytes, schema: pyarrow.Schema) -> list[Column]:
    """The file's columns: from polars, which is faster but takes all or none, or else one by one from pyarrow."""
    if len(set(schema.names)) == len(schema) and not any(map(_is_unusual, schema)):
        with suppress(*DAMAGED_PARQUET):
            return [column_of(_shown(series.name), series) for series in pl.read_parquet(io.BytesIO(data))]
    text = [f.name for f in schema if f.type in (pyarrow.string(), pyarrow.large_string(), pyarrow.binary())]
    # As dictionaries, a long text that many rows repeat is held once.
    table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=text).read()
    return [_converted(field, cells) for field, cells in zip(schema, table.columns, strict=True)]


def _range_index(schema: pyarrow.Schema, height: int, needs: Needs) -> list[Column]:
    """A counting index, which pandas stores as a name, start and step, as a column if the request names it."""
    wanted = set(map(normalised, [*needs.columns, *needs.text])) - set(map(normalised, schema.names))
    with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):  # Then it is not pandas' own.
        index = json.loads(schema.metadata[b"pandas"])["index_columns"][0]
        name, labels = str(index["name"] or ""), range(index["start"], index["stop"], index["step"])
        if normalised(name) in wanted and len(labels) == height:
            return [column_of(tidy(name), pl.Series(np.arange(labels.start, labels.stop, labels.step, dtype=np.int64)))]
    return []


def _check_size(footer: pyarrow.parquet.FileMetaData, held_bytes: int, limits: Limits) -> None:
    """Refuse a file that expands too far, by its footer, which pyarrow shows and polars does not."""
    groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
    chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
    expanded = sum(chunk.total_uncompressed_size for chunk in chunks)
    rows = max(footer.num_rows, sum(group.num_rows for group in groups))
    limits.check_table(rows, footer.num_columns, held_bytes)
    limits.check_memory(expanded + BYTES_PER_NUMBER * sum(chunk.num_values for chunk in chunks))
    # Numbers take the room that the table's size allows for. Text can take any.
    text = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.physical_type == "BYTE_ARRAY")
    limits.check_body(text, "The text in the Parquet file")
    limits.check_table(rows, footer.num_columns, held_bytes, text)


def read_parquet(data: bytes, needs: Needs, limits: Limits) -> Table:
    try:
        footer = pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))
        _check_size(footer, len(data), limits)
        schema = footer.schema.to_arrow_schema()
        columns = _columns(data, schema)
    except DAMAGED_PARQUET:
        raise UnreadableBody("The body begins as a Parquet file, but is damaged or cut short.") from None
    height = len(columns[0]) if columns else 0
    return Table(columns + _range_index(schema, height, needs), height)
