"""What an evaluation reports."""

from datetime import datetime
from typing import Literal

from app.findings import Finding
from app.schema import Estimate, Schema, omitted

# Under this, a level's counts across the thresholds would give away each member's outcome and score.
FEWEST_ROWS = 5

Source = Literal["posted", "cross_validation", "holdout", "training"]
Direction = Literal["higher", "lower"]


class Confusion(Schema):
    """Rows by outcome and label. With sampling weights, sums of weights scaled to a mean of 1."""

    tp: int | float
    """Positive, and flagged."""
    fp: int | float
    """Negative, but flagged."""
    fn: int | float
    """Positive, but not flagged."""
    tn: int | float
    """Negative, and not flagged."""


class Metrics(Schema):
    """Rates carry Wilson intervals. Measures of probability are undefined for scores that are not probabilities."""

    accuracy: Estimate
    """(TP + TN) / all."""
    recall: Estimate
    """TP / (TP + FN): sensitivity, or the true positive rate."""
    specificity: Estimate
    """TN / (TN + FP)."""
    precision: Estimate
    """TP / (TP + FP): the positive predictive value."""
    negative_predictive_value: Estimate
    """TN / (TN + FN)."""
    false_positive_rate: Estimate
    """FP / (FP + TN). Not FP / (FP + TP), which is `false_discovery_rate`."""
    false_negative_rate: Estimate
    """FN / (FN + TP)."""
    false_discovery_rate: Estimate
    """FP / (FP + TP)."""
    false_omission_rate: Estimate
    """FN / (FN + TN)."""
    selection_rate: Estimate
    """(TP + FP) / all."""
    non_selection_rate: Estimate
    """(TN + FN) / all."""
    prevalence: Estimate
    """(TP + FN) / all."""
    balanced_accuracy: Estimate
    """The mean of recall and specificity."""
    f1: Estimate
    """2 TP / (2 TP + FP + FN)."""
    mcc: Estimate
    """Matthews' correlation between outcome and label."""
    enrichment: Estimate
    """Precision / prevalence."""
    auc: Estimate
    """The chance that a positive row outscores a negative one, ties counting half; DeLong's interval."""
    average_precision: Estimate
    """The mean over positive rows of the precision at their score."""
    ks: Estimate
    """The greatest distance between the two outcomes' distributions of scores."""
    log_loss: Estimate
    """The mean of minus the log of the probability given to the observed outcome."""
    brier: Estimate
    """The mean squared difference between probability and outcome."""
    calibration_intercept: Estimate
    """The shift of the log-odds that would fit the outcomes best, with the slope fixed at 1; ideally 0."""
    calibration_slope: Estimate
    """The slope of the outcome on the log-odds; ideally 1, and under 1 if the scores are too extreme."""
    mean_probability: Estimate = Estimate()
    """The mean of the probabilities, to set beside `prevalence`."""
    observed_expected: Estimate = Estimate()
    """Positives over the sum of the probabilities; ideally 1. Its interval is that of `prevalence`, on this scale."""


class ClassAverage(Schema):
    """Precision, recall and F1."""

    precision: float | None
    """The share of the rows given the label that have it."""
    recall: float | None
    """The share of the rows that have the label that are given it."""
    f1: float | None
    """The harmonic mean of the two."""
    support: int | float
    """The rows that have the label."""


class ClassReport(ClassAverage):
    """The figures of one label."""

    label: int
    """0 or 1."""


class ClassAverages(Schema):
    """The two labels' figures, averaged."""

    macro: ClassAverage
    """With equal weights."""
    weighted: ClassAverage
    """Weighted by support."""


class Performance(Schema):
    """How scores did on a set of rows."""

    n: int
    """Rows."""
    positives: int
    """Rows with the positive outcome."""
    confusion: Confusion
    """The confusion matrix at the threshold."""
    metrics: Metrics
    """Rates and other measures."""
    classes: list[ClassReport]
    """The class report."""
    class_averages: ClassAverages
    """Its averages."""


class Gap(Schema):
    """One rate of a level, against the reference level's."""

    difference: Estimate
    """Level minus reference, with Newcombe's interval."""
    ratio: Estimate
    """Level over reference, with the log interval."""


class Level(Performance):
    """One level of a group."""

    level: str
    """Its name."""
    gaps: dict[str, Gap]
    """For the two selection rates, the four error rates and precision. Empty for the reference itself."""


class Group(Schema):
    """Performance within each level of a column or an intersection."""

    column: str
    """The column, or an intersection such as `race*sex`."""
    reference: str
    """The level that the others are compared with."""
    levels: list[Level]
    """Each level that has rows."""
    demographic_parity_difference: float | None
    """The largest selection rate minus the smallest."""
    equal_opportunity_difference: float | None
    """The largest recall minus the smallest."""
    equalized_odds_difference: float | None
    """The greater of the spreads of recall and of the false positive rate."""


