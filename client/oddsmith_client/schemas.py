# Generated from the OpenAPI document by `make client`. Do not edit.
"""The answers of the service."""

import datetime
from typing import Literal

from pydantic import Field

from oddsmith_client.answer import Answer


class Alias(Answer):
    """Where an alias points."""

    alias: str
    """The alias."""
    version: int
    """The version."""


class Confusion(Answer):
    """Rows by outcome and label. With sampling weights, sums of weights scaled to a mean of 1."""

    tp: int | float
    """Positive, and flagged."""
    fp: int | float
    """Negative, but flagged."""
    fn: int | float
    """Positive, but not flagged."""
    tn: int | float
    """Negative, and not flagged."""


class AtPrevalence(Answer):
    """Predictive values in a population with another base rate, by Bayes' rule."""

    prevalence: float
    """That base rate."""
    precision: float | None
    """The share of flagged rows that would be positive."""
    negative_predictive_value: float | None
    """The share of the other rows that would be negative."""


class Estimate(Answer):
    """A figure and its confidence interval."""

    value: float | None = None
    """The figure; null where it is undefined."""
    low: float | None = None
    """Lower bound; null where there is no method for one."""
    high: float | None = None
    """Upper bound; null where there is no method for one."""


class BrantTerm(Answer):
    """Brant's test of one term."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    statistic: float
    """Wald's, for the hypothesis that its coefficients are the same at every cutpoint."""
    df: int
    """Its degrees of freedom."""
    p_value: float
    """From the chi-squared distribution."""


class CalibrationCheck(Answer):
    """Probabilities against outcomes, overall or in one level of a group."""

    column: str | None = None
    """The group; null for all rows."""
    level: str | None = None
    """The level."""
    miscalibrated: bool
    """Whether the odds are off by more than is tolerated, on evidence that holds however often it is looked at."""
    since: datetime.date | None = None
    """If so, the likeliest first day; the figures below are then of the rows from there on. Null without times."""
    n: int
    """Rows with a known outcome."""
    mean_probability: float
    """Their mean probability."""
    observed_rate: float
    """Their share of positives."""
    odds_ratio: float | None
    """The factor on every row's odds that fits the outcomes best; ideally 1. Null if all have one outcome."""


class CellError(Answer):
    """A fault in one cell."""

    row: int
    """The data row, counted from 0."""
    column: str
    """The column."""
    code: (
        Literal["missing_column", "missing_value", "not_a_number", "unknown_level", "unknown_outcome", "out_of_domain"]
        | str
    )
    """The kind of fault."""
    message: str
    """The cause, and what settles it."""


class DriftBin(Answer):
    """One bin's share of the training rows and of the rows judged."""

    bin: str
    """A band or level, `(missing)` or `(unseen)`."""
    reference: float | None
    """Its share in training; null for a version without bins."""
    current: float | None
    """Its share now; null if there are no rows."""


class ClassAverage(Answer):
    """Precision, recall and F1."""

    precision: float | None
    """The share of the rows given the label that have it."""
    recall: float | None
    """The share of the rows that have the label that are given it."""
    f1: float | None
    """The harmonic mean of the two."""
    support: int | float
    """The rows that have the label."""


class ClassReport(Answer):
    """The figures of one label."""

    precision: float | None
    """The share of the rows given the label that have it."""
    recall: float | None
    """The share of the rows that have the label that are given it."""
    f1: float | None
    """The harmonic mean of the two."""
    support: int | float
    """The rows that have the label."""
    label: int
    """0 or 1."""


class ClusterSpread(Answer):
    """How much the clusters of a mixed model differ, beyond what the terms explain."""

    column: str
    """The column of the clusters."""
    std_deviation: float
    """Of their intercepts, in log-odds."""
    icc: float
    """The share of the latent variance that lies between clusters: s² / (s² + π² / 3)."""
    median_odds_ratio: float
    """Between like rows in two random clusters, the riskier over the other: exp(√2 s Φ⁻¹(0.75))."""
    clusters: int
    """How many were fitted."""
    low: float | None = None
    """The lower bound of the interval of `std_deviation`; null for an imported model."""
    high: float | None = None
    """The upper bound."""
    p_value: float | None = None
    """The likelihood-ratio test of a deviation of zero, halved since that is the edge of what is possible."""


class Coefficient(Answer):
    """One column of a term."""

    position: int
    """Which of the term's columns; the first factor varies fastest. Aliased columns have no coefficient."""
    estimate: float
    """In log-odds, per original unit. With several outcomes, in the first equation."""
    further: list[float] = []
    """With several outcomes: its estimate in each further equation. The slopes of `ordinal` have only one."""
    mean: float = 0.0
    """The column's mean in training."""
    profile: list[float | None] | None = None
    """The profile-likelihood bounds and p-value, where they replace Wald's."""


class Collinearity(Answer):
    """How far the other terms inflate a term's variance."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    vif: float | None
    """The generalised variance inflation factor of Fox and Monette."""


class Compared(Answer):
    """One of the versions compared."""

    model: str
    """The model's name."""
    version: int
    """The version."""
    method: (
        Literal[
            "mle",
            "firth",
            "flic",
            "ridge",
            "lasso",
            "elastic_net",
            "gee",
            "gam",
            "scorecard",
            "ordinal",
            "multinomial",
            "mixed",
            "equation",
        ]
        | str
    )
    """How it was fitted."""
    terms: int
    """Its parameters: the coefficients, with the intercept or the cutpoints, and the variance of a mixed model."""
    aic: float | None
    """Akaike's criterion; lower is better."""
    bic: float | None
    """The Bayesian criterion; lower is better."""
    auc: float | None
    """The validated AUC; null for a version that was not validated, or if the versions were not validated alike."""


class Finding(Answer):
    """Something to know about the data or the fit, with its remedy."""

    code: str
    """A stable name for the kind of finding."""
    severity: Literal["info", "warning"] | str
    """`warning` if the result may mislead; `info` for a choice made on the caller's behalf."""
    message: str
    """What was found and what to do about it."""
    columns: list[str]
    """The columns concerned."""


