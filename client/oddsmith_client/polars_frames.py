"""A polars frame as a body, and an answer as one."""

import io

import polars as pl

from oddsmith_client.bodies import PARQUET, Body
from oddsmith_client.categories import Categories


def _writable(series: pl.Series) -> pl.Series:
    """Python objects, such as UUIDs, go as text."""
    if series.dtype != pl.Object:
        return series
    return pl.Series(series.name, [None if cell is None else str(cell) for cell in series], pl.String)


def as_body(frame: pl.DataFrame) -> Body:
    file = io.BytesIO()
    pl.DataFrame(list(map(_writable, frame))).write_parquet(file, compression="uncompressed", statistics=False)
    return Body([file.getbuffer()], PARQUET)


def categories_of(frame: pl.DataFrame) -> dict[str, Categories]:
    return {
        series.name: Categories(series.drop_nulls().unique().sort().to_list(), is_ordered=series.dtype == pl.Enum)
        for series in frame
        if series.dtype in (pl.Categorical, pl.Enum)
    }


def read_answer(content: bytes) -> pl.DataFrame:
    return pl.read_parquet(content)
