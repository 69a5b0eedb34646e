# Generated from the OpenAPI document by `make client`. Do not edit.
"""The keywords of the client's methods. One that is None is not sent."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class DescribeOptions(TypedDict, total=False):
    """Of `POST /describe`."""

    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    categorical: str | Sequence[str] | None
    """Numeric columns to treat as levels."""


class TrainOptions(TypedDict, total=False):
    """Of `POST /train`."""

    time_column: str | None
    """The column that gives each row's date or time. Without a zone, that is in UTC."""
    time_format: str | None
    """A strftime pattern for `time_column`, such as `%d/%m/%Y`. Not needed for ISO 8601, `Mar-2018` or typed
    dates."""
    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    target: str | None
    """The outcome column. Rows with no outcome are left out."""
    positive: str | float | Sequence[str | float] | None
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.  Of a
    model of several outcomes, it asks the yes/no question of whether the outcome is one of these."""
    negative: str | float | Sequence[str | float] | None
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: float | None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: Mapping[str, float | Sequence[float]] | None
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: Mapping[str, str | float] | None
    """The baseline level of a feature (by default the first) or of a group (by default the largest).  In training
    `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target."""
    counts: str | None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: str | None
    """A column of sampling weights, whose scale does not matter."""
    cluster: str | None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: float | str | None
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1.  By default 0.5,
    except that a training follows its model's `production`, and an evaluation its `model`."""
    confidence: float | None
    """The level of every interval."""
    features: str | Sequence[str] | None
    """The columns that enter as main effects. By default, every usable column without another role."""
    exclude: str | Sequence[str] | None
    """Columns that are no features, where these are left to be inferred or a formula has `.`."""
    formula: str | None
    """Instead of `target` and `features`: `y ~ a + C(b) + log(c) + ns(d, 4) + poly(e, 2) + a:e + f*g`.  `.` stands
    for every usable column without another role, and `- x` removes a term."""
    categorical: str | Sequence[str] | None
    """Numeric columns to treat as levels."""
    missing: Literal["impute", "drop", "error"] | None
    """`impute` gives a missing number the median and missing text the level `(missing)`."""
    min_level_count: int | None
    """Levels with fewer rows pool into `(other)`, which then also takes levels never seen."""
    method: (
        Literal[
            "auto",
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
        ]
        | None
    )
    """`auto` is maximum likelihood, or `flic` (Firth's slopes, intercept refitted) if the data are separated.
    `ordinal` and `multinomial` model several outcomes, and `mixed` gives each `cluster` a random intercept."""
    order: str | float | Sequence[str | float] | None
    """For `ordinal`: the outcomes from low to high, needed unless they are numbers. `multinomial` takes it too."""
    C: float | None
    """The inverse strength of the penalty, as in scikit-learn. By default chosen by inner cross-validation."""
    l1_ratio: float | None
    """The lasso's share of the elastic net's penalty."""
    standardize: bool | None
    """Whether the penalty applies to columns divided by their standard deviation."""
    interactions: int | None
    """For `gam`: the most pairs of features. Only those that the data support are taken."""
    monotone: Mapping[str, Literal["up", "down"]] | None
    """Numbers with which the risk never falls (`up`) or never rises (`down`), all else fixed: `income:down`."""
    points: str | None
    """Adds points to each prediction. `600:50:20` is 600 at odds of 50 to 1 against, and 20 more for each
    doubling."""
    prevalence: float | None
    """The true base rate, if the rows were sampled on their outcome. The intercept and the evaluation move to it."""
    validation: Literal["cross_validation", "holdout", "none"] | None
    """`cross_validation` fits on all rows; `holdout` on the rest only; `none` evaluates the training rows."""
    folds: int | None
    """The number of stratified folds."""
    seed: int | None
    """Seeds the folds, the holdout and the search for `C`."""
    fold_column: str | None
    """A column that gives each row's fold."""
    test_size: float | None
    """The share of rows held out."""
    test_column: str | None
    """A column that is true for the rows held out. It implies `validation=holdout`."""
    test_from: str | datetime.date | None
    """Holds out the rows whose `time_column` is this ISO 8601 date or time, or later. It implies a holdout too."""
    promote: bool | None
    """Whether `production` moves to this version. By default only if the model has no `production` yet."""
    force: bool | None
    """With `promote`: lets `production` move to a version of another target or positive outcome."""
    reason: str | None
    """With `promote`: why, for the history of the model's aliases."""
    description: str | None
    """Free text, kept with the version."""
    tags: Mapping[str, str] | None
    """A mapping, kept with the version."""


class PredictOptions(TypedDict, total=False):
    """Of `POST /predict`."""

    time_column: str | None
    """The column that gives each row's date or time. Without a zone, that is in UTC."""
    time_format: str | None
    """A strftime pattern for `time_column`, such as `%d/%m/%Y`. Not needed for ISO 8601, `Mar-2018` or typed
    dates."""
    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    positive: str | float | Sequence[str | float] | None
    """Asks a model of several outcomes a yes/no question: whether the outcome is one of these."""
    threshold: float | None
    """Replaces the version's threshold, for this call. That of a question asked with `positive` is 0.5."""
    explain: bool | None
    """Adds the log-odds, the odds, an interval and each term's contribution."""
    reasons: int | None
    """Adds up to this many input columns that raise the row's risk above the training average."""
    id_column: str | None
    """A column to echo, as text, in `id`."""
    on_error: Literal["fail", "skip"] | None
    """With `skip`, a bad row gets a null probability and its `errors`, and the others are scored."""
    record: bool | None
    """`false` leaves a what-if out of the monitor's counts and the log."""


class EvaluateOptions(TypedDict, total=False):
    """Of `POST /evaluate`."""

    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    target: str | None
    """The outcome column. Rows with no outcome are left out."""
    positive: str | float | Sequence[str | float] | None
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.  Of a
    model of several outcomes, it asks the yes/no question of whether the outcome is one of these."""
    negative: str | float | Sequence[str | float] | None
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: float | None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: Mapping[str, float | Sequence[float]] | None
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: Mapping[str, str | float] | None
    """The baseline level of a feature (by default the first) or of a group (by default the largest).  In training
    `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target."""
    counts: str | None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: str | None
    """A column of sampling weights, whose scale does not matter."""
    cluster: str | None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: float | str | None
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1.  By default 0.5,
    except that a training follows its model's `production`, and an evaluation its `model`."""
    confidence: float | None
    """The level of every interval."""
    categorical: str | Sequence[str] | None
    """Numeric group columns that are not cut into bands, such as the numbers of sites."""
    on_error: Literal["fail", "skip"] | None
    """`skip` leaves out the rows that cannot be read, with a finding."""
    score: str | None
    """Instead of a model: the column of another system's probabilities, scores or 0/1 labels."""
    direction: Literal["higher", "lower"] | None
    """With `score`: the end that means positive. `lower` flags the scores at or below the threshold."""
    curves: bool | None
    """Adds the ROC, precision-recall, calibration, density and decision curves, and the rates at each threshold."""
    prevalence: float | None
    """Another base rate, at which to give the predictive values."""


