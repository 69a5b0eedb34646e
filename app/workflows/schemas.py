"""The requests and answers of the workflows."""

from typing import Literal

from pydantic import Field

from app.errors import CellError
from app.evaluation.options import OnError
from app.evaluation.schemas import Confusion, Evaluation, Metrics
from app.findings import Finding
from app.fitting.schemas import CoefficientRow, Collinearity, FeatureProfile, FitStatistics, MarginalEffect
from app.model.artifact import Feature, Method
from app.registry.schemas import Identity, Promotion
from app.schema import Estimate, Schema, omitted
from app.tables.options import Name, Names, Number, TableOptions, Threshold
from app.tables.outcomes import Target


class DataSummary(Schema):
    """The table that a version was trained on."""

    rows: int
    """The rows posted."""
    rows_used: int
    """Those that were fitted."""
    positives: int
    """The fitted rows with the positive outcome; with `counts`, the rows that they stand for."""
    observations: int
    """The rows that the fitted ones stand for, which differs from `rows_used` only with `counts`."""
    sha256: str
    """Of the table as posted, after any gzip and in UTF-8; for JSON, of the rows alone."""


class Apparent(Schema):
    """Performance on the fitted rows, which flatters the model."""

    confusion: Confusion
    """The confusion matrix."""
    metrics: Metrics
    """The metrics."""


class Summary(Schema):
    """What never changes about a version. An imported one has no data, fit or evaluation."""

    method: Method
    """How the coefficients were obtained."""
    threshold: float
    """The label is 1 when the probability is at least this."""
    threshold_rule: str | None = None
    """The rule that chose it, if one did."""
    confidence: float
    """The level of the intervals."""
    description: str | None = None
    """The text given with it."""
    tags: dict[str, str] = {}
    """The mapping given with it."""
    target: Target
    """The outcome."""
    features: list[Feature]
    """The inputs."""
    data: DataSummary | None = None
    """The training table."""
    coefficients: list[CoefficientRow]
    """The coefficient table."""
    fit: FitStatistics | None = None
    """The fit statistics."""
    marginal_effects: list[MarginalEffect] = []
    """Each input's effect on the probability."""
    collinearity: list[Collinearity] = []
    """Each term's variance inflation."""
    profiles: list[FeatureProfile] = []
    """Observed and fitted rates along the strongest features, from at most 100,000 of the fitted rows."""
    evaluation: Evaluation | None = None
    """The validated performance."""
    apparent: Apparent | None = None
    """The performance on the fitted rows."""
    findings: list[Finding] = []
    """Everything to know about it, its evaluation's findings included."""


class Version(Summary, Identity):
    """A version of a model."""


class ThresholdOptions(Promotion):
    """A new threshold for the same coefficients."""

    threshold: Threshold
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1."""


class VersionOptions(Schema):
    """How to show a version."""

    curves: bool = False
    """Adds the curves to its evaluation."""


class ExportOptions(Schema):
    """How to export a version."""

    format: Literal["json", "sql", "joblib"] = "json"
    """The artifact; one SELECT for SQLite and PostgreSQL; or a scikit-learn pipeline."""
    table: Name | None = None
    """For `sql`: the table to select from; by default `data`."""
    id_column: Name | None = None
    """For `sql`: a column to select as `id`."""


class PredictOptions(TableOptions):
    """The options of `POST /predict`."""

    model: str
    """`churn` means `churn@production`; also `churn@3`, `churn@latest` or `churn@staging`."""
    threshold: Number | None = Field(None, ge=0, le=1)
    """Replaces the version's threshold, for this call."""
    explain: bool = False
    """Adds the log-odds, the odds, an interval and each term's contribution."""
    id_column: Name | None = None
    """A column to echo, as text, in `id`."""
    on_error: OnError = "fail"
    """With `skip`, a bad row gets a null probability and its `errors`, and the others are scored."""


class RowWarning(Schema):
    """A reason to doubt one prediction."""

    code: Literal["extrapolation", "unknown_level"]
    """A number outside the training range, or an unseen level scored as `(other)`."""
    column: str
    """The column."""


class Contribution(Schema):
    """One term's part of the log-odds."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    log_odds: float
    """Measured from the term's training mean."""


class Prediction(Schema):
    """The score of one row."""

    id: str | None = omitted()
    """The row's cell of `id_column`."""
    probability: float | None
    """Of the positive outcome; null for a skipped row."""
    label: int | None
    """1 if the probability is at least the threshold, or else 0."""
    label_name: str | None
    """The outcome that the label stands for."""
    warnings: list[RowWarning] | None = omitted()
    """Present if there are any."""
    errors: list[CellError] | None = omitted()
    """Why the row was skipped."""
    log_odds: float | None = omitted()
    """With `explain`."""
    odds: float | None = omitted()
    """With `explain`."""
    interval: Estimate | None = omitted()
    """With `explain`: of the probability, from the Wald interval of the log-odds; null without a covariance."""
    baseline: float | None = omitted()
    """With `explain`: the mean log-odds in training."""
    contributions: list[Contribution] | None = omitted()
    """With `explain`: largest first. With `baseline` they sum to `log_odds`."""


class Predictions(Schema):
    """Scores, in the order of the rows."""

    model: str
    """The model's name."""
    version: int
    """The version that scored them."""
    threshold: float
    """The threshold applied."""
    positive: str
    """The outcome whose probability is given."""
    predictions: list[Prediction]
    """One for each row."""


class CompareOptions(Schema):
    """The options of `GET /compare`."""

    models: Names = Field(min_length=2, max_length=20)
    """The versions to compare, as `churn@1,churn@2`."""


class Compared(Schema):
    """One of the versions compared."""

    model: str
    """The model's name."""
    version: int
    """The version."""
    method: Method
    """How it was fitted."""
    terms: int
    """Its coefficients, the intercept included."""
    aic: float | None
    """Akaike's criterion; lower is better."""
    bic: float | None
    """The Bayesian criterion; lower is better."""
    auc: float | None
    """The validated AUC; null for a version that was not validated, or if the versions were not validated alike."""


class LikelihoodRatio(Schema):
    """The test of a smaller fit against a larger one that contains it."""

    statistic: float
    """Twice the gain in log-likelihood."""
    df: int
    """The extra coefficients."""
    p_value: float
    """From the chi-squared distribution."""


class Comparison(Schema):
    """Versions fitted to the same rows."""

    models: list[Compared]
    """In the order asked for."""
    likelihood_ratio: LikelihoodRatio | None
    """For two nested maximum-likelihood fits."""
    findings: list[Finding]
    """Why a figure is absent, if one is."""