class LikelihoodRatio(Answer):
    """The test of a smaller fit against a larger one that contains it."""

    statistic: float
    """Twice the gain in log-likelihood."""
    df: int
    """The extra coefficients."""
    p_value: float
    """From the chi-squared distribution."""


class Contribution(Answer):
    """One term's part of the log-odds."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    log_odds: float
    """Measured from the term's training mean."""


class Cutpoint(Answer):
    """Between two ordered outcomes. The log-odds of the lower or below are this less the sum of the terms."""

    term: str
    """Such as `Low|Medium`."""
    estimate: float
    """In log-odds."""
    std_error: float | None
    """Its standard error."""
    low: float | None
    """The lower bound of its interval."""
    high: float | None
    """The upper bound."""


class DataSummary(Answer):
    """The table that a version was trained or recalibrated on."""

    rows: int
    """The rows posted."""
    rows_used: int
    """Those that were fitted."""
    positives: int | None
    """The fitted rows with the positive outcome; with `counts`, the rows that they stand for. Null with several."""
    by_outcome: dict[str, int] | None = None
    """With several outcomes: the same for each."""
    observations: int
    """The rows that the fitted ones stand for, which differs from `rows_used` only with `counts`."""
    sha256: str
    """Of the table as posted, after any gzip and in UTF-8; for JSON, of the rows alone."""
    test_from: str | None = None
    """The date from which rows were held out, as given."""


class DensityBin(Answer):
    """A bar of the two outcomes' histograms, each of which has an area of 1."""

    low: float
    """The bin's lower edge."""
    high: float
    """Its upper edge."""
    positive: float | None
    """The density among positive rows."""
    negative: float | None
    """The density among negative rows."""


class Fold(Answer):
    """One fold of a cross-validation."""

    fold: int
    """Its number, from 1; for a `fold_column`, in the order of its levels."""
    n: int
    """Its rows."""
    auc: float | None
    """The AUC within it."""


class NetBenefitPoint(Answer):
    """A point of the decision curve: (TP - FP * t / (1 - t)) / n."""

    threshold: float
    """The threshold t."""
    model: float
    """The net benefit of following the scores."""
    treat_all: float
    """That of flagging every row. Flagging none gives 0."""


class PrecisionRecallPoint(Answer):
    """A point of the precision-recall curve."""

    threshold: float
    """The threshold."""
    recall: float | None
    """TP / (TP + FN)."""
    precision: float | None
    """TP / (TP + FP)."""


class RocPoint(Answer):
    """A point of the ROC curve."""

    threshold: float | None
    """Null where no row is flagged."""
    false_positive_rate: float | None
    """FP / (FP + TN)."""
    recall: float | None
    """TP / (TP + FN)."""


class Feature(Answer):
    """An input column, and what training learnt about reading it."""

    column: str
    """The column's name."""
    type: Literal["numeric", "categorical"] | str
    """Whether it holds numbers or levels."""
    levels: list[str] = []
    """The levels of a categorical column."""
    nullable: bool = False
    """Whether a missing value is accepted, as it is if training imputed some."""
    reference: str | None = None
    """The baseline level."""
    pooled: list[str] = []
    """The rare levels that make up `(other)`."""
    minimum: float | None = None
    """The smallest number in training."""
    maximum: float | None = None
    """The largest number in training."""
    median: float | None = None
    """The number that stands in for a missing one."""
    binary: bool = False
    """Whether every number in training was 0 or 1."""
    unit: str | None = None
    """The currency or percent sign that the numbers carried; `11.5%` is read as 11.5."""
    decimal: Literal[".", ","] | str | None = None
    """The decimal mark that settles a cell such as `1,234`."""
    grouped: bool = False
    """Under a decimal comma, whether `1.234` is known to mean 1234."""


class Grouping(Answer):
    """The groups that an evaluation reports by default."""

    groups: list[str] = []
    """Columns and intersections."""
    cuts: dict[str, list[float]] = {}
    """The cut points of numeric group columns."""
    reference: dict[str, str] = {}
    """The reference levels that were asked for."""
    categorical: list[str] = []
    """Numeric group columns that are never cut."""


class PointScale(Answer):
    """Points as a straight function of the log-odds. It is written `600:50:20`."""

    points: float
    """The points at `odds`."""
    odds: float
    """The odds against the positive outcome, to 1."""
    to_double: float
    """The points that each doubling of those odds adds."""


class RandomIntercept(Answer):
    """A normal intercept for each cluster."""

    column: str
    """The column of the clusters, which a row may lack."""
    std_deviation: float
    """Of the intercepts, in log-odds."""
    clusters: int
    """How many were fitted."""
    ids: list[str] = []
    """The clusters that it knows. An export has none, unless they are asked for."""
    modes: list[float] = []
    """The conditional mode of each one's intercept."""


class Target(Answer):
    """The outcome that a model predicts."""

    column: str
    """The outcome column."""
    outcomes: list[str] = []
    """For `ordinal` and `multinomial`, in place of a positive and a negative: each outcome, in the order of
    labels."""
    positive: str = ""
    """The name of the outcome modelled, which has the label 1."""
    negative: str = ""
    """The name of the other outcome, which has the label 0."""
    positive_values: list[str] = []
    """The cells that count as positive."""
    negative_values: list[str] = []
    """The cells that count as negative; `*` stands for all the rest."""
    positive_above: float | None = None
    """For a numeric target, the value above which it counts as positive."""


class Factor(Answer):
    """One column, as it enters a term."""

    column: str
    """The input column."""
    kind: Literal["linear", "levels", "log", "log1p", "sqrt", "poly", "ns", "missing", "curve", "bins"] | str
    """The function of it."""
    degree: int = 1
    """The degree of a polynomial, or the degrees of freedom asked of a spline."""
    knots: list[float] = []
    """A spline's knots, boundaries included; those between which a `curve` is straight; or the cuts between
    `bins`."""
    bin_of_level: list[int] = []
    """For `bins` of a categorical column: the bin, from 0, of each of its levels."""