class Fold(Schema):
    """One fold of a cross-validation."""

    fold: int
    """Its number, from 1; for a `fold_column`, in the order of its levels."""
    n: int
    """Its rows."""
    auc: float | None
    """The AUC within it."""


class AtPrevalence(Schema):
    """Predictive values in a population with another base rate, by Bayes' rule."""

    prevalence: float
    """That base rate."""
    precision: float | None
    """The share of flagged rows that would be positive."""
    negative_predictive_value: float | None
    """The share of the other rows that would be negative."""


class RocPoint(Schema):
    """A point of the ROC curve."""

    threshold: float | None
    """Null where no row is flagged."""
    false_positive_rate: float | None
    """FP / (FP + TN)."""
    recall: float | None
    """TP / (TP + FN)."""


class PrecisionRecallPoint(Schema):
    """A point of the precision-recall curve."""

    threshold: float
    """The threshold."""
    recall: float | None
    """TP / (TP + FN)."""
    precision: float | None
    """TP / (TP + FP)."""


class CalibrationBin(Schema):
    """Rows with similar scores."""

    n: int
    """How many."""
    predicted: float
    """Their mean score."""
    observed: Estimate
    """Their share of positives."""


class DensityBin(Schema):
    """A bar of the two outcomes' histograms, each of which has an area of 1."""

    low: float
    """The bin's lower edge."""
    high: float
    """Its upper edge."""
    positive: float | None
    """The density among positive rows."""
    negative: float | None
    """The density among negative rows."""


class NetBenefitPoint(Schema):
    """A point of the decision curve: (TP - FP * t / (1 - t)) / n."""

    threshold: float
    """The threshold t."""
    model: float
    """The net benefit of following the scores."""
    treat_all: float
    """That of flagging every row. Flagging none gives 0."""

    @classmethod
    def of(cls, threshold: float, cells: Confusion) -> "NetBenefitPoint":
        """From the counts at a threshold between 0 and 1."""
        positives, negatives = cells.tp + cells.fn, cells.fp + cells.tn
        odds, total = threshold / (1 - threshold), positives + negatives
        model, treat_all = (cells.tp - cells.fp * odds) / total, (positives - negatives * odds) / total
        return cls(threshold=threshold, model=model, treat_all=treat_all)


class LevelAtThreshold(Schema):
    """One level's errors at one threshold."""

    column: str
    """The group."""
    level: str
    """The level."""
    confusion: Confusion
    """Its counts."""
    false_positive_rate: Estimate
    """FP / (FP + TN)."""
    false_negative_rate: Estimate
    """FN / (FN + TP)."""
    held: int = 0
    """Its rows that keep their label from the threshold in force, because they would reveal a tiny level's scores."""


class AtThreshold(Schema):
    """The counts and rates that a threshold would give."""

    threshold: float
    """The threshold."""
    confusion: Confusion
    """Its counts."""
    rates: dict[str, float | None]
    """Every rate, by its name under `metrics`."""
    held: int = 0
    """The few rows that keep their label from the threshold in force, where subtracting the levels from these counts
    would otherwise reveal the scores of under 5 rows. The other curves leave them out."""
    groups: list[LevelAtThreshold]
    """Every level of every group that has 5 rows or more, besides any that are held."""


class Evaluation(Performance):
    """How a set of scores did, overall and by group."""

    source: Source
    """Which rows were scored."""
    model: str | None = None
    """The version evaluated on posted rows, as `churn@1`."""
    score: str | None = None
    """The column of another system's scores."""
    target: str
    """The outcome column."""
    positive: str
    """The outcome that has the label 1."""
    negative: str
    """The outcome that has the label 0."""
    threshold: float
    """A row is flagged when its score is at least this; or at most this, if `direction` is `lower`."""
    direction: Direction = "higher"
    """The end of the scores that means positive."""
    created_at: datetime | None = omitted()
    """For posted rows: when they were evaluated."""
    sha256: str | None = omitted()
    """For posted rows: the fingerprint of the table, taken as that of a training table is."""
    confidence: float
    """The level of the intervals."""
    groups: list[Group]
    """Performance by group."""
    findings: list[Finding]
    """What to know about these figures."""
    folds: list[Fold] | None = omitted()
    """Each fold, under cross-validation."""
    at_prevalence: AtPrevalence | None = omitted()
    """Given with the option `prevalence`."""
    roc: list[RocPoint] | None = omitted()
    """With `curves`: the ROC curve."""
    precision_recall: list[PrecisionRecallPoint] | None = omitted()
    """With `curves`: the precision-recall curve."""
    calibration: list[CalibrationBin] | None = omitted()
    """With `curves`: observed against predicted, by tenths of the rows. Empty unless scores are probabilities."""
    score_density: list[DensityBin] | None = omitted()
    """With `curves`: the scores of each outcome."""
    net_benefit: list[NetBenefitPoint] | None = omitted()
    """With `curves`: the decision curve. Empty unless scores are probabilities."""
    thresholds: list[AtThreshold] | None = omitted()
    """With `curves`: about 200 thresholds in rising order, the one in force among them."""
