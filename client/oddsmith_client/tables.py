"""Any table that a caller gives, as a body. pandas and polars are imported only for a frame of their own."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeGuard

from oddsmith_client.bodies import BINARY, Body, file_body, json_body
from oddsmith_client.categories import Categories, implied_options, is_named, refuse_durations
from oddsmith_client.cells import is_instance
from oddsmith_client.json_rows import json_rows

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


def is_pandas(table: object) -> TypeGuard[pd.DataFrame]:
    return is_instance(table, "pandas", "DataFrame")


def is_polars(table: object) -> TypeGuard[pl.DataFrame]:
    return is_instance(table, "polars", "DataFrame")


def as_upload(table: Table, options: Mapping[str, Any], use: Use) -> Upload:
    def takes_index(name: str) -> bool:
        return use is not Use.TRAINING or is_named(name, options)

    categories: dict[str, Categories] = {}
    durations: list[str] = []
    if is_pandas(table):
        from oddsmith_client import pandas_writing

        body = pandas_writing.as_body(table, takes_index)
        if use is not Use.ROWS:
            categories = pandas_writing.categories_of(table, takes_index)
            durations = pandas_writing.durations_of(table, takes_index)
    elif is_polars(table):
        from oddsmith_client import polars_frames

        body = polars_frames.as_body(table)
        if use is not Use.ROWS:
            categories = polars_frames.categories_of(table)
            durations = polars_frames.durations_of(table)
    elif isinstance(table, bytes):
        body = Body([table], BINARY)
    elif isinstance(table, str | os.PathLike):
        body = file_body(Path(table).expanduser())
    else:
        body = json_body(json_rows(table))
    if use is Use.TRAINING:
        refuse_durations(durations, options)
    return Upload(body, {**options, **implied_options(categories, options, has_features=use is Use.TRAINING)})