class FitStatistics(Answer):
    """Of the fitted rows. AIC, BIC and the test need an unpenalised likelihood that allows for any clusters, and
    no weights."""

    log_likelihood: float
    """Without any penalty; with weights, they are scaled to a mean of 1."""
    null_log_likelihood: float
    """That of the intercept alone."""
    deviance: float
    """Minus twice the log-likelihood."""
    null_deviance: float
    """That of the intercept alone."""
    aic: float | None
    """Akaike's criterion."""
    bic: float | None
    """The Bayesian criterion."""
    pseudo_r2: float
    """McFadden's."""
    llr_p_value: float | None
    """The likelihood-ratio test against the intercept alone."""
    C: float | None = None
    """The inverse strength of the penalty, as given or as chosen."""
    l1_ratio: float | None = None
    """The lasso's share of the penalty."""
    correlation: float | None = None
    """GEE's estimate of the correlation within a cluster."""


class Half(Answer):
    """The rows on one side of their mean probability."""

    n: int
    """Rows with a known outcome."""
    mean_probability: float
    """Their mean probability."""
    observed_rate: float
    """Their share of positives."""


class Health(Answer):
    """The process is answering."""

    live: bool
    """Always true."""


class ListedModel(Answer):
    """A model in a list."""

    model: str
    """Its name."""
    aliases: dict[str, int]
    """Each alias and its version."""
    latest: int
    """Its newest version."""
    version_count: int
    """How many versions it has."""


class ListedVersion(Answer):
    """A version in a list."""

    model: str
    """The model's name."""
    version: int
    """Its number, which is never used again."""
    aliases: list[str]
    """The aliases that point at it now."""
    parent: int | None
    """The version that it was made from, by a new threshold or a recalibration."""
    created_at: datetime.datetime
    """When it was stored."""
    method: (
        Literal[
            "mle",
            "firth",
            "flic",
            "ridge",
            "lasso",
            "elastic_net",
            "gee",
            "gam",
            "scorecard",
            "ordinal",
            "multinomial",
            "mixed",
            "equation",
        ]
        | str
    )
    """How the coefficients were obtained."""
    threshold: float | None
    """Its threshold; null with several outcomes."""
    target: str
    """The outcome column."""
    description: str | None
    """The text given with it."""
    tags: dict[str, str]
    """The mapping given with it."""
    auc: float | None
    """The validated AUC, if it was validated. With several outcomes, the mean of each one's against the rest."""
    warnings: int
    """How many of its findings are warnings."""


class LogSettings(Answer):
    """The terms of a model's log. One that is left out keeps its value, or for a new log takes the default."""

    retain_days: int = 400
    """A prediction is erased, with its outcome, once it is this old."""
    horizon_days: int = 0
    """How long an outcome takes to show. A younger prediction is pending, whether or not it has one."""
    silence: Literal["unknown", "negative"] | str = "unknown"
    """What an older prediction with no outcome counts as."""


class OutcomeContribution(Answer):
    """One term's part of an equation's log-odds."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    log_odds: float
    """Measured from the term's training mean."""
    outcome: str | None = None
    """For `multinomial`: the equation. In an ordinal model, a term has the same part in all of them."""


class RowWarning(Answer):
    """A reason to doubt one prediction."""

    code: Literal["extrapolation", "unknown_level"] | str
    """A number outside the training range; or an unseen level, scored as `(other)` or as an average cluster."""
    column: str
    """The column."""


class Reason(Answer):
    """An input column that raises the probability of the positive outcome above the training average."""

    column: str
    """The column."""
    log_odds: float
    """The sum of its terms, each from its training mean. An interaction is split equally between its columns."""
    points_lost: float | None = None
    """The same in points, if the version has them."""


class Move(Answer):
    """A change of an alias."""

    alias: str
    """The alias."""
    action: Literal["move", "rollback", "delete"] | str
    """What was done."""
    previous: int | None
    """Where it pointed before."""
    version: int | None
    """Where it pointed after."""
    undone: bool
    """Whether a rollback has undone this."""
    at: datetime.datetime
    """When."""
    reason: str | None
    """The text given with it."""


class ModelKind(Answer):
    """A model that cannot be recalibrated, and what to train its successor with."""

    method: (
        Literal[
            "mle",
            "firth",
            "flic",
            "ridge",
            "lasso",
            "elastic_net",
            "gee",
            "gam",
            "scorecard",
            "ordinal",
            "multinomial",
            "mixed",
            "equation",
        ]
        | str
    )
    """`ordinal`, `multinomial` or `mixed`."""
    outcomes: list[str] | None = None
    """If there are several, in order."""
    baseline: str | None = None
    """For `multinomial`."""
    cluster: str | None = None
    """For `mixed`: the column."""


class OutcomeCounts(Answer):
    """The predictions, by what is known of their outcomes."""

    known: int = 0
    """Those with an outcome, which `evaluation` is of."""
    pending: int = 0
    """Those younger than the log's `horizon_days`."""
    unknown: int = 0
    """The others."""


class RankingCheck(Answer):
    """The AUC against that of validation."""

    worse: bool
    """Whether it has fallen by enough to matter, and by more than weekly looks would find by chance."""
    since: datetime.date | None = None
    """If so, the first day of the rows that show it most clearly, which `n` and `auc` are then of."""
    n: int
    """Rows with a known outcome."""
    auc: float
    """Their AUC."""


class PairShape(Answer):
    """What two columns add together, beyond their own effects."""

    columns: list[str]
    """The two input columns."""
    importance: float | None
    """The mean size of the effect over the fitted rows; null for an imported model."""
    values: list[list[float | str]]
    """For each column: its knots, or its groups of levels. A missing number counts as its median."""
    log_odds: list[list[float]]
    """A list for each value of the first column, with a number for each value of the second."""


class PostedCounts(Answer):
    """What became of a table of outcomes."""

    matched: int
    """The rows whose outcome now belongs to a logged prediction."""
    unmatched: int
    """Those whose id had no prediction by their time. They are not kept."""
    blank: int
    """Those with no outcome, which change nothing."""
    unmatched_rows: list[int]
    """The first 100 of the unmatched rows, counted from 0."""