class MonitorOptions(TypedDict, total=False):
    """Of `POST /monitor`."""

    time_column: str | None
    """The column that gives each row's date or time. Without a zone, that is in UTC."""
    time_format: str | None
    """A strftime pattern for `time_column`, such as `%d/%m/%Y`. Not needed for ISO 8601, `Mar-2018` or typed
    dates."""
    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    target: str | None
    """The outcome column. Rows with no outcome are left out."""
    positive: str | float | Sequence[str | float] | None
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.  Of a
    model of several outcomes, it asks the yes/no question of whether the outcome is one of these."""
    negative: str | float | Sequence[str | float] | None
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: float | None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: Mapping[str, float | Sequence[float]] | None
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: Mapping[str, str | float] | None
    """The baseline level of a feature (by default the first) or of a group (by default the largest).  In training
    `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target."""
    counts: str | None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: str | None
    """A column of sampling weights, whose scale does not matter."""
    cluster: str | None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: float | str | None
    """A number, or a rule: youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05, top:0.1.  By default 0.5,
    except that a training follows its model's `production`, and an evaluation its `model`."""
    confidence: float | None
    """The level of every interval."""
    categorical: str | Sequence[str] | None
    """Numeric group columns that are not cut into bands, such as the numbers of sites."""
    on_error: Literal["fail", "skip"] | None
    """`skip` leaves out the rows whose time, outcome, count, weight or group cannot be read, with a finding."""
    period: Literal["day", "week", "month"] | None
    """With `time_column`: the length of each of `periods`. Weeks start on Monday, and days at midnight in UTC."""


class LiveMonitorOptions(TypedDict, total=False):
    """Of `GET /models/{name}/monitor`."""

    version: str | None
    """A number, an alias or `latest`."""
    positive: str | float | Sequence[str | float] | None
    since: str | datetime.date | None
    until: str | datetime.date | None
    period: Literal["day", "week", "month"] | None
    """The length of each of `periods`. Weeks start on Monday, and days at midnight in UTC."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`. By default, those of the version."""


class RecalibrateOptions(TypedDict, total=False):
    """Of `POST /models/{name}/versions/{version}/recalibrate`."""

    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    target: str | None
    """The outcome column. Rows with no outcome are left out."""
    positive: str | float | Sequence[str | float] | None
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.  Of a
    model of several outcomes, it asks the yes/no question of whether the outcome is one of these."""
    negative: str | float | Sequence[str | float] | None
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: float | None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: Mapping[str, float | Sequence[float]] | None
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: Mapping[str, str | float] | None
    """The baseline level of a feature (by default the first) or of a group (by default the largest).  In training
    `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target."""
    counts: str | None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: str | None
    """A column of sampling weights, whose scale does not matter."""
    cluster: str | None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: float | str | None
    """A number, or a rule such as top:0.1. By default the parent's rule, or else its number."""
    confidence: float | None
    """The level of every interval."""
    categorical: str | Sequence[str] | None
    """Numeric group columns that are not cut into bands, such as the numbers of sites."""
    on_error: Literal["fail", "skip"] | None
    """`skip` leaves out the rows that cannot be read, with a finding."""
    promote: bool | None
    """Whether `production` moves to the new version. By default only if the model has no `production` yet."""
    force: bool | None
    """With `promote`: lets `production` move to a version of another target or positive outcome."""
    reason: str | None
    """With `promote`: why, for the history of the model's aliases."""
    method: Literal["auto", "intercept", "slope"] | None
    """`intercept` holds the slope at 1, `slope` fits both, and `auto` moves the slope only on evidence."""
    prevalence: float | None
    """The true base rate, if the rows were sampled on their outcome. The intercept and the evaluation move to it."""
    folds: int | None
    """The number of stratified folds."""
    seed: int | None
    """Seeds the folds."""
    description: str | None
    """Free text, kept with the version. By default the parent's."""
    tags: Mapping[str, str] | None
    """A mapping, kept with the version. By default the parent's."""


