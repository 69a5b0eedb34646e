"""The options and the answer of `POST /describe`."""

from typing import Literal

from app.errors import CellError
from app.findings import Finding
from app.options import Names
from app.schema import Schema
from app.tables.options import CellValues, TableOptions

MOST_LEVELS_LISTED = 100
MOST_ERRORS_LISTED = 5


class DescribeOptions(TableOptions):
    """Those options of `/train` that change how a column is read."""

    missing_values: CellValues = []
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    categorical: Names = []
    """Numeric columns to treat as levels."""


class DescribedColumn(Schema):
    """One column, as a training that names no features would read it."""

    column: str
    """Its name."""
    type: Literal["numeric", "categorical"] | None
    """Null for a column that is set aside unread, as an identifier or a date is."""
    missing: int
    """The rows that have no value."""
    levels: list[str] | None = None
    """Of a categorical column: the first 100, in order."""
    level_count: int | None = None
    """How many it has in all."""
    minimum: float | None = None
    """Of a numeric column."""
    maximum: float | None = None
    """Of a numeric column."""
    ignored: str | None = None
    """Why it would be no feature."""
    refused: str | None = None
    """Why a training would fail as long as this column is a feature."""
    errors: list[CellError] = []
    """The first five cells that are the cause of that."""
    outcomes: dict[str, int] | None = None
    """If it has 2 to 50 different values, and so could be the target: the rows of each."""
    positive: str | None = None
    """If it were the target: the outcome that would count as positive without being named."""


class Description(Schema):
    """How a table is read."""

    rows: int
    """The rows under its header."""
    columns: list[DescribedColumn]
    """In the table's order."""
    findings: list[Finding]
    """Those on the table and its columns that a training would report."""