class ReferenceBins(Answer):
    """The bins of the score or of one feature."""

    cuts: list[float] = []
    """Between the bands of a number: its deciles, less those that coincide. A band holds its lower end."""
    shares: list[float]
    """Of the training rows, in the order of `Binning.names`."""
    mean: float = 0.0
    """The mean probability, or the feature's mean contribution to the log-odds."""
    clustering_effect: float = 1.0
    """With `cluster`: how many times more its shares vary than those of independent rows would."""


class Readiness(Answer):
    """The replica can score."""

    ready: bool
    """Always true; a replica that cannot score answers 503."""
    database: bool
    """Whether the database answers. If not, only the loaded models score."""


class Recalibration(Answer):
    """The log-odds are the intercept plus the slope times another version's; on a scorecard, to within rounding."""

    intercept: float
    """In log-odds."""
    slope: float
    """Under 1 where the other version was overconfident."""
    method: Literal["intercept", "slope"] | str
    """What was fitted: the intercept alone, or the slope too."""
    slope_p_value: float | None
    """The score test of a slope of 1, by which `auto` chooses; null if the rows all have one score."""
    of_version: int
    """That other version. It is the `parent`, unless this one has since been given another threshold."""


class ScorecardBin(Answer):
    """One line of a scorecard. An imported card has its points only."""

    bin: str
    """Such as `<25`, `[25, 45)`, `basic, pro` or `(missing)`."""
    n: int | None
    """The fitted rows in it."""
    event_rate: float | None
    """Their share of positives."""
    weight_of_evidence: float | None
    """ln(its share of the negatives / its share of the positives)."""
    points: int
    """What a row in it gets."""


class Swapped(Answer):
    """Rows whose label changes. With `counts`, the rows that they stand for; weights do not enter."""

    n: int
    """How many."""
    positives: int
    """Those with the positive outcome."""


class Baseline(Answer):
    """What the version was like in training. An imported version has none of these."""

    mean_probability: float | None = None
    """Of the training rows."""
    selection_rate: float | None = None
    """The share of them that its threshold flags."""
    auc: Estimate = Field(default={}, validate_default=True)
    """The validated AUC."""


class CalibrationBin(Answer):
    """Rows with similar scores."""

    n: int
    """How many."""
    predicted: float
    """Their mean score."""
    observed: Estimate
    """Their share of positives."""


class CoefficientRow(Answer):
    """One row of the coefficient table, in original units. Penalised fits report no errors."""

    term: str
    """Such as `Intercept`, `age`, `plan[pro]`, `log(income)`, `ns(age, 4)[1]` or `age:plan[pro]`."""
    outcome: str | None = None
    """For `multinomial`: the outcome whose log-odds against the baseline it changes."""
    estimate: float
    """The change in log-odds."""
    std_error: float | None
    """Its standard error."""
    z: float | None
    """The estimate over its standard error."""
    p_value: float | None
    """Two-sided, for the hypothesis that it is zero."""
    low: float | None
    """The lower bound of its interval."""
    high: float | None
    """The upper bound."""
    interval_method: str | None
    """`wald`, or `profile` where the interval and p-value come from the profile penalised likelihood."""
    odds_ratio: Estimate
    """The exponential of the estimate."""
    interpretation: str
    """What it means, in one sentence."""


class Differences(Answer):
    """The second less the first, with paired intervals."""

    auc: Estimate
    """Over 0 if the second ranks better."""
    log_loss: Estimate
    """Under 0 if the second's probabilities are better; null unless both give probabilities."""
    brier: Estimate
    """Likewise."""


class Gap(Answer):
    """One rate of a level, against the reference level's."""

    difference: Estimate
    """Level minus reference, with Newcombe's interval."""
    ratio: Estimate
    """Level over reference, with the log interval."""


class LevelAtThreshold(Answer):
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


class MarginalEffect(Answer):
    """The change in probability: per unit of a number, or from the baseline for a level or a 0/1 column."""

    term: str
    """The input column, or one of its levels."""
    average: Estimate
    """Averaged over the fitted rows."""
    at_mean: Estimate
    """With the other inputs at their means, and levels at their shares."""


class Metrics(Answer):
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
    mean_probability: Estimate = Field(default={}, validate_default=True)
    """The mean of the probabilities, to set beside `prevalence`."""
    observed_expected: Estimate = Field(default={}, validate_default=True)
    """Positives over the sum of the probabilities; ideally 1. Its interval is that of `prevalence`, on this scale."""


class OutcomesMetrics(Answer):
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


class Period(Answer):
    """One day, week or month that has rows."""

    start: datetime.date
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
    observed_rate: Estimate = Field(default={}, validate_default=True)
    """Their share of positives."""
    auc: Estimate = Field(default={}, validate_default=True)
    """Their AUC."""


class ProfileBin(Answer):
    """Fitted rows with similar values of a feature: at least ten of them."""

    label: str | None
    """The level, for a categorical feature."""
    value: float | None
    """The mean, for a numeric one."""
    n: int
    """How many rows."""
    observed: Estimate
    """Their share of positives."""
    fitted: float
    """Their mean fitted probability."""


class QuestionValidation(Answer):
    """How a yes/no question was answered on the validation rows, or on a sample of them."""

    n: int
    """The rows."""
    positives: int
    """Those whose answer is yes."""
    auc: Estimate
    """Their AUC."""
    error_rates: dict[str, dict[str, dict[str, list[float]]]]
    """At the version's threshold. Empty if the groups have too many levels."""


class ShapePoint(Answer):
    """A column's effect at one value."""

    value: float | str
    """A knot, between which the effect is straight and beyond which it is flat; a level; or `(missing)`."""
    log_odds: Estimate
    """Measured from the column's mean effect in training. The interval is Bayesian, and holds for this point
    alone."""


class ProportionalOdds(Answer):
    """Brant's test that the coefficients are the same at every cutpoint, as an ordinal model assumes."""

    statistic: float
    """Wald's, for all the terms together."""
    df: int
    """Its degrees of freedom."""
    p_value: float
    """From the chi-squared distribution."""
    terms: list[BrantTerm]
    """Each term's own test."""


