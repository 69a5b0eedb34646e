"""A last line of totals, known by its label and by its arithmetic."""

import math
import re
from dataclasses import replace

import numpy as np

from app.findings import info
from app.tables.columns import Column, Table, UnreadableColumn

FEWEST_ADDENDS = 2  # A row may well repeat the only number above it that is not zero.
_LABEL = re.compile(r"(?i)\s*(?:(?:grand )?totals?|sum)\s*:?\s*")


def _ends_in_label(column: Column) -> bool:
    last = column.take(np.array([len(column) - 1])).cells()[0]
    return isinstance(last, str) and _LABEL.fullmatch(last) is not None and column.cells().count(last) == 1


def _ends_in_sum(column: Column) -> bool:
    if isinstance(column, UnreadableColumn):
        return False
    values = column.plain()
    addends = np.nan_to_num(values[:-1])
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.count_nonzero(addends) >= FEWEST_ADDENDS) and math.isclose(addends.sum(), values[-1])


def without_totals(table: Table) -> Table:
    """The table without its last row, if that alone is labelled as a total and one of its numbers sums its column."""
    is_labelled = table.height > FEWEST_ADDENDS and any(_ends_in_label(c) for c in table.columns if c.has_text)
    if not is_labelled or not any(map(_ends_in_sum, table.columns)):
        return table
    height = table.height - 1
    columns = [column.first(height) for column in table.columns]
    skipped = info("skipped_lines", f"Skipped row {height}, the last, as a line of totals: it sums the rows above it.")
    return replace(table, columns=columns, height=height, findings=[*table.findings, skipped])
