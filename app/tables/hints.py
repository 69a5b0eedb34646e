"""Likely causes, added to an error about cells when the fault may lie in the table's first or last line."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from app.errors import AmbiguousPositive, InvalidRows, quote
from app.tables.columns import Table, first_cells
from app.tables.lines import is_missing, is_number

MOST_EXTRA_LINES = 3
FEWEST_ROWS_BELOW = 2
_TOTAL = re.compile(r"(?i)\s*(?:(?:grand |sub)?totals?|sum)\b")


def _extra_header_hint(table: Table) -> str:
    """A sentence, if the first rows have no numbers at all, and words above a column of them: units or questions."""
    columns = {column.name: cells for column in table.columns if (cells := first_cells(column))}
    extra = 0
    while extra < min(table.height, MOST_EXTRA_LINES) and not any(is_number(c[extra]) for c in columns.values()):
        extra += 1
    for name, cells in columns.items():
        below = [cell for cell in cells[extra:] if not is_missing(cell)]
        if not is_missing(cells[0]) and extra and len(below) >= FEWEST_ROWS_BELOW and all(map(is_number, below)):
            return (
                f" Row 0 looks like an extra header line: it has {quote(cells[0])} above the numbers of {quote(name)}. "
                "Remove it."
            )
    return ""


def _totals_hint(table: Table) -> str:
    last = np.array([table.height - 1])
    labels = [column.take(last).cells()[0] for column in table.columns if column.has_text]
    if any(isinstance(label, str) and _TOTAL.match(label) for label in labels):
        return f" Row {table.height - 1}, the last, looks like a line of totals. Remove it."
    return ""


@contextmanager
def likely_causes(table: Table) -> Iterator[None]:
    """Add to an error about this table's cells or outcomes that it may lack a header, or have a line that is no row."""
    try:
        yield
    except (InvalidRows, AmbiguousPositive) as error:
        rows = {cell.row for cell in error.errors}  # Empty, if the error is about the outcomes as a whole.
        hint = ""
        if any(cell.code == "missing_column" for cell in error.errors):
            hint = table.missing_header_hint()
        elif table.has_header:
            hint += _extra_header_hint(table) if not rows or 0 in rows else ""
            hint += _totals_hint(table) if not rows or table.height - 1 in rows else ""
        raise type(error)(error.detail + hint, error.errors) from None
