"""The decoder for a table of any format: its cells are read as training read those of the same feature."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from app.errors import TooLarge, quote, suggestion
from app.model.artifact import Feature
from app.model.inputs import DecodedRows, InputRules
from app.numerics.arrays import Floats, Ints
from app.numerics.threads import parallel
from app.scoring.schemas import PredictOptions
from app.tables import cells
from app.tables.columns import EXPORT_MARK, Column, ListColumn, Needs, Table
from app.tables.faults import Faults
from app.tables.limits import Limits
from app.tables.numbers import Mark, Style, numbers_only
from app.tables.times import DAY, read_times

THOUSAND = 1000
MOST_DAYS = 4000
JSON_CELL_WEIGHT = 3  # Its rules run in Python, and a file's in polars.


def _may_have_thousands(feature: Feature) -> bool:
    """Whether the text 45.000 might mean 45000, as it does in the locales that part their cells with semicolons."""
    is_small = feature.maximum is not None and max(feature.maximum, -(feature.minimum or 0)) < THOUSAND
    return not feature.levels and feature.decimal is None and not is_small


def feature_needs(rules: InputRules) -> Needs:
    features = rules.features.values()
    return Needs(
        list(rules.features),
        text=[*rules.finders, rules.find_cluster.column] if rules.find_cluster else list(rules.finders),
        decimal_comma=any(feature.decimal == "," for feature in features),
        thousands=[feature.column for feature in features if _may_have_thousands(feature)],
        percent=[feature.column for feature in features if feature.unit == "%"],
    )


def prediction_needs(rules: InputRules, options: PredictOptions, texts: Sequence[str] = ()) -> Needs:
    needs, named = feature_needs(rules), list(filter(None, [options.id_column, options.time_column]))
    return replace(
        needs,
        columns=[*needs.columns, *named],
        text=[*needs.text, *named, *texts],
        decimal_comma=needs.decimal_comma or options.decimal == ",",
        names=options.columns,
        scoring=True,
    )


def _style(feature: Feature, table: Table, decimal: Mark | None) -> Style:
    if decimal:
        return Style(decimal, grouped=True, unit=feature.unit)
    if feature.decimal == "," and table.separator == "," and (not feature.grouped or table.find(EXPORT_MARK)):
        return Style(unit=feature.unit)  # Commas part the cells, so this file is not written as the training one was.
    doubts_dots = (table.separator == ";" or table.is_workbook) and _may_have_thousands(feature)
    return Style(feature.decimal, feature.grouped, feature.unit, doubts_dots)


def read_ids(table: Table, name: str, faults: Faults) -> list[str | None]:
    values = table[name].cells()
    if cells.Odd.NESTED in values or cells.Odd.ABSENT in values:
        distinct, codes = table[name].distinct
        faults.odd_cells(name, list(distinct.cells()), codes, required=True)
    return list(map(cells.as_text, values))


def check_odd_cells(table: Table, rules: InputRules, limits: Limits) -> None:
    """The size of a table does not show how many of its numbers are text that takes a rule to read."""
    if limits.odd_cells is None:
        return
    columns = (table.find(name) for name in rules.features if name not in rules.finders)
    count = 0
    for column in columns:
        if column is not None and column.has_text:
            weight = JSON_CELL_WEIGHT if isinstance(column, ListColumn) else 1
            count += weight * int(np.isnan(column.plain()).sum())
    if count > limits.odd_cells:
        raise TooLarge("Too many of the numbers are written as text.")


def check_days(seconds: Floats) -> None:
    """Each day gets counts of its own."""
    if len(np.unique(seconds // DAY)) > MOST_DAYS:
        raise TooLarge(f"One request may hold the rows of {MOST_DAYS:,} different days. Send them in parts.")


def decision_times(table: Table, name: str, time_format: str | None, faults: Faults) -> Floats:
    """When past decisions were made. A day's grace lets through a local time that was sent without its zone."""
    seconds = read_times(table, name, time_format, faults).seconds
    is_future = seconds > time.time() + DAY
    faults.add(table[name].name, "out_of_domain", is_future, "lies in the future.", table[name])
    seconds = np.where(is_future, np.nan, seconds)
    check_days(seconds)
    return seconds


def read_texts(table: Table, names: Sequence[str]) -> dict[str, list[str | None]]:
    """The cells of those of these columns that the table has, as they were sent."""
    texts = {}
    for name in names:
        if (column := table.find(name)) is not None:
            distinct, codes = column.distinct
            texts[name] = np.array(list(map(cells.as_text, distinct.cells())), object)[codes].tolist()
    return texts


def _positions(column: Column, find: Callable[[cells.Cell], int], name: str, faults: Faults, *, required: bool) -> Ints:
    distinct, codes = column.distinct
    values = distinct.cells()
    faults.odd_cells(name, list(values), codes, required=required)
    return np.array(list(map(find, values)), np.intp)[codes]


def decode_table(
    table: Table, rules: InputRules, decimal: Mark | None = None, id_column: str | None = None
) -> DecodedRows:
    rows = DecodedRows(table.height, {})
    if id_column:
        rows.ids = read_ids(table, id_column, rows.faults)

    def read(feature: Feature) -> Faults:
        name, faults = feature.column, Faults()
        column = table.find(name)
        if column is None:
            message = f"The row has no {quote(name)}.{suggestion(name, (c.name for c in table.columns))}"
            faults.add(name, "missing_column", np.ones(table.height, np.bool_), message)
            rows.values[name] = np.zeros(table.height, np.intp if feature.levels else np.float64)
        elif feature.levels:
            rows.values[name] = _positions(column, rules.finders[name], name, faults, required=True)
            rows.level_cells[name] = column
        else:
            style = _style(feature, table, decimal)
            rows.values[name] = numbers_only(column, style, faults, rules.missing[name], required=True)
            faults.rename(column.name, name)
        return faults

    for faults in parallel(read, rules.features.values(), table.height):
        rows.faults.found += faults.found
    if rules.find_cluster and (column := table.find(rules.find_cluster.column)) is not None:
        rows.clusters = _positions(column, rules.find_cluster, rules.find_cluster.column, rows.faults, required=False)
    return rows
