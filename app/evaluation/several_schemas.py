"""What an evaluation of several outcomes reports."""

from datetime import datetime

from app.evaluation.schemas import CalibrationBin, Group, Performance, Source
from app.findings import Finding
from app.schema import Estimate, Schema, omitted


class OutcomesMetrics(Schema):
    """Measures of all the outcomes together."""

    accuracy: Estimate
    """The share of rows whose likeliest outcome is the true one, with Wilson's interval."""
    balanced_accuracy: Estimate
    """The mean recall of the outcomes that occur."""
    auc: Estimate
    """The mean AUC of the outcomes that occur, each against the rest."""
    log_loss: Estimate
    """The mean of minus the log of the probability given to the true outcome."""
    brier: Estimate
    """The mean over rows of the squared errors of all the probabilities; halved for two outcomes, as is usual."""


class OutcomePerformance(Performance):
    """One outcome against the rest. A row is flagged when that outcome is its likeliest."""

    positive: str
    """The outcome."""
    groups: list[Group]
    """Performance by group."""
    calibration: list[CalibrationBin]
    """Observed against predicted, by tenths of the rows."""


class OutcomesEvaluation(Schema):
    """How a model of several outcomes did."""

    n: int
    """Rows."""
    source: Source
    """Which rows were scored."""
    model: str | None = None
    """The version evaluated on posted rows, as `plans@1`."""
    target: str
    """The outcome column."""
    outcomes: list[str]
    """In the order of their labels."""
    created_at: datetime | None = omitted()
    """For posted rows: when they were evaluated."""
    sha256: str | None = omitted()
    """For posted rows: the fingerprint of the table, taken as that of a training table is."""
    confidence: float
    """The level of the intervals."""
    confusion_matrix: dict[str, dict[str, int | float]]
    """Rows by true outcome, and then by likeliest. With sampling weights, sums of weights scaled to a mean of 1."""
    metrics: OutcomesMetrics
    """Of all the outcomes together."""
    by_outcome: dict[str, OutcomePerformance]
    """Each against the rest."""
    findings: list[Finding]
    """What to know about these figures."""
