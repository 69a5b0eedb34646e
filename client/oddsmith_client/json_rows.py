"""Dicts, lists of dicts and a pandas Series as the JSON tables that the service reads."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

from oddsmith_client.cells import cells_of, column_name, is_collection, is_instance, with_dates


def _is_series(value: object) -> bool:
    return is_instance(value, "pandas", "Series")


def _is_column(value: object) -> bool:
    return is_collection(value) and not isinstance(value, Mapping)


def is_one_row(table: object) -> bool:
    if isinstance(table, Mapping):
        return not (table and all(map(_is_column, table.values())))
    return _is_series(table)


def _by_columns(table: Mapping[Any, Any]) -> dict[str, Any]:
    columns = [with_dates(cells_of(column)) for column in table.values()]
    if len(set(map(len, columns))) > 1:
        raise ValueError("The columns of this dict differ in length.")
    indexes = [column.index for column in table.values() if _is_series(column)]
    if not all(index.equals(indexes[0]) for index in indexes):
        raise ValueError("The Series of this dict have different indexes. Line them up with pandas.DataFrame(...).")
    return {"columns": list(map(column_name, table)), "rows": list(zip(*columns, strict=True))}


def _named_cells(row: Any) -> dict[str, Any]:
    pairs = zip(row.index, cells_of(row), strict=True) if _is_series(row) else row.items()
    return {column_name(label): cell for label, cell in pairs}


def _by_rows(table: Sequence[Any]) -> dict[str, Any]:
    rows = list(map(_named_cells, table))
    for name in {name for row in rows for name, cell in row.items() if isinstance(cell, datetime.datetime)}:
        holders = [row for row in rows if name in row]
        for row, cell in zip(holders, with_dates([row[name] for row in holders]), strict=True):
            row[name] = cell
    return {"rows": rows}


def json_rows(table: Any) -> dict[str, Any]:
    if is_one_row(table):
        return _by_rows([table])
    if isinstance(table, Mapping):
        return _by_columns(table)
    if not isinstance(table, Sequence) or not all(isinstance(row, Mapping) or _is_series(row) for row in table):
        raise TypeError(
            "A table is a pandas or polars DataFrame, a path, a file's bytes, a dict or a list of dicts, and this "
            f"{type(table).__name__} is none of those."
        )
    return _by_rows(table)
