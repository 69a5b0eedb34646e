"""Parquet files."""

import io
import uuid
from contextlib import suppress

import polars as pl
import pyarrow
import pyarrow.parquet

from app.errors import DuplicateColumn, UnreadableBody, quote
from app.tables.columns import Needs, Table
from app.tables.frames import table_of
from app.tables.limits import Limits

PANDAS_INDEX = "__index_level_"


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
        or (types.is_timestamp(kind) and (kind.tz or "").startswith(("+", "-")))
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
    if kind == pyarrow.binary(16):
        texts = [cell and str(uuid.UUID(bytes=cell)) for cell in column.to_pylist()]
        return pyarrow.chunked_array([texts], pyarrow.string())
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        with suppress(pyarrow.ArrowInvalid):  # Older databases write text as bare bytes.
            return column.cast(pyarrow.large_string())
    return column


def _frame(data: bytes, schema: pyarrow.Schema) -> pl.DataFrame:
    if not any(map(_is_unusual, schema)):
        return pl.read_parquet(io.BytesIO(data))
    text = [f.name for f in schema if f.type in (pyarrow.string(), pyarrow.large_string(), pyarrow.binary())]
    # As dictionaries, a long text that many rows repeat is held once.
    table = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data), read_dictionary=text).read()
    columns = [_made_usual(c) if _is_unusual(f) else c for f, c in zip(schema, table.columns, strict=True)]
    return pl.DataFrame(pyarrow.table(columns, names=schema.names))


def read_parquet(data: bytes, needs: Needs, limits: Limits) -> Table:
    """The footer, which pyarrow shows and polars does not, says how far the file expands."""
    try:
        footer = pyarrow.parquet.read_metadata(pyarrow.BufferReader(data))
        groups = [footer.row_group(at) for at in range(footer.num_row_groups)]
        chunks = [group.column(at) for group in groups for at in range(group.num_columns)]
        expanded = sum(chunk.total_uncompressed_size for chunk in chunks)
        limits.check_table(max(footer.num_rows, sum(group.num_rows for group in groups)), footer.num_columns, len(data))
        limits.check_memory(expanded + 8 * sum(chunk.num_values for chunk in chunks))
        # Numbers take the room that the table's size allows for. Text can take any.
        text = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.physical_type == "BYTE_ARRAY")
        limits.check_body(text, "The text in the Parquet file")
        schema = footer.schema.to_arrow_schema()
        names = schema.names
        if repeated := [name for at, name in enumerate(names) if name in names[:at]]:
            raise DuplicateColumn(f"Several columns are named {quote(repeated[0])}. Rename or remove all but one.")
        frame = _frame(data, schema)
        return table_of(frame, ["" if name.startswith(PANDAS_INDEX) else name for name in frame.columns])
    except (pyarrow.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UnreadableBody("The body begins as a Parquet file, but is damaged or cut short.") from None