class PairedOptions(TypedDict, total=False):
    """Of `POST /compare`."""

    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    target: str | None
    """The outcome column. Rows with no outcome are left out."""
    positive: str | float | Sequence[str | float] | None
    """The outcomes that count as positive. Needed unless the pair is 0/1, -1/1, true/false, yes/no or y/n.  Of a
    model of several outcomes, it asks the yes/no question of whether the outcome is one of these."""
    negative: str | float | Sequence[str | float] | None
    """The outcomes that count as negative, when there are more than two; `*` stands for all the rest."""
    positive_above: float | None
    """Makes a numeric target binary: positive when strictly above this."""
    missing_values: str | float | Sequence[str | float] | None
    """Further codes for a missing value, such as -999; or `glucose:0`, for one column."""
    groups: str | Sequence[str] | None
    """Columns to report by, or intersections such as `race*sex`."""
    cuts: Mapping[str, float | Sequence[float]] | None
    """Where to cut a numeric group column (`age:25,45`). With over 20 values it is otherwise cut at its quartiles."""
    reference: Mapping[str, str | float] | None
    """The baseline level of a feature (by default the first) or of a group (by default the largest).  In training
    `multinomial`, also the baseline outcome: `plan:basic`, where `plan` is the target."""
    counts: str | None
    """A column of whole numbers: each row stands for that many identical rows."""
    weights: str | None
    """A column of sampling weights, whose scale does not matter."""
    cluster: str | None
    """A column that marks rows that are not independent, such as visits of one patient."""
    threshold: float | str | None
    """With `score`: its threshold, as a number or a rule; 0.5 by default. A version decides by its own."""
    confidence: float | None
    """The level of every interval."""
    categorical: str | Sequence[str] | None
    """Numeric group columns that are not cut into bands, such as the numbers of sites."""
    on_error: Literal["fail", "skip"] | None
    """`skip` leaves out the rows that cannot be read, with a finding."""
    score: str | None
    """In place of the first version: the column of another system's probabilities, scores or 0/1 labels."""
    direction: Literal["higher", "lower"] | None
    """With `score`: the end that means positive. `lower` flags the scores at or below the threshold."""


