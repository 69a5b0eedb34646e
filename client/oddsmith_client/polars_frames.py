"""A polars frame as a body, and an answer as one."""

import io
from typing import Any

import polars as pl

from oddsmith_client.bodies import PARQUET, Body
from oddsmith_client.categories import Categories
from oddsmith_client.cells import text_of

# Types of ids that the service cannot read from Parquet. By name, since an older polars lacks some.
SENT_AS_TEXT = {"Object", "Binary", "Int128", "UInt128"}


class _Pieces(io.RawIOBase):
    """Keeps what is written as it comes. A growing buffer would copy it, which doubles the time."""

    def __init__(self) -> None:
        self.pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self.pieces.append(bytes(piece))
        return len(piece)


def _writable(series: pl.Series) -> pl.Series:
    if str(series.dtype) not in SENT_AS_TEXT:
        return series
    return pl.Series(series.name, [None if cell is None else text_of(cell) for cell in series], pl.String)


def as_body(frame: pl.DataFrame) -> Body:
    file: Any = _Pieces()
    writable = pl.DataFrame(list(map(_writable, frame)))
    writable.write_parquet(file, compression="uncompressed", statistics=False, row_group_size=max(frame.height, 1))
    return Body(file.pieces, PARQUET)


def durations_of(frame: pl.DataFrame) -> list[str]:
    return [series.name for series in frame if series.dtype == pl.Duration]


def categories_of(frame: pl.DataFrame) -> dict[str, Categories]:
    return {
        series.name: Categories(
            series.drop_nulls().unique().sort().to_list(), is_ordered=series.dtype == pl.Enum, rows=frame.height
        )
        for series in frame
        if series.dtype in (pl.Categorical, pl.Enum)
    }


def read_answer(content: bytes) -> pl.DataFrame:
    return pl.read_parquet(content)