class DescribedColumn(Answer):
    """One column, as a training that names no features would read it."""

    column: str
    """Its name."""
    type: Literal["numeric", "categorical"] | str | None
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


class Problem(Answer):
    """What went wrong."""

    type: str
    """Always `about:blank`; go by `code`."""
    title: str
    """The status, in words."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for the kind of error."""
    detail: str
    """The cause, and what settles it."""
    request_id: str | None
    """Finds this request in the logs."""
    errors: list[CellError] | None = None
    """The first 100 faulty cells."""


class Change(Answer):
    """The stretch of time that an alarm is about, with the figures of its rows alone."""

    psi: float | None = None
    """The population stability index; null without rows, or for a version without bins."""
    p_value: float | None = None
    """Of Pearson's two-sample test, for this one look at this one column."""
    log_odds_shift: float | None = None
    """How far the feature's mean contribution to the log-odds has moved. For the score, the sum over all features."""
    bins: list[DriftBin] = []
    """The shares that were compared."""
    since: datetime.date | None
    """Its first day; null for a table without times."""
    until: datetime.date | None
    """Its last day, if later rows look like training's again; null while it lasts."""
    n: int
    """Its rows."""
    broken_feed: bool = False
    """Whether blanks or unknown values have risen, which points to the feed and not to the people."""
    drifted_before: bool = False
    """Whether the window's earlier rows, taken together, had drifted too."""


class ClassAverages(Answer):
    """The two labels' figures, averaged."""

    macro: ClassAverage
    """With equal weights."""
    weighted: ClassAverage
    """Weighted by support."""


class Comparison(Answer):
    """Versions fitted to the same rows."""

    models: list[Compared]
    """In the order asked for."""
    likelihood_ratio: LikelihoodRatio | None
    """For two nested maximum-likelihood fits."""
    findings: list[Finding]
    """Why a figure is absent, if one is."""


class Term(Answer):
    """A product of factors, and its coefficients."""

    factors: list[Factor]
    """One for a main effect, several for an interaction."""
    coefficients: list[Coefficient] = []
    """In the order of the term's columns."""


class WrongSlope(Answer):
    """Probabilities that are too extreme or too close together, even if their mean is right."""

    since: datetime.date | None
    """The likeliest first day; the figures below are of the rows from there on. Null without times."""
    slope: float | None
    """The calibration slope, which is under 1 if they are too extreme. Null if they part the outcomes perfectly."""
    lower: Half
    """The rows up to the mean probability."""
    higher: Half
    """The others."""


class ModelList(Answer):
    """Models, by name."""

    models: list[ListedModel]
    """One page of them."""
    next: str | None
    """The `after` that gives the next page; null on the last."""


class LoggedOutcomesPrediction(Answer):
    """The probability of each of several outcomes."""

    id: str | None = None
    """The row's cell of `id_column`. If the model keeps a log, a row that has none gets one made up."""
    warnings: list[RowWarning] | None = None
    """Present if there are any."""
    errors: list[CellError] | None = None
    """Why the row was skipped."""
    probabilities: dict[str, float] | None
    """By outcome; null for a skipped row."""
    label: int | None
    """The position of the likeliest among `outcomes`."""
    label_name: str | None
    """The likeliest outcome."""
    log_odds: dict[str, float] | None = None
    """With `explain`, by equation: of each outcome against the baseline, or of being above each cutpoint."""
    baseline: dict[str, float] | None = None
    """With `explain`: each equation's mean log-odds in training."""
    contributions: list[OutcomeContribution] | None = None
    """With `explain`: largest first. An equation's own sum with its `baseline` to its `log_odds`."""
    at: datetime.datetime
    """When it was made."""
    version: int
    """The version that made it."""
    inputs: dict[str, float | str | None]
    """Each feature as it was read, before a blank was imputed or a level pooled."""
    groups: dict[str, str]
    """The group columns that came with it or with its outcome, other than features; and a mixed model's cluster."""
    outcome: int | None
    """If it is known: 1 or 0, or with several outcomes its position among them, whatever the row was asked."""
    outcome_name: str | None = None
    """With several outcomes: which it was; null unless it is known."""
    outcome_state: Literal["known", "pending", "unknown"] | str
    """It is pending while it is younger than the log's `horizon_days`."""
    not_explained: str | None = None
    """With several outcomes: why this row lacks what `explain` or `reasons` asked for."""


class OutcomesPrediction(Answer):
    """One row's probability of each of several outcomes."""

    id: str | None = None
    """The row's cell of `id_column`. If the model keeps a log, a row that has none gets one made up."""
    warnings: list[RowWarning] | None = None
    """Present if there are any."""
    errors: list[CellError] | None = None
    """Why the row was skipped."""
    probabilities: dict[str, float] | None
    """By outcome; null for a skipped row."""
    label: int | None
    """The position of the likeliest among `outcomes`."""
    label_name: str | None
    """The likeliest outcome."""
    log_odds: dict[str, float] | None = None
    """With `explain`, by equation: of each outcome against the baseline, or of being above each cutpoint."""
    baseline: dict[str, float] | None = None
    """With `explain`: each equation's mean log-odds in training."""
    contributions: list[OutcomeContribution] | None = None
    """With `explain`: largest first. An equation's own sum with its `baseline` to its `log_odds`."""


