"""A pandas frame as a body, with every cell as it is."""

import datetime
from collections.abc import Callable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from oddsmith_client.bodies import PARQUET, Body, column_name
from oddsmith_client.categories import Categories
from oddsmith_client.parquet import DAYS, TIME_UNITS, Column, parquet_pieces

EXACT_IN_A_FLOAT = 2**53


def named_series(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> Iterator[tuple[str, pd.Series]]:
    """The columns, and those named levels of the index that are wanted and that no column hides."""
    names = list(map(column_name, frame.columns))
    yield from zip(names, (series for _, series in frame.items()), strict=True)
    taken = {name.casefold() for name in names}
    for level, label in enumerate(frame.index.names):
        if label is not None and (name := column_name(label)).casefold() not in taken and takes_index(name):
            yield name, pd.Series(frame.index.get_level_values(level))


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real | Decimal | np.bool_)


def _is_whole(number: Any) -> bool:
    return bool(abs(number) != float("inf") and number == int(number))


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    return str(int(cell)) if _is_number(cell) and _is_whole(cell) else str(cell)


def _are_measurements(cells: list[Any]) -> bool:
    """Numbers with fractions go as floats, since text such as 1.234 can be read in two ways. Long ids stay text."""
    if not all(map(_is_number, cells)) or all(map(_is_whole, cells)):
        return False
    return not any(isinstance(cell, int) and abs(cell) > EXACT_IN_A_FLOAT for cell in cells)


def _by_distinct_cells(name: str, series: pd.Series) -> Column:
    """Text, categories, and whatever else has no type of its own in Parquet."""
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):  # Lists or dicts, which must not fail a request that does not use them.
        codes, distinct = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    cells, is_present = distinct.tolist(), codes >= 0
    if _are_measurements(cells):
        return Column(name, is_present, np.array(cells, np.float64)[codes[is_present]])
    return Column(name, is_present, codes[is_present], texts=list(map(_text, cells)))


def _column(name: str, series: pd.Series) -> Column:
    kind = series.dtype.kind
    if kind not in "biufM":
        return _by_distinct_cells(name, series)
    is_present = series.notna().to_numpy(np.bool_)
    present = series if is_present.all() else series[is_present]
    is_utc = kind == "M" and getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None) is not None
    values = (present.dt.tz_convert("UTC").dt.tz_localize(None) if is_utc else present).to_numpy()
    if values.dtype.kind != kind:  # Arrow's dates come out as objects.
        return _by_distinct_cells(name, series)
    if kind == "M" and not is_utc and (values.astype(DAYS) == values).all():
        values = values.astype(DAYS)  # pandas holds dates as midnights, but an outcome's date means the end of its day.
    elif kind == "M" and np.datetime_data(values.dtype)[0] not in TIME_UNITS:
        values = values.astype("datetime64[ms]")
    elif kind in "iu" and values.itemsize < 8:
        values = values.astype(np.int32 if np.can_cast(values.dtype, np.int32) else np.int64, copy=False)
    elif kind == "f" and values.itemsize not in (4, 8):
        values = values.astype(str).astype(np.float64)
    return Column(name, is_present, values, is_utc=is_utc)


def as_body(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> Body:
    columns = [_column(name, series) for name, series in named_series(frame, takes_index)]
    return Body(parquet_pieces(columns, len(frame)), PARQUET)


def _levels(series: pd.Series) -> list[str]:
    return list(map(_text, series.cat.remove_unused_categories().cat.categories))


def categories_of(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> dict[str, Categories]:
    return {
        name: Categories(_levels(series), series.cat.ordered, len(frame))
        for name, series in named_series(frame, takes_index)
        if isinstance(series.dtype, pd.CategoricalDtype)
    }
