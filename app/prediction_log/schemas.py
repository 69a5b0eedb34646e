"""The options and answers of the log's routes."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from app.evaluation.membership import check_groups
from app.options import Name, Names, Options
from app.registry.schemas import VersionNumber
from app.schema import Schema
from app.tables.options import TableOptions
from app.tables.times import TimeOptions

MOST_UNMATCHED_LISTED = 100
RowId = Annotated[str, Field(min_length=1)]


class Erasure(Options):
    """Which logged predictions to erase."""

    id: RowId
    """All that have this id. It is text, so `007` is not `7`."""


class OutcomesOptions(TableOptions, TimeOptions):
    """The options of `POST /models/{name}/outcomes`."""

    id_column: Name
    """The column of the ids that the predictions were logged under."""
    groups: Names = Field([], max_length=50)
    """Further columns to keep and report by. The version's own group columns are kept without being named."""
    version: VersionNumber | None = None
    """The version whose target the table holds. By default `production`, or without one, the latest."""

    @model_validator(mode="after")
    def _groups_are_columns(self) -> Self:
        check_groups(self.groups)
        return self


class PostedCounts(Schema):
    """What became of a table of outcomes."""

    matched: int
    """The rows whose outcome now belongs to a logged prediction."""
    unmatched: int
    """Those whose id had no prediction by their time. They are not kept."""
    blank: int
    """Those with no outcome, which change nothing."""
    unmatched_rows: list[int]
    """The first 100 of the unmatched rows, counted from 0."""
