"""A pandas frame as a body, with every cell as it is."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from oddsmith_client.bodies import PARQUET, Body
from oddsmith_client.categories import Categories
from oddsmith_client.cells import Plain, cells_of, column_name, is_whole, plain, text_of, with_dates
from oddsmith_client.parquet import DAYS, TIME_UNITS, Column, parquet_pieces

EXACT_IN_A_FLOAT = 2**53
SAMPLED_CELLS, DISTINCT_SHARE_OF_IDS = 1000, 0.99


def named_series(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> Iterator[tuple[str, pd.Series]]:
    """The columns, and those named levels of the index that are wanted and that no column hides."""
    names = list(map(column_name, frame.columns))
    yield from zip(names, (series for _, series in frame.items()), strict=True)
    taken = {name.casefold() for name in names}
    for level, label in enumerate(frame.index.names):
        if label is not None and (name := column_name(label)).casefold() not in taken and takes_index(name):
            yield name, pd.Series(frame.index.get_level_values(level))


def _are_measurements(cells: list[Plain]) -> bool:
    """Numbers with fractions go as floats, since text such as 1.234 can be read in two ways. Long ids stay text."""
    numbers = [cell for cell in cells if isinstance(cell, int | float)]
    if len(numbers) < len(cells) or all(map(is_whole, numbers)):
        return False
    return not any(isinstance(number, int) and abs(number) > EXACT_IN_A_FLOAT for number in numbers)


def _plain_cells(distinct: pd.Index) -> list[Plain]:
    return list(map(plain, with_dates(cells_of(distinct))))


def _by_distinct_cells(name: str, series: pd.Series) -> Column:
    """Text, categories, and whatever else has no type of its own in Parquet."""
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError):  # Lists or dicts, which must not fail a request that does not use them.
        codes, distinct = pd.factorize(series.astype(object).map(str, na_action="ignore"))
    is_present = codes >= 0
    if _is_text(distinct):  # Spares many levels the reading of each.
        return Column(name, is_present, codes[is_present], texts=distinct.tolist())
    cells = _plain_cells(distinct)
    if _are_measurements(cells):
        return Column(name, is_present, np.array(cells, np.float64)[codes[is_present]])
    return Column(name, is_present, codes[is_present], texts=list(map(text_of, cells)))


def _is_text(cells: pd.Series | pd.Index) -> bool:
    return bool(infer_dtype(cells) == "string")


def _holds_ids(series: pd.Series) -> bool:
    """Whether it is text that seldom repeats, so that to look for its distinct cells would be slow and save nothing."""
    sample = series.iloc[:: max(len(series) // SAMPLED_CELLS, 1)]
    return _is_text(sample) and sample.nunique() >= DISTINCT_SHARE_OF_IDS * sample.count() and _is_text(series)


def _column(name: str, series: pd.Series) -> Column:
    kind = series.dtype.kind
    if kind not in "biufM" and not _holds_ids(series):
        return _by_distinct_cells(name, series)
    is_present = series.notna().to_numpy(np.bool_)
    present = series if is_present.all() else series[is_present]
    is_utc = kind == "M" and getattr(getattr(series.dtype, "pyarrow_dtype", series.dtype), "tz", None) is not None
    values = (present.dt.tz_convert("UTC").dt.tz_localize(None) if is_utc else present).to_numpy()
    if values.dtype.kind != kind:  # Arrow's dates come out as objects.
        return _by_distinct_cells(name, series)
    if kind == "M" and not is_utc and (values.astype(DAYS) == values).all():
        values = values.astype(DAYS)  # As `with_dates` does, for a whole array.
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
    return list(map(text_of, _plain_cells(series.cat.remove_unused_categories().cat.categories)))


def durations_of(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> list[str]:
    return [name for name, series in named_series(frame, takes_index) if series.dtype.kind == "m"]


def categories_of(frame: pd.DataFrame, takes_index: Callable[[str], bool]) -> dict[str, Categories]:
    return {
        name: Categories(_levels(series), series.cat.ordered, len(frame))
        for name, series in named_series(frame, takes_index)
        if isinstance(series.dtype, pd.CategoricalDtype)
    }