class LoggedPrediction(Answer):
    """A yes/no decision."""

    id: str | None = None
    """The row's cell of `id_column`. If the model keeps a log, a row that has none gets one made up."""
    warnings: list[RowWarning] | None = None
    """Present if there are any."""
    errors: list[CellError] | None = None
    """Why the row was skipped."""
    probability: float | None
    """Of the positive outcome; null for a skipped row."""
    label: int | None
    """1 if the probability is at least the threshold, or else 0."""
    label_name: str | None
    """The outcome that the label stands for."""
    points: int | float | None = None
    """If the version has a scale of points; more mean less risk. On a scorecard, the base plus the row's bins."""
    reasons: list[Reason] | None = None
    """With `reasons`: largest first, and empty if no column raises the risk."""
    log_odds: float | None = None
    """With `explain`."""
    odds: float | None = None
    """With `explain`; null if they are too large for a float."""
    interval: Estimate | None = None
    """With `explain`: of the probability, from the Wald interval of the log-odds; null without a covariance."""
    baseline: float | None = None
    """With `explain`: the mean log-odds in training."""
    contributions: list[Contribution] | None = None
    """With `explain`: largest first. With `baseline` they sum to `log_odds`."""
    at: datetime.datetime
    """When it was made."""
    version: int
    """The version that made it."""
    inputs: dict[str, float | str | None]
    """Each feature as it was read, before a blank was imputed or a level pooled."""
    groups: dict[str, str]
    """The group columns that came with it or with its outcome, other than features; and a mixed model's cluster."""
    outcome: int | None
    """If it is known: 1 or 0, or with several outcomes its position among them, whatever the row was asked."""
    outcome_name: str | None = None
    """With several outcomes: which it was; null unless it is known."""
    outcome_state: Literal["known", "pending", "unknown"] | str
    """It is pending while it is younger than the log's `horizon_days`."""
    not_explained: str | None = None
    """With several outcomes: why this row lacks what `explain` or `reasons` asked for."""
    positive: str | None = None
    """The question, if one was put to a model of several outcomes."""
    threshold: float
    """The threshold applied."""


class Prediction(Answer):
    """The score of one row."""

    id: str | None = None
    """The row's cell of `id_column`. If the model keeps a log, a row that has none gets one made up."""
    warnings: list[RowWarning] | None = None
    """Present if there are any."""
    errors: list[CellError] | None = None
    """Why the row was skipped."""
    probability: float | None
    """Of the positive outcome; null for a skipped row."""
    label: int | None
    """1 if the probability is at least the threshold, or else 0."""
    label_name: str | None
    """The outcome that the label stands for."""
    points: int | float | None = None
    """If the version has a scale of points; more mean less risk. On a scorecard, the base plus the row's bins."""
    reasons: list[Reason] | None = None
    """With `reasons`: largest first, and empty if no column raises the risk."""
    log_odds: float | None = None
    """With `explain`."""
    odds: float | None = None
    """With `explain`; null if they are too large for a float."""
    interval: Estimate | None = None
    """With `explain`: of the probability, from the Wald interval of the log-odds; null without a covariance."""
    baseline: float | None = None
    """With `explain`: the mean log-odds in training."""
    contributions: list[Contribution] | None = None
    """With `explain`: largest first. With `baseline` they sum to `log_odds`."""


class ModelDetail(Answer):
    """A model and its versions."""

    model: str
    """Its name."""
    aliases: dict[str, int]
    """Each alias and its version."""
    latest: int
    """Its newest version."""
    version_count: int
    """How many versions it has."""
    versions: list[ListedVersion]
    """Newest first."""
    history: list[Move]
    """The last 1,000 changes of its aliases, newest first."""
    next: int | None
    """The `after` that gives the next page of versions; null on the last."""


class ScorecardFeature(Answer):
    """One column of a scorecard."""

    column: str
    """The input column."""
    information_value: float | None
    """The sum over its bins of (share of the negatives - share of the positives) times the weight of evidence."""
    bins: list[ScorecardBin]
    """A row is in exactly one."""


class Swaps(Answer):
    """What would change if the second took over from the first, each at its own threshold."""

    newly_flagged: Swapped
    """Flagged by the second only."""
    no_longer_flagged: Swapped
    """Flagged by the first only."""


class AtThreshold(Answer):
    """The counts and rates that a threshold would give."""

    threshold: float
    """The threshold."""
    confusion: Confusion
    """Its counts."""
    rates: dict[str, float | None]
    """Every rate, by its name under `metrics`."""
    held: int = 0
    """The few rows that keep their label from the threshold in force, where subtracting the levels from these
    counts would otherwise reveal the scores of under 5 rows. The other curves leave them out."""
    groups: list[LevelAtThreshold]
    """Every level of every group that has 5 rows or more, besides any that are held."""


class Apparent(Answer):
    """Performance on the fitted rows, which flatters the model."""

    confusion: Confusion
    """The confusion matrix."""
    metrics: Metrics
    """The metrics."""


class FeatureProfile(Answer):
    """The fitted probability against the observed rate, along one feature."""

    column: str
    """The feature."""
    bins: list[ProfileBin]
    """In rising order of value; or the 60 largest levels of ten rows or more, in their own order."""


class QuestionReference(Answer):
    """One of the yes/no questions by which a model of several outcomes is watched."""

    positive: list[int]
    """The positions of the outcomes that count as yes."""
    score: ReferenceBins
    """Of the sum of their probabilities."""
    selection_rate: float
    """The share of rows that the version's threshold flags."""
    clustering_effect: float = 1.0
    """As in `Reference`."""
    validation: QuestionValidation
    """What its ranking and its errors are held against."""


class Shape(Answer):
    """One column's own effect on the log-odds, its pairs aside."""

    column: str
    """The input column."""
    importance: float | None
    """The mean size of the effect over the fitted rows; null for an imported model."""
    curve: list[ShapePoint]
    """In rising order of value, or in the order of the levels."""


class Description(Answer):
    """How a table is read."""

    rows: int
    """The rows under its header."""
    columns: list[DescribedColumn]
    """In the table's order."""
    findings: list[Finding]
    """Those on the table and its columns that a training would report."""


class FeatureStability(Answer):
    """The stability of one input."""

    psi: float | None = None
    """The population stability index; null without rows, or for a version without bins."""
    p_value: float | None = None
    """Of Pearson's two-sample test, for this one look at this one column."""
    log_odds_shift: float | None = None
    """How far the feature's mean contribution to the log-odds has moved. For the score, the sum over all features."""
    bins: list[DriftBin] = []
    """The shares that were compared."""
    drifted: bool = False
    """Whether the whole window or its latest days have a `psi` of 0.1 that weekly looks would not find by chance."""
    change: Change | None = None
    """If it drifted: when, and how far."""
    column: str
    """The input."""


