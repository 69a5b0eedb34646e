"""What the monitor answers, for a posted table and for live traffic alike, and the options of each."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from app.errors import InvalidOption
from app.evaluation.membership import check_groups
from app.evaluation.options import OnError, PostedOptions
from app.evaluation.schemas import Evaluation
from app.evaluation.thresholds import Rule, probability_threshold
from app.findings import Finding
from app.model.artifact import Method
from app.options import Name, Options, split_list
from app.schema import Estimate, Schema, omitted
from app.tables.options import CellValues
from app.tables.outcomes import Target
from app.tables.times import IsoMoment, TimeOptions, parse_moment

PeriodLength = Literal["day", "week", "month"]
# The findings that say that something went wrong after deployment.
ALARMS = ("input_drift", "score_drift", "miscalibrated", "ranking_worse", "group_gap")


class LiveMonitorOptions(Options):
    """The options of `GET /models/{name}/monitor`."""

    version: str = Field("production", min_length=1)
    """A number, an alias or `latest`."""
    positive: CellValues | None = Field(None, min_length=1)
    """For a model of several outcomes: those that count as yes. By default, the upper half or the commonest."""
    since: IsoMoment | None = None
    """The start of the window, in ISO 8601. By default, all that is kept."""
    until: IsoMoment | None = None
    """The end of the window, in ISO 8601."""
    period: PeriodLength = "week"
    """The length of each of `periods`. Weeks start on Monday, and days at midnight in UTC."""
    groups: Annotated[list[Name], BeforeValidator(split_list)] = Field([], max_length=50)
    """Columns to report by, or intersections such as `race*sex`. By default, those of the version."""

    @model_validator(mode="after")
    def _live_options_agree(self) -> Self:
        if self.since is not None and self.until is not None and parse_moment(self.since) > parse_moment(self.until):
            raise InvalidOption("`since` is later than `until`.")
        check_groups(self.groups)
        return self


class MonitorOptions(PostedOptions, TimeOptions):
    """The options of `POST /monitor`."""

    model: str = Field(min_length=1)
    """The model to judge, as `churn` or `churn@3`. Its target, threshold and groups are the defaults."""
    period: PeriodLength = "week"
    """With `time_column`: the length of each of `periods`. Weeks start on Monday, and days at midnight in UTC."""
    on_error: OnError = "fail"
    """`skip` leaves out the rows whose time, outcome, count, weight or group cannot be read, with a finding."""

    @model_validator(mode="after")
    def _monitor_options_agree(self) -> Self:
        self.refuse("has no effect beside `model`, which keeps its own", "missing_values")
        if self.time_column is None:
            self.refuse("has no effect without `time_column`", "period")
        if self.threshold is not None and isinstance(probability_threshold(self.threshold), Rule):
            raise InvalidOption("`threshold` must be a number here. To try a rule on new rows, use POST /evaluate.")
        return self


class DriftBin(Schema):
    """One bin's share of the training rows and of the rows judged."""

    bin: str
    """A band or level, `(missing)` or `(unseen)`."""
    reference: float | None
    """Its share in training; null for a version without bins."""
    current: float | None
    """Its share now; null if there are no rows."""


class BinComparison(Schema):
    """Some rows' scores, or their values of one feature, against those of training."""

    psi: float | None = None
    """The population stability index; null without rows, or for a version without bins."""
    p_value: float | None = None
    """Of Pearson's two-sample test, for this one look at this one column."""
    log_odds_shift: float | None = None
    """How far the feature's mean contribution to the log-odds has moved. For the score, the sum over all features."""
    bins: list[DriftBin] = []
    """The shares that were compared."""


class Change(BinComparison):
    """The stretch of time that an alarm is about, with the figures of its rows alone."""

    since: date | None
    """Its first day; null for a table without times."""
    until: date | None
    """Its last day, if later rows look like training's again; null while it lasts."""
    n: int
    """Its rows."""
    broken_feed: bool = False
    """Whether blanks or unknown values have risen, which points to the feed and not to the people."""
    drifted_before: bool = False
    """Whether the window's earlier rows, taken together, had drifted too."""


class Stability(BinComparison):
    """The figures of the whole window, and the verdict on it and on its latest stretches."""

    drifted: bool = False
    """Whether the whole window or its latest days have a `psi` of 0.1 that weekly looks would not find by chance."""
    change: Change | None = None
    """If it drifted: when, and how far."""


class FeatureStability(Stability):
    """The stability of one input."""

    column: str
    """The input."""


class Drift(Schema):
    """How the rows differ from those of training. This needs no outcomes."""

    score: Stability
    """Of the probabilities."""
    features: list[FeatureStability]
    """Of each input, by the size of `log_odds_shift`."""


class OutcomeCounts(Schema):
    """The predictions, by what is known of their outcomes."""

    known: int = 0
    """Those with an outcome, which `evaluation` is of."""
    pending: int = 0
    """Those younger than the log's `horizon_days`."""
    unknown: int = 0
    """The others."""


