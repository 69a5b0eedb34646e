"""Any table that a caller gives, as a body. pandas and polars are imported only for a frame of their own."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

from oddsmith_client.bodies import BINARY, Body, column_name, file_body, json_body
from oddsmith_client.categories import Categories, implied_options, is_named

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class Frame(Protocol):
    """A pandas or polars `DataFrame`, to a type checker that may know only one of them."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


File = str | os.PathLike[str] | bytes
"""A path, or a file's content, in any format that the service reads."""
Row = Mapping[Any, Any]
Table = Frame | File | Row | Sequence[Row]
"""A dict is one row, or if its values are all lists, columns."""


class Use(Enum):
    """What a route does with a table's columns."""

    ROWS = auto()  # It takes those that it knows, and ignores the rest.
    AUDIT = auto()  # It also reports by `groups`.
    TRAINING = auto()  # Any may become a feature, so an index goes along only if an option names it.


@dataclass(frozen=True)
class Upload:
    body: Body
    options: dict[str, Any]
    """The caller's, and those that the frame's types imply."""


def _is_instance(value: object, module: str, name: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(value, getattr(library, name))


def is_pandas(table: object) -> TypeGuard[pd.DataFrame]:
    return _is_instance(table, "pandas", "DataFrame")


def is_polars(table: object) -> TypeGuard[pl.DataFrame]:
    return _is_instance(table, "polars", "DataFrame")


def _is_column(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)


def is_one_row(table: object) -> bool:
    if isinstance(table, Mapping):
        return not (table and all(map(_is_column, table.values())))
    return _is_instance(table, "pandas", "Series")


def _json_rows(table: Any) -> dict[str, Any]:
    if is_one_row(table):
        table = [{column_name(label): cell for label, cell in table.items()}]
    if isinstance(table, Mapping):
        if len(set(map(len, table.values()))) > 1:
            raise ValueError("The columns of this dict differ in length.")
        return {"columns": list(map(column_name, table)), "rows": list(zip(*table.values(), strict=True))}
    if not isinstance(table, Sequence) or not all(isinstance(row, Mapping) for row in table):
        raise TypeError(
            "A table is a pandas or polars DataFrame, a path, a file's bytes, a dict or a list of dicts, and this "
            f"{type(table).__name__} is none of those."
        )
    return {"rows": table}


def as_upload(table: Table, options: Mapping[str, Any], use: Use) -> Upload:
    def takes_index(name: str) -> bool:
        return use is not Use.TRAINING or is_named(name, options)

    categories: dict[str, Categories] = {}
    if is_pandas(table):
        from oddsmith_client import pandas_writing

        body = pandas_writing.as_body(table, takes_index)
        if use is not Use.ROWS:
            categories = pandas_writing.categories_of(table, takes_index)
    elif is_polars(table):
        from oddsmith_client import polars_frames

        body = polars_frames.as_body(table)
        if use is not Use.ROWS:
            categories = polars_frames.categories_of(table)
    elif isinstance(table, bytes):
        body = Body([table], BINARY)
    elif isinstance(table, str | os.PathLike):
        body = file_body(Path(table).expanduser())
    else:
        body = json_body(_json_rows(table))
    return Upload(body, {**options, **implied_options(categories, options, has_features=use is Use.TRAINING)})