class Stability(Answer):
    """The figures of the whole window, and the verdict on it and on its latest stretches."""

    psi: float | None = None
    """The population stability index; null without rows, or for a version without bins."""
    p_value: float | None = None
    """Of Pearson's two-sample test, for this one look at this one column."""
    log_odds_shift: float | None = None
    """How far the feature's mean contribution to the log-odds has moved. For the score, the sum over all features."""
    bins: list[DriftBin] = []
    """The shares that were compared."""
    drifted: bool = False
    """Whether the whole window or its latest days have a `psi` of 0.1 that weekly looks would not find by chance."""
    change: Change | None = None
    """If it drifted: when, and how far."""


class Level(Answer):
    """One level of a group."""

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
    level: str
    """Its name."""
    gaps: dict[str, Gap]
    """For the two selection rates, the four error rates and precision. Empty for the reference itself."""


class OutcomesPredictions(Answer):
    """From a model of several outcomes, without `positive`."""

    model: str
    """The model's name."""
    version: int
    """The version that scored them."""
    logged: bool | None = None
    """If the model keeps a log: whether the scored rows are durable in it."""
    expired: int | None = None
    """With `time_column`: the rows that were not logged because they are older than the log keeps, if any are."""
    outcomes: list[str]
    """In the order of their labels."""
    predictions: list[OutcomesPrediction]
    """One for each row, in order."""


class LoggedPredictions(Answer):
    """Logged predictions, newest first."""

    predictions: list[LoggedPrediction | LoggedOutcomesPrediction]
    """One page of them."""
    next: str | None
    """The `after` that gives the next page; null on the last."""


class Predictions(Answer):
    """Scores, in the order of the rows."""

    model: str
    """The model's name."""
    version: int
    """The version that scored them."""
    logged: bool | None = None
    """If the model keeps a log: whether the scored rows are durable in it."""
    expired: int | None = None
    """With `time_column`: the rows that were not logged because they are older than the log keeps, if any are."""
    threshold: float
    """The threshold applied."""
    positive: str
    """The outcome whose probability is given."""
    predictions: list[Prediction]
    """One for each row."""


class Scorecard(Answer):
    """A row's points are exactly the base plus those of its bins, and its probability follows from them."""

    base: int
    """The points that every row starts with."""
    features: list[ScorecardFeature]
    """The columns that score."""


class OutcomesReference(Answer):
    """What a model of several outcomes has in place of one score."""

    mean_probabilities: list[float]
    """Of each outcome."""
    mean_contributions: list[float]
    """Of each feature, for each set of slopes in turn."""
    questions: list[QuestionReference]
    """In the order in which live traffic is counted."""


class Drift(Answer):
    """How the rows differ from those of training. This needs no outcomes."""

    score: Stability
    """Of the probabilities."""
    features: list[FeatureStability]
    """Of each input, by the size of `log_odds_shift`."""


class Group(Answer):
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


class Reference(Answer):
    """The training rows, as shares of bins."""

    rows: float
    """How many unweighted rows they are worth."""
    clustering_effect: float = 1.0
    """With `cluster`: how many of them say as much about the outcome as one independent row."""
    score: ReferenceBins | None = None
    """Of the stored model's own probabilities, if it gives one for each row."""
    outcomes: OutcomesReference | None = None
    """With several outcomes."""
    features: list[ReferenceBins]
    """In the order of the artifact's features."""


class Evaluation(Answer):
    """How a set of scores did, overall and by group."""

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
    source: Literal["posted", "cross_validation", "holdout", "training"] | str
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
    direction: Literal["higher", "lower"] | str = "higher"
    """The end of the scores that means positive."""
    created_at: datetime.datetime | None = None
    """For posted rows: when they were evaluated."""
    sha256: str | None = None
    """For posted rows: the fingerprint of the table, taken as that of a training table is."""
    confidence: float
    """The level of the intervals."""
    groups: list[Group]
    """Performance by group."""
    findings: list[Finding]
    """What to know about these figures."""
    folds: list[Fold] | None = None
    """Each fold, under cross-validation."""
    at_prevalence: AtPrevalence | None = None
    """Given with the option `prevalence`."""
    roc: list[RocPoint] | None = None
    """With `curves`: the ROC curve."""
    precision_recall: list[PrecisionRecallPoint] | None = None
    """With `curves`: the precision-recall curve."""
    calibration: list[CalibrationBin] | None = None
    """With `curves`: observed against predicted, by tenths of the rows. Empty unless scores are probabilities."""
    score_density: list[DensityBin] | None = None
    """With `curves`: the scores of each outcome."""
    net_benefit: list[NetBenefitPoint] | None = None
    """With `curves`: the decision curve. Empty unless scores are probabilities."""
    thresholds: list[AtThreshold] | None = None
    """With `curves`: about 200 thresholds in rising order, the one in force among them."""


class OutcomePerformance(Answer):
    """One outcome against the rest. A row is flagged when that outcome is its likeliest."""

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
    positive: str
    """The outcome."""
    groups: list[Group]
    """Performance by group."""
    calibration: list[CalibrationBin]
    """Observed against predicted, by tenths of the rows."""


class ExportedArtifact(Answer):
    """An artifact outside the registry."""

    format: int
    """The version of this format."""
    method: (
        Literal[
            "mle",
            "firth",
            "flic",
            "ridge",
            "lasso",
            "elastic_net",
            "gee",
            "gam",
            "scorecard",
            "ordinal",
            "multinomial",
            "mixed",
            "equation",
        ]
        | str
    )
    """How the coefficients were obtained."""
    target: Target
    """The outcome."""
    baseline: str | None = None
    """For `multinomial`: each other outcome has an equation against this one. `ordinal` has one for being above
    each outcome but the highest."""
    threshold: float
    """The label is 1 when the probability is at least this. With several outcomes, only under `positive`."""
    confidence: float = 0.95
    """The level of the intervals."""
    missing_values: list[str] = []
    """Further codes for a missing value, in any column."""
    missing_values_by_column: dict[str, list[str]] = {}
    """Those that hold in one column only."""
    grouping: Grouping = Field(
        default={"groups": [], "cuts": {}, "reference": {}, "categorical": []}, validate_default=True
    )
    """The groups of its evaluation."""
    points: PointScale | None = None
    """The scale of the points that each prediction gets."""
    features: list[Feature]
    """The inputs."""
    intercept: Coefficient
    """The log-odds when every column is zero."""
    terms: list[Term]
    """The terms, in the order of the coefficient table."""
    random_intercept: RandomIntercept | None = None
    """For `mixed`."""
    covariance: list[list[float]] | None = None
    """Lower triangle, for the log-odds at the columns' means and then each coefficient. Centring keeps it
    accurate.  With several outcomes, each of those has a row for each of its estimates."""
    reference: Reference | None = None
    """The training rows' bins, for monitoring. They describe the data and not the model, so an export has none."""
    checksum: str
    """SHA-256 of the other fields, as JSON with sorted keys and every number a float. It shows damage, not origin."""


