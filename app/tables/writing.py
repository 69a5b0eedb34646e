"""Columns back to bytes."""

import io
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

_SPREADSHEET_FORMULA = r"^'*(?:\s*[-+=@＝＋－＠]|[\t\r])"  # With any apostrophes, so that defusing can be undone.
_SIGNED_NUMBER = r"^[-+]?[0-9]+(?:\.[0-9]+)?$"


def _defused(text: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    risky = (text.str.contains(_SPREADSHEET_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text) if risky.any() else text


def defused_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """For CSV. The names of its columns may be users' text too."""
    columns = (_defused(column) if column.dtype == pl.String else column for column in frame)
    return pl.DataFrame(dict(zip(_defused(pl.Series(frame.columns)), columns, strict=True)))


def restored(text: pl.Series) -> pl.Series:
    """Text as it was before it was defused."""
    rest = text.str.slice(1)
    return rest.zip_with((text.str.starts_with("'") & (_defused(rest) == text)).fill_null(False), text)


def as_series(values: Any, clean: Callable[[pl.Series], pl.Series] = lambda text: text) -> pl.Series:
    """Lists hold text; arrays hold numbers, with NaN for null. A (codes, names) pair is text looked up by code."""
    if isinstance(values, tuple):
        codes, names = values
        return as_series(names, clean).gather(codes)
    if isinstance(values, list):
        return clean(pl.Series(values, dtype=pl.String))
    return pl.Series(values, nan_to_null=True)


def _frame(
    columns: Mapping[str, Any], whole: Sequence[str], clean: Callable[[pl.Series], pl.Series] = lambda text: text
) -> pl.DataFrame:
    """`label` and the columns named in `whole` are written as integers."""
    frame = pl.DataFrame({name: as_series(values, clean) for name, values in columns.items()})
    return frame.with_columns(pl.col("^label$").cast(pl.Int8), pl.col(whole).cast(pl.Int64))


def to_csv(columns: Mapping[str, Any], whole: Sequence[str] = ()) -> bytes:
    out = io.BytesIO()
    _frame(columns, whole, _defused).write_csv(out)
    return out.getvalue()


def to_parquet(columns: Mapping[str, Any], whole: Sequence[str] = ()) -> bytes:
    out = io.BytesIO()
    _frame(columns, whole).write_parquet(out)
    return out.getvalue()