class CalibrationCheck(Schema):
    """Probabilities against outcomes, overall or in one level of a group."""

    column: str | None = None
    """The group; null for all rows."""
    level: str | None = None
    """The level."""
    miscalibrated: bool
    """Whether the odds are off by more than is tolerated, on evidence that holds however often it is looked at."""
    since: date | None = None
    """If so, the likeliest first day; the figures below are then of the rows from there on. Null without times."""
    n: int
    """Rows with a known outcome."""
    mean_probability: float
    """Their mean probability."""
    observed_rate: float
    """Their share of positives."""
    odds_ratio: float | None
    """The factor on every row's odds that fits the outcomes best; ideally 1. Null if all have one outcome."""


class Half(Schema):
    """The rows on one side of their mean probability."""

    n: int
    """Rows with a known outcome."""
    mean_probability: float
    """Their mean probability."""
    observed_rate: float
    """Their share of positives."""


class WrongSlope(Schema):
    """Probabilities that are too extreme or too close together, even if their mean is right."""

    since: date | None
    """The likeliest first day; the figures below are of the rows from there on. Null without times."""
    slope: float | None
    """The calibration slope, which is under 1 if they are too extreme. Null if they part the outcomes perfectly."""
    lower: Half
    """The rows up to the mean probability."""
    higher: Half
    """The others."""

    @property
    def is_reversed(self) -> bool:
        """Whether a higher score means no higher risk, so that a recalibration would be refused."""
        return self.higher.observed_rate <= self.lower.observed_rate if self.slope is None else self.slope <= 0


def first_day_off(checks: list[CalibrationCheck], wrong_slope: WrongSlope | None) -> date | None:
    """Of the probabilities. An error of all rows goes before that of a level."""
    overall, levels = [check.since for check in checks[:1]], [check.since for check in checks[1:]]
    return next(filter(None, [*overall, wrong_slope.since if wrong_slope else None, *levels]), None)


class RankingCheck(Schema):
    """The AUC against that of validation."""

    worse: bool
    """Whether it has fallen by enough to matter, and by more than weekly looks would find by chance."""
    since: date | None = None
    """If so, the first day of the rows that show it most clearly, which `n` and `auc` are then of."""
    n: int
    """Rows with a known outcome."""
    auc: float
    """Their AUC."""


class Period(Schema):
    """One day, week or month that has rows."""

    start: date
    """Its first day."""
    n: int
    """Its rows, scored or not."""
    mean_probability: float | None
    """Of those that were scored."""
    selection_rate: float | None
    """The share of those that were flagged; null for a question that live scoring does not count."""
    score_psi: float | None
    """The stability index of its scores."""
    drifted: list[str] = []
    """The inputs that drifted, judged on this period alone."""
    score_drifted: bool = False
    """Whether its scores did."""
    known: int = 0
    """Its predictions with a known outcome."""
    expected_rate: float | None = None
    """Their mean probability, to set beside `observed_rate`."""
    observed_rate: Estimate = Estimate()
    """Their share of positives."""
    auc: Estimate = Estimate()
    """Their AUC."""


class Baseline(Schema):
    """What the version was like in training. An imported version has none of these."""

    mean_probability: float | None = None
    """Of the training rows."""
    selection_rate: float | None = None
    """The share of them that its threshold flags."""
    auc: Estimate = Estimate()
    """The validated AUC."""


class ModelKind(Schema):
    """A model that cannot be recalibrated, and what to train its successor with."""

    method: Method
    """`ordinal`, `multinomial` or `mixed`."""
    outcomes: list[str] | None = omitted()
    """If there are several, in order."""
    baseline: str | None = omitted()
    """For `multinomial`."""
    cluster: str | None = omitted()
    """For `mixed`: the column."""


class Monitoring(Schema):
    """How a version has done since training."""

    model: str
    """The model's name."""
    version: int
    """The version."""
    kind: ModelKind | None = omitted()
    """For a model of several outcomes, or with a random intercept."""
    target: str
    """The outcome column."""
    positive: str
    """The outcome that has the label 1."""
    outcome: Target
    """Which cells of that column count as positive and as negative."""
    threshold: float
    """A row is flagged when its probability is at least this."""
    since: date | None = None
    """The first day that has rows; null without rows or times."""
    until: date | None = None
    """The last such day."""
    period: PeriodLength
    """The length of each of `periods`."""
    n: int
    """The rows, scored or not."""
    scored: int
    """Those that got a score. The others were refused, as for a blank or an unseen level."""
    mean_probability: float | None
    """Of the scored rows."""
    selection_rate: float | None
    """The share of them that were flagged."""
    training: Baseline
    """The figures to set these beside."""
    drift: Drift
    """How the inputs and the scores have moved."""
    outcomes: OutcomeCounts
    """How many outcomes are known."""
    evaluation: Evaluation | None
    """As `/evaluate` gives it, on the rows with a known outcome; null if there are none."""
    calibration: list[CalibrationCheck] = []
    """Overall, and then in each level of each group. Empty without known outcomes."""
    calibration_by_outcome: dict[str, CalibrationCheck] | None = omitted()
    """With several outcomes and no `positive`: each against the rest, unless `calibration` is itself an alarm."""
    wrong_slope: WrongSlope | None = None
    """Null unless the calibration slope is off by more than is tolerated, which also raises `miscalibrated`."""
    ranking: RankingCheck | None = None
    """Null without both outcomes or a validated AUC, or if outcomes are known selectively."""
    periods: list[Period]
    """Oldest first. Empty for a table without times."""
    findings: list[Finding]
    """What changed and what to do about it, weightiest first."""
