"""A version as it is stored, and as it is answered. What an earlier release stored is upgraded as it is read."""

from typing import Literal

from pydantic import Field

from app.evaluation.schemas import Confusion, Evaluation, Metrics
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import Finding
from app.fitting.schemas import (
    ClusterSpread,
    CoefficientRow,
    Collinearity,
    Cutpoint,
    FeatureProfile,
    FitStatistics,
    MarginalEffect,
    PairShape,
    ProportionalOdds,
    Recalibration,
    Scorecard,
    Shape,
)
from app.model.artifact import Feature, Method
from app.model.points import PointScale
from app.registry.schemas import Identity
from app.schema import Schema, omitted
from app.tables.outcomes import Target


class DataSummary(Schema):
    """The table that a version was trained or recalibrated on."""

    rows: int
    """The rows posted."""
    rows_used: int
    """Those that were fitted."""
    positives: int | None
    """The fitted rows with the positive outcome; with `counts`, the rows that they stand for. Null with several."""
    by_outcome: dict[str, int] | None = omitted()
    """With several outcomes: the same for each."""
    observations: int
    """The rows that the fitted ones stand for, which differs from `rows_used` only with `counts`."""
    sha256: str
    """Of the table as posted, after any gzip and in UTF-8; for JSON, of the rows alone."""
    test_from: str | None = omitted()
    """The date from which rows were held out, as given."""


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
    threshold: float | None
    """The label is 1 when the probability is at least this. Null with several outcomes, where the likeliest wins."""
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
    baseline: str | None = omitted()
    """For `multinomial`: the outcome that each other is set against."""
    features: list[Feature]
    """The inputs."""
    data: DataSummary | None = None
    """The training table; for a recalibrated version, the table that it was recalibrated on."""
    recalibration: Recalibration | None = omitted()
    """How it was recalibrated, if it was."""
    coefficients: list[CoefficientRow]
    """The coefficient table."""
    cutpoints: list[Cutpoint] | None = omitted()
    """For `ordinal`, in place of an intercept: logit P(outcome ≤ k) is the k-th less the sum of the terms."""
    proportional_odds: ProportionalOdds | None = omitted()
    """For `ordinal`: the test of its assumption, where one can be made."""
    random_intercept: ClusterSpread | None = omitted()
    """For `mixed`: how much the clusters differ."""
    fit: FitStatistics | None = None
    """The fit statistics."""
    marginal_effects: list[MarginalEffect] = []
    """Each input's effect on the probability."""
    shapes: list[Shape] | None = omitted()
    """For `gam`: each column's effect, the most important first."""
    pairs: list[PairShape] | None = omitted()
    """For `gam`: the pairs of columns that act together, whose cells the coefficient table leaves out."""
    scorecard: Scorecard | None = omitted()
    """For `scorecard`: the card."""
    monotone: dict[str, Literal["up", "down"]] | None = omitted()
    """The features with which the risk was made never to fall (`up`) or never to rise (`down`)."""
    points: PointScale | None = omitted()
    """The scale of the points that each prediction gets."""
    prevalence: float | None = omitted()
    """The true base rate, as given. The intercept was moved to it, and every rate is weighted to it."""
    collinearity: list[Collinearity] = []
    """Each term's variance inflation."""
    profiles: list[FeatureProfile] = []
    """Observed and fitted rates along the strongest features, from at most 100,000 of the fitted rows."""
    evaluation: Evaluation | OutcomesEvaluation | None = Field(None, union_mode="left_to_right")
    """The validated performance."""
    apparent: Apparent | None = None
    """The performance on the fitted rows, for a yes/no model."""
    findings: list[Finding] = []
    """Everything to know about it, its evaluation's findings included."""

    @property
    def yes_no_evaluation(self) -> Evaluation | None:
        return self.evaluation if isinstance(self.evaluation, Evaluation) else None

    @property
    def validated_auc(self) -> float | None:
        if self.evaluation is None or self.evaluation.source == "training":
            return None
        return self.evaluation.metrics.auc.value


class Version(Summary, Identity):
    """A version of a model."""

    @classmethod
    def of(cls, identity: Identity, summary: Summary) -> "Version":
        return cls.model_construct(**dict(identity), **{name: getattr(summary, name) for name in Summary.model_fields})


class Provenance(Schema):
    """How a version's stored scores came about, which is needed to evaluate them again."""

    folds: Literal["random", "given"] | None = None
    """Where the folds came from, if it was cross-validated."""
    cluster: str | None = None
    """The column of clusters."""
    earlier_tables: list[str] | None = omitted()
    """For a recalibrated version: the SHA-256 of each table that its ancestors were fitted or recalibrated on."""


def tables_seen(summary: Summary, provenance: Provenance) -> list[str]:
    """The SHA-256 of every table that shaped a version's coefficients."""
    own = [] if summary.data is None else [summary.data.sha256]
    return list(dict.fromkeys([*(provenance.earlier_tables or ()), *own]))


class VersionRecord(Summary):
    """What is stored of a version beside its artifact and its scores."""

    provenance: Provenance | None = None
    """Absent from what release 0.1.0 stored."""

    @classmethod
    def of(cls, summary: Summary, provenance: Provenance) -> "VersionRecord":
        fields = {name: getattr(summary, name) for name in Summary.model_fields}
        return cls.model_construct(**fields, provenance=provenance)


def _provenance_of_0_1_0(summary: Summary) -> Provenance:
    """That release blanked the calibration intercept under random folds, and named the clusters only if few."""
    provenance, evaluation = Provenance(), summary.yes_no_evaluation
    if evaluation is not None and evaluation.source == "cross_validation":
        provenance.folds = "random" if evaluation.metrics.calibration_intercept.value is None else "given"
    for finding in summary.findings:
        if finding.code == "few_clusters" and finding.columns:
            provenance.cluster = finding.columns[0]
    return provenance


def read_record(text: str) -> tuple[Summary, Provenance]:
    """Fields that were added since it was stored take their defaults."""
    record = VersionRecord.model_validate_json(text)
    return record, record.provenance or _provenance_of_0_1_0(record)
