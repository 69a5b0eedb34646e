"""The options and the answer of `GET /models/{name}/predictions`."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from app.options import Options
from app.prediction_log.schemas import RowId
from app.registry.schemas import VersionNumber
from app.schema import Schema, omitted
from app.scoring.schemas import MOST_REASONS, OutcomesPrediction, Prediction
from app.tables.times import IsoMoment


class ListingOptions(Options):
    """Which logged predictions to show."""

    id: RowId | None = None
    """Those of this id. It is text, so `007` is not `7`."""
    version: VersionNumber | None = None
    """Those of this version."""
    since: IsoMoment | None = None
    """Those from this time on, in ISO 8601."""
    until: IsoMoment | None = None
    """Those before this time, in ISO 8601. A date takes in its whole day."""
    explain: bool = False
    """Adds the log-odds, the odds, an interval and each term's contribution, by the version that scored the row."""
    reasons: int = Field(0, ge=0, le=MOST_REASONS)
    """Adds up to this many input columns that raised the row's risk above the training average."""
    limit: int = Field(100, ge=1, le=1000)
    """At most this many, in JSON. CSV and Parquet hold every matching row."""
    after: str | None = Field(None, pattern=r"^-?[0-9]{1,18}(_-?[0-9]{1,19}){2}$")
    """The `next` of the page before."""


class LoggedRow(Schema):
    """What a decision was made from, and what came of it."""

    at: datetime
    """When it was made."""
    version: int
    """The version that made it."""
    inputs: dict[str, float | str | None]
    """Each feature as it was read, before a blank was imputed or a level pooled."""
    groups: dict[str, str]
    """The group columns that came with it or with its outcome, other than features; and a mixed model's cluster."""
    outcome: int | None
    """If it is known: 1 or 0, or with several outcomes its position among them, whatever the row was asked."""
    outcome_name: str | None = omitted()
    """With several outcomes: which it was; null unless it is known."""
    outcome_state: Literal["known", "pending", "unknown"]
    """It is pending while it is younger than the log's `horizon_days`."""
    not_explained: str | None = omitted()
    """With several outcomes: why this row lacks what `explain` or `reasons` asked for."""


class LoggedPrediction(LoggedRow, Prediction):
    """A yes/no decision."""

    positive: str | None = omitted()
    """The question, if one was put to a model of several outcomes."""
    threshold: float
    """The threshold applied."""


class LoggedOutcomesPrediction(LoggedRow, OutcomesPrediction):
    """The probability of each of several outcomes."""


class LoggedPredictions(Schema):
    """Logged predictions, newest first."""

    predictions: list[LoggedPrediction | LoggedOutcomesPrediction]
    """One page of them."""
    next: str | None
    """The `after` that gives the next page; null on the last."""
