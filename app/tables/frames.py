"""Columns held by polars. Only workers import this module."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from app.numerics.arrays import Bools, Floats, Ints
from app.tables.cells import Cell, Odd, tidy
from app.tables.columns import Column, ListColumn, Replacements, Table
from app.tables.narrow_floats import shortest_decimals

# Text is read by its different cells if it is this long, and its first rows hold this few of them.
LONG_TEXT_ROWS = 10_000
FIRST_ROWS, FEW_DIFFERENT = 2000, 1000
TICKS_A_DAY = {"ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}
FARTHEST_DAY = 365 * 200_000  # From 1970.


class SeriesColumn(Column):
    """A series of text or of numbers."""

    def __init__(self, name: str, series: pl.Series) -> None:
        self.name = name
        self.has_text = series.dtype == pl.String
        self._series = series
        is_long_text = self.has_text and len(series) > LONG_TEXT_ROWS
        self.repeats = is_long_text and series.head(FIRST_ROWS).n_unique() < FEW_DIFFERENT

    def __len__(self) -> int:
        return len(self._series)

    def cells(self) -> list[Cell]:
        return self._series.to_list()

    def text_bytes(self) -> int:
        return int(self._series.str.len_bytes().cast(pl.Int64).sum()) if self.has_text else 0

    def take(self, rows: Ints) -> Column:
        return SeriesColumn(self.name, self._series.gather(rows))

    def plain(self) -> Floats:
        if self.repeats:
            return self.distinct.values.plain()[self.distinct.codes]
        is_float = self._series.dtype == pl.Float64
        values = (self._series if is_float else self._series.cast(pl.Float64, strict=False)).to_numpy()
        if is_float and self._series.n_chunks() > 1:
            self._series = pl.Series(values)  # Shares the array's memory, and frees the chunks that it was read in.
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values

    def matches(self, pattern: str) -> Bools:
        if not self.has_text:
            return np.zeros(len(self), np.bool_)
        if self.repeats:
            found = self.distinct.values.matches(pattern)
            return found[self.distinct.codes] if found.any() else np.zeros(len(self), np.bool_)
        return self._series.str.contains(pattern).fill_null(False).to_numpy()

    def rewritten(self, replacements: Replacements) -> Floats:
        series = self._series
        for pattern, replacement in replacements:
            series = series.str.replace_all(pattern, replacement, literal=len(pattern) == 1)
        return series.cast(pl.Float64, strict=False).to_numpy()

    def _distinct(self) -> tuple[Column, Ints]:
        values = self._series.drop_nulls().unique(maintain_order=self.has_text)
        if self.has_text:
            codes = self._series.cast(pl.Enum(values)).to_physical().cast(pl.Int64).fill_null(len(values)).to_numpy()
        else:
            values, numbers = values.sort(), self._series.fill_null(0).to_numpy()
            is_pair = len(values) == 2 and values[0] < values[1]  # As outcomes are.
            codes = (numbers > values[0]).astype(np.intp) if is_pair else np.searchsorted(values.to_numpy(), numbers)
            if self._series.has_nulls():
                codes[self._series.is_null().to_numpy()] = len(values)
        return SeriesColumn(self.name, values.extend_constant(None, int(self._series.has_nulls()))), codes


def _dates_as_text(series: pl.Series) -> pl.Series:
    """Dates as text. Databases store `infinity` as the largest number, on which polars would panic."""
    ticks_a_day = TICKS_A_DAY[series.dtype.time_unit] if isinstance(series.dtype, pl.Datetime) else 1
    days = series.to_physical().cast(pl.Float64) / ticks_a_day
    endless = (days.abs() > FARTHEST_DAY).fill_null(False)
    if not endless.any():
        return series.cast(pl.String)
    text = pl.select(pl.when(~endless).then(series)).to_series().cast(pl.String)
    return text.set(endless, "infinity").set(endless & (days < 0), "-infinity")


def column_of(name: str, series: pl.Series) -> Column:
    kind = series.dtype
    if kind.is_nested() or kind in (pl.Binary, pl.Object):
        return ListColumn(name, [None if blank else Odd.NESTED for blank in series.is_null()])
    if kind == pl.Boolean:
        series = series.cast(pl.Int64)
    elif kind == pl.Duration:
        series = series.dt.to_string()
    elif kind in (pl.Date, pl.Datetime):
        series = _dates_as_text(series)
    elif kind == pl.Float16:
        series = pl.Series(shortest_decimals(series.to_numpy()), nan_to_null=True)
    elif kind not in (pl.Float64, pl.String) and not kind.is_integer():
        # Going through text reads a 32-bit 0.1 as 0.1, as a CSV of the same table would.
        # A whole decimal stays text, since it may be an id with more digits than a float has.
        series = series.cast(pl.String)
        if kind.is_float() or (isinstance(kind, pl.Decimal) and kind.scale):
            series = series.cast(pl.Float64)
    return SeriesColumn(name, series)


def _is_blank(name: str, kind: pl.DataType) -> pl.Expr:
    cell = pl.col(name)
    return cell.is_null() | (cell.str.strip_chars() == "") if kind == pl.String else cell.is_null()


def empty_rows(frame: pl.DataFrame) -> Bools:
    blanks = [_is_blank(name, kind) for name, kind in frame.schema.items()]
    has_full_column = any(column.dtype != pl.String and not column.has_nulls() for column in frame)
    if not blanks or has_full_column or not frame.select(blanks[0].any()).item():
        return np.zeros(frame.height, np.bool_)
    return frame.select(pl.all_horizontal(blanks)).to_series().to_numpy()


def without_empty_rows(frame: pl.DataFrame) -> pl.DataFrame:
    empty = empty_rows(frame)
    return frame.filter(~empty) if empty.any() else frame


def table_of(frame: pl.DataFrame, names: Sequence[str], separator: str | None = None) -> Table:
    """The frame's columns under these names. Padding, which has neither a name nor a value, is no column."""
    named = [(tidy(name), series) for name, series in zip(names, frame.iter_columns(), strict=True)]
    columns = [column_of(name, series) for name, series in named if name or series.null_count() < len(series)]
    return Table(columns, frame.height, separator)