class Promotion(TypedDict, total=False):
    """Of `POST /models/{name}/versions`."""

    promote: bool | None
    """Whether `production` moves to the new version. By default only if the model has no `production` yet."""
    force: bool | None
    """With `promote`: lets `production` move to a version of another target or positive outcome."""
    reason: str | None
    """With `promote`: why, for the history of the model's aliases."""


class ExportOptions(TypedDict, total=False):
    """Of `GET /models/{name}/versions/{version}/export`."""

    table: str | None
    id_column: str | None
    clusters: bool | None
    """For `json` of a mixed model: adds each cluster's id and intercept, which may reveal people's outcomes."""


class LogSettings(TypedDict, total=False):
    """Of `PUT /models/{name}/log`."""

    retain_days: int | None
    """A prediction is erased, with its outcome, once it is this old."""
    horizon_days: int | None
    """How long an outcome takes to show. A younger prediction is pending, whether or not it has one."""
    silence: Literal["unknown", "negative"] | None
    """What an older prediction with no outcome counts as."""


class ListingOptions(TypedDict, total=False):
    """Of `GET /models/{name}/predictions`."""

    id: str | None
    version: int | None
    since: str | datetime.date | None
    until: str | datetime.date | None
    explain: bool | None
    """Adds the log-odds, the odds, an interval and each term's contribution, by the version that scored the row."""
    reasons: int | None
    """Adds up to this many input columns that raised the row's risk above the training average."""


class OutcomesOptions(TypedDict, total=False):
    """Of `POST /models/{name}/outcomes`."""

    time_column: str | None
    """The column that gives each row's date or time. Without a zone, that is in UTC."""
    time_format: str | None
    """A strftime pattern for `time_column`, such as `%d/%m/%Y`. Not needed for ISO 8601, `Mar-2018` or typed
    dates."""
    decimal: Literal[".", ","] | None
    """The decimal mark, where a number such as `1,234` could be read in two ways."""
    columns: str | Sequence[str] | None
    """Names the columns of a delimited file that has no header, or the cells of JSON rows that are arrays."""
    id_column: str | None
    """The column of the ids that the predictions were logged under."""
    groups: str | Sequence[str] | None
    """Further columns to keep and report by. The version's own group columns are kept without being named."""
    version: int | None
    """The version whose target the table holds. By default `production`, or without one, the latest."""
