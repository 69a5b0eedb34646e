"""Likely causes, added to an error about cells when the fault may lie in the header."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.errors import AmbiguousPositive, InvalidRows, quote
from app.tables.columns import Table, first_cells
from app.tables.lines import is_missing, is_number

MOST_EXTRA_LINES = 3
FEWEST_ROWS_BELOW = 2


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


@contextmanager
def header_hints(table: Table) -> Iterator[None]:
    """Add to an error about this table's cells or outcomes that it may have a header too few or too many."""
    try:
        yield
    except (InvalidRows, AmbiguousPositive) as error:
        lacks_column = any(cell.code == "missing_column" for cell in error.errors)
        begins_at_the_top = not error.errors or error.errors[0].row == 0
        hint = ""
        if lacks_column:
            hint = table.missing_header_hint()
        elif begins_at_the_top and table.has_header:
            hint = _extra_header_hint(table)
        raise type(error)(error.detail + hint, error.errors) from None
