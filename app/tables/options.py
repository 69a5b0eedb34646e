"""The options that every table takes, and the type of an option that names a cell's value."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from app.options import Names, Options, as_list
from app.tables import cells
from app.tables.numbers import Mark


def _as_text(value: Any) -> Any:
    return cells.key(value) if isinstance(value, int | float) else value


CellValue = Annotated[str, BeforeValidator(_as_text)]
CellValues = Annotated[list[CellValue], BeforeValidator(as_list)]


class TableOptions(Options):
    """Options for reading any table."""

    decimal: Mark | None = None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: Names | None = Field(None, min_length=1)
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