class Monitoring(Answer):
    """How a version has done since training."""

    model: str
    """The model's name."""
    version: int
    """The version."""
    kind: ModelKind | None = None
    """For a model of several outcomes, or with a random intercept."""
    target: str
    """The outcome column."""
    positive: str
    """The outcome that has the label 1."""
    outcome: Target
    """Which cells of that column count as positive and as negative."""
    threshold: float
    """A row is flagged when its probability is at least this."""
    since: datetime.date | None = None
    """The first day that has rows; null without rows or times."""
    until: datetime.date | None = None
    """The last such day."""
    period: Literal["day", "week", "month"] | str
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
    calibration_by_outcome: dict[str, CalibrationCheck] | None = None
    """With several outcomes and no `positive`: each against the rest, unless `calibration` is itself an alarm."""
    wrong_slope: WrongSlope | None = None
    """Null unless the calibration slope is off by more than is tolerated, which also raises `miscalibrated`."""
    ranking: RankingCheck | None = None
    """Null without both outcomes or a validated AUC, or if outcomes are known selectively."""
    periods: list[Period]
    """Oldest first. Empty for a table without times."""
    findings: list[Finding]
    """What changed and what to do about it, weightiest first."""


class PairedComparison(Answer):
    """Two versions, or a column of scores and a version, on the same posted rows."""

    evaluations: list[Evaluation]
    """The first's and the second's, each as from `/evaluate`."""
    differences: Differences
    """How they differ."""
    swaps: Swaps
    """The rows on which they decide differently."""
    findings: list[Finding]
    """Which is better, or that the rows cannot tell; and what there is to know about the table."""


class OutcomesEvaluation(Answer):
    """How a model of several outcomes did."""

    n: int
    """Rows."""
    source: Literal["posted", "cross_validation", "holdout", "training"] | str
    """Which rows were scored."""
    model: str | None = None
    """The version evaluated on posted rows, as `plans@1`."""
    target: str
    """The outcome column."""
    outcomes: list[str]
    """In the order of their labels."""
    created_at: datetime.datetime | None = None
    """For posted rows: when they were evaluated."""
    sha256: str | None = None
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


class Version(Answer):
    """A version of a model."""

    model: str
    """The model's name."""
    version: int
    """Its number, which is never used again."""
    aliases: list[str]
    """The aliases that point at it now."""
    parent: int | None
    """The version that it was made from, by a new threshold or a recalibration."""
    created_at: datetime.datetime
    """When it was stored."""
    method: (
        Literal[
            "mle",
            "firth",
            "flic",
            "ridge",
            "lasso",
            "elastic_net",
            "gee",
            "gam",
            "scorecard",
            "ordinal",
            "multinomial",
            "mixed",
            "equation",
        ]
        | str
    )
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
    baseline: str | None = None
    """For `multinomial`: the outcome that each other is set against."""
    features: list[Feature]
    """The inputs."""
    data: DataSummary | None = None
    """The training table; for a recalibrated version, the table that it was recalibrated on."""
    recalibration: Recalibration | None = None
    """How it was recalibrated, if it was."""
    coefficients: list[CoefficientRow]
    """The coefficient table."""
    cutpoints: list[Cutpoint] | None = None
    """For `ordinal`, in place of an intercept: logit P(outcome ≤ k) is the k-th less the sum of the terms."""
    proportional_odds: ProportionalOdds | None = None
    """For `ordinal`: the test of its assumption, where one can be made."""
    random_intercept: ClusterSpread | None = None
    """For `mixed`: how much the clusters differ."""
    fit: FitStatistics | None = None
    """The fit statistics."""
    marginal_effects: list[MarginalEffect] = []
    """Each input's effect on the probability."""
    shapes: list[Shape] | None = None
    """For `gam`: each column's effect, the most important first."""
    pairs: list[PairShape] | None = None
    """For `gam`: the pairs of columns that act together, whose cells the coefficient table leaves out."""
    scorecard: Scorecard | None = None
    """For `scorecard`: the card."""
    monotone: dict[str, Literal["up", "down"] | str] | None = None
    """The features with which the risk was made never to fall (`up`) or never to rise (`down`)."""
    points: PointScale | None = None
    """The scale of the points that each prediction gets."""
    prevalence: float | None = None
    """The true base rate, as given. The intercept was moved to it, and every rate is weighted to it."""
    collinearity: list[Collinearity] = []
    """Each term's variance inflation."""
    profiles: list[FeatureProfile] = []
    """Observed and fitted rates along the strongest features, from at most 100,000 of the fitted rows."""
    evaluation: Evaluation | OutcomesEvaluation | None = None
    """The validated performance."""
    apparent: Apparent | None = None
    """The performance on the fitted rows, for a yes/no model."""
    findings: list[Finding] = []
    """Everything to know about it, its evaluation's findings included."""


class Job(Answer):
    """Work that was accepted with `Prefer: respond-async`."""

    id: str
    """Its id."""
    state: Literal["queued", "running", "succeeded", "failed"] | str
    """Where it stands."""
    stage: str | None
    """While it runs: reading, fitting, validating, diagnosing, evaluating or storing."""
    created_at: datetime.datetime
    """When it was accepted."""
    result: Version | None = None
    """The version, once it has succeeded."""
    error: Problem | None = None
    """The problem, if it has failed; `interrupted` if its server died."""
