"""The options of an evaluation, most of which training takes too."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from app.errors import InvalidOption, quote
from app.evaluation.membership import check_groups, sources
from app.evaluation.schemas import Direction
from app.evaluation.thresholds import parse_threshold
from app.options import Name, Names, Number, Threshold
from app.tables.cells import normalised
from app.tables.options import CellValue, CellValues, TableOptions

OnError = Literal["fail", "skip"]


class OutcomeOptions(TableOptions):
    """Which outcome, how much each row counts, and by which groups."""

    target: Name | None = None
    """The outcome column. Rows with no outcome are left out."""
    positive: CellValues | None = Field(None, min_length=1)
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.

    Of a model of several outcomes, it asks the yes/no question of whether the outcome is one of these.
    """
    negative: CellValues | None = Field(None, min_length=1)
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: Number | None = None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: CellValues = []
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: Names = Field([], max_length=50)
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: dict[str, Annotated[list[Number], Field(min_length=1, max_length=499)]] = {}
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: dict[str, CellValue] = {}
    """The baseline level of a feature (by default the first) or of a group (by default the largest).

    In training `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target.
    """
    counts: Name | None = None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: Name | None = None
    """A column of sampling weights, whose scale does not matter."""
    cluster: Name | None = None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: Threshold | None = None
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1.

    By default 0.5, except that a training follows its model's `production`, and an evaluation its `model`.
    """
    confidence: Number = Field(0.95, ge=0.5, le=0.999999)
    """The level of every interval."""

    @model_validator(mode="after")
    def _outcome_options_agree(self) -> Self:
        if self.positive_above is not None:
            self.refuse("has no effect beside `positive_above`", "positive", "negative")
        if self.threshold is not None:
            parse_threshold(self.threshold)
        check_groups(self.groups)
        return self

    @property
    def group_columns(self) -> list[str]:
        return [column for group in self.groups for column in sources(group)]

    @property
    def mass_columns(self) -> list[str]:
        return [column for column in (self.counts, self.weights, self.cluster) if column]


class PostedOptions(OutcomeOptions):
    """How to read a table on which scores are judged."""

    categorical: Names = []
    """Numeric group columns that are not cut into bands, such as the numbers of sites."""
    on_error: OnError = "fail"
    """`skip` leaves out the rows that cannot be read, with a finding."""


class EvaluateOptions(PostedOptions):
    """The options of `POST /evaluate`."""

    model: str | None = Field(None, min_length=1)
    """The model to evaluate, as `churn` or `churn@3`. Its target, threshold and groups are the defaults."""
    score: Name | None = None
    """Instead of a model: the column of another system's probabilities, scores or 0/1 labels."""
    direction: Direction = "higher"
    """With `score`: the end that means positive. `lower` flags the scores at or below the threshold."""
    curves: bool = False
    """Adds the ROC, precision-recall, calibration, density and decision curves, and the rates at each threshold."""
    prevalence: Number | None = Field(None, gt=0, lt=1)
    """Another base rate, at which to give the predictive values."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.model is None) == (self.score is None):
            raise InvalidOption("Give either `model`, or `score` to name a column of another system's scores.")
        if self.score and not self.target:
            raise InvalidOption("`target` is required with `score`.")
        if self.model:
            self.refuse("has no effect beside `model`, which keeps its own", "missing_values")
            self.refuse("has no effect beside `model`, whose probabilities rise with the risk", "direction")
        return self


def check_not_grouped_by(cluster: str, groups: Sequence[str]) -> None:
    """The ids of a mixed model's clusters may be people's, so they stay out of its versions and monitors."""
    if any(normalised(column) == normalised(cluster) for group in groups for column in sources(group)):
        raise InvalidOption(
            f"{quote(cluster)} cannot be in `groups`, since a mixed model never lists its clusters in a version or a "
            "monitor. For their error rates, name it in the `groups` of /evaluate."
        )
