"""The options and the answer of `POST /predict`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from app.errors import CellError
from app.evaluation.options import OnError
from app.options import Name, Number
from app.schema import Estimate, Schema, omitted
from app.tables.options import CellValues, TableOptions
from app.tables.times import TimeOptions

MOST_REASONS = 100


class PredictOptions(TableOptions, TimeOptions):
    """The options of `POST /predict`."""

    model: str
    """`churn` means `churn@production`; also `churn@3`, `churn@latest` or `churn@staging`."""
    positive: CellValues | None = Field(None, min_length=1)
    """Asks a model of several outcomes a yes/no question: whether the outcome is one of these."""
    threshold: Number | None = Field(None, ge=0, le=1)
    """Replaces the version's threshold, for this call. That of a question asked with `positive` is 0.5."""
    explain: bool = False
    """Adds the log-odds, the odds, an interval and each term's contribution."""
    reasons: int = Field(0, ge=0, le=MOST_REASONS)
    """Adds up to this many input columns that raise the row's risk above the training average."""
    id_column: Name | None = None
    """A column to echo, as text, in `id`."""
    on_error: OnError = "fail"
    """With `skip`, a bad row gets a null probability and its `errors`, and the others are scored."""
    record: bool = True
    """`false` leaves a what-if out of the monitor's counts and the log."""

    @model_validator(mode="after")
    def _predict_options_agree(self) -> Self:
        if not self.record:
            self.refuse("has no effect beside record=false", "time_column")
        return self


class RowWarning(Schema):
    """A reason to doubt one prediction."""

    code: Literal["extrapolation", "unknown_level"]
    """A number outside the training range; or an unseen level, scored as `(other)` or as an average cluster."""
    column: str
    """The column."""


class Contribution(Schema):
    """One term's part of the log-odds."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    log_odds: float
    """Measured from the term's training mean."""


class OutcomeContribution(Contribution):
    """One term's part of an equation's log-odds."""

    outcome: str | None = omitted()
    """For `multinomial`: the equation. In an ordinal model, a term has the same part in all of them."""


class Reason(Schema):
    """An input column that raises the probability of the positive outcome above the training average."""

    column: str
    """The column."""
    log_odds: float
    """The sum of its terms, each from its training mean. An interaction is split equally between its columns."""
    points_lost: float | None = omitted()
    """The same in points, if the version has them."""


class RowAnswer(Schema):
    """What any prediction may have beside its score."""

    id: str | None = omitted()
    """The row's cell of `id_column`. If the model keeps a log, a row that has none gets one made up."""
    warnings: list[RowWarning] | None = omitted()
    """Present if there are any."""
    errors: list[CellError] | None = omitted()
    """Why the row was skipped."""


class Prediction(RowAnswer):
    """The score of one row."""

    probability: float | None
    """Of the positive outcome; null for a skipped row."""
    label: int | None
    """1 if the probability is at least the threshold, or else 0."""
    label_name: str | None
    """The outcome that the label stands for."""
    points: int | float | None = omitted()
    """If the version has a scale of points; more mean less risk. On a scorecard, the base plus the row's bins."""
    reasons: list[Reason] | None = omitted()
    """With `reasons`: largest first, and empty if no column raises the risk."""
    log_odds: float | None = omitted()
    """With `explain`."""
    odds: float | None = omitted()
    """With `explain`; null if they are too large for a float."""
    interval: Estimate | None = omitted()
    """With `explain`: of the probability, from the Wald interval of the log-odds; null without a covariance."""
    baseline: float | None = omitted()
    """With `explain`: the mean log-odds in training."""
    contributions: list[Contribution] | None = omitted()
    """With `explain`: largest first. With `baseline` they sum to `log_odds`."""


class OutcomesPrediction(RowAnswer):
    """One row's probability of each of several outcomes."""

    probabilities: dict[str, float] | None
    """By outcome; null for a skipped row."""
    label: int | None
    """The position of the likeliest among `outcomes`."""
    label_name: str | None
    """The likeliest outcome."""
    log_odds: dict[str, float] | None = omitted()
    """With `explain`, by equation: of each outcome against the baseline, or of being above each cutpoint."""
    baseline: dict[str, float] | None = omitted()
    """With `explain`: each equation's mean log-odds in training."""
    contributions: list[OutcomeContribution] | None = omitted()
    """With `explain`: largest first. An equation's own sum with its `baseline` to its `log_odds`."""


class Scored(Schema):
    """What scored the rows, and what became of them."""

    model: str
    """The model's name."""
    version: int
    """The version that scored them."""
    logged: bool | None = omitted()
    """If the model keeps a log: whether the scored rows are durable in it."""
    expired: int | None = omitted()
    """With `time_column`: the rows that were not logged because they are older than the log keeps, if any are."""


class Predictions(Scored):
    """Scores, in the order of the rows."""

    threshold: float
    """The threshold applied."""
    positive: str
    """The outcome whose probability is given."""
    predictions: list[Prediction]
    """One for each row."""


class OutcomesPredictions(Scored):
    """From a model of several outcomes, without `positive`."""

    outcomes: list[str]
    """In the order of their labels."""
    predictions: list[OutcomesPrediction]
    """One for each row, in order."""
