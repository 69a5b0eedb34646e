"""Parquet files."""

import io

import polars as pl
import pyarrow
import pyarrow.parquet

from app.errors import DuplicateColumn, UnreadableBody, quote
from app.tables.columns import Needs, Table
from app.tables.frames import table_of
from app.tables.limits import Limits

PANDAS_INDEX = "__index_level_"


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
        names = footer.schema.to_arrow_schema().names
        if repeated := [name for at, name in enumerate(names) if name in names[:at]]:
            raise DuplicateColumn(f"Several columns are named {quote(repeated[0])}. Rename or remove all but one.")
        frame = pl.read_parquet(io.BytesIO(data))
        return table_of(frame, ["" if name.startswith(PANDAS_INDEX) else name for name in frame.columns])
    except (pyarrow.ArrowException, OSError, ValueError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise UnreadableBody("The body begins as a Parquet file, but is damaged or cut short.") from None
