"""Columns back to bytes."""

import io
from collections.abc import Mapping
from typing import Any

import polars as pl

_FORMULA = r"^\s*[-+=@＝＋－＠]|^[\t\r]"
_NUMBER = r"^[-+]?[0-9]+(?:\.[0-9]+)?$"


def _frame(columns: Mapping[str, Any]) -> pl.DataFrame:
    """Lists hold text; arrays hold numbers, with NaN for null. A (codes, names) pair is text looked up by code."""

    def series(name: str, values: Any) -> pl.Series:
        if isinstance(values, tuple):
            codes, names = values
            return pl.Series(name, names, pl.String).gather(codes)
        return (
            pl.Series(name, values, pl.String)
            if isinstance(values, list)
            else pl.Series(name, values, nan_to_null=True)
        )

    frame = pl.DataFrame([series(name, values) for name, values in columns.items()])
    return frame.with_columns(pl.col("^label$").cast(pl.Int8))


def to_csv(columns: Mapping[str, Any]) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    frame, out = _frame(columns), io.BytesIO()
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep()).write_csv(out)
    return out.getvalue()


def to_parquet(columns: Mapping[str, Any]) -> bytes:
    out = io.BytesIO()
    _frame(columns).write_parquet(out)
    return out.getvalue()
