"""The names and sentences that pages and terminal tables share."""

import math
from typing import NamedTuple

from app.evaluation.schemas import FEWEST_ROWS, Evaluation, Group, Level, NetBenefitPoint
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import Finding, plural
from app.fitting import methods
from app.fitting.schemas import CoefficientRow
from app.numerics.arrays import LARGEST_LOG_ODDS
from app.registry.summary import Version
from app.views import figures
from app.views.briefs import BriefEvaluation

METHODS = {
    "mle": "maximum likelihood",
    "firth": "Firth's method",
    "flic": "Firth's method with a corrected intercept",
    "ridge": "ridge regression",
    "lasso": "the lasso",
    "elastic_net": "the elastic net",
    "gee": "generalised estimating equations",
    "gam": "penalised curves (a generalised additive model)",
    "scorecard": "optimal binning (a scorecard)",
    "ordinal": "maximum likelihood, with proportional odds,",
    "multinomial": "maximum likelihood, with an equation for each outcome,",
    "mixed": "maximum likelihood, with a random intercept,",
}
SOURCES = {
    "posted": "On {rows}",
    "cross_validation": "Cross-validated on {rows}",
    "holdout": "On {rows} held out of the fit",
    "training": "Not validated: on the {rows} it was fitted to",
}
INTERVALS = {"wald": "Wald", "profile": "profile"}
CALIBRATION_PAIR = (
    "The calibration intercept is fitted with the slope held at 1. It and the calibration slope are separate checks, "
    "and do not make one line."
)
RATIO_UNITS = (
    "It is for one unit of a number, or for a level against its baseline, so sizes depend on units. These are "
    "associations, not causes."
)
MEAN_AUC = "With several outcomes, the AUC is the mean of each one's against the rest."
MOST_NAMES_LISTED = 10


class Measure(NamedTuple):
    """A metric as it is shown: its field in `Metrics`, its name, its meaning and its format."""

    field: str
    name: str
    meaning: str
    show: figures.Format


AT_THRESHOLD = [
    Measure("recall", "Recall", "Positive rows that are flagged", figures.percent),
    Measure("precision", "Precision", "Flagged rows that are positive", figures.percent),
    Measure("false_positive_rate", "False positive rate", "Negative rows that are flagged", figures.percent),
    Measure("false_negative_rate", "False negative rate", "Positive rows that are missed", figures.percent),
    Measure("selection_rate", "Selection rate", "Rows that are flagged", figures.percent),
    Measure("accuracy", "Accuracy", "Rows that get the right label", figures.percent),
    Measure("f1", "F1", "Harmonic mean of recall and precision", figures.fraction),
]
OF_SCORES = [
    Measure("auc", "AUC", "0.5 is chance and 1 is perfect", figures.fraction),
    Measure("average_precision", "Average precision", "Chance gives the share of positives", figures.fraction),
    Measure("ks", "KS distance", "Between the two outcomes' scores", figures.fraction),
    Measure("brier", "Brier score", "Mean squared error; lower is better", figures.number),
    Measure("log_loss", "Log loss", "Lower is better", figures.number),
    Measure("prevalence", "Share positive", "What was observed", figures.fine_percent),
    Measure("mean_probability", "Mean probability", "Ideally the share positive", figures.fine_percent),
    Measure("observed_expected", "Observed / expected", "Ideally 1; over 1, risk is understated", figures.number),
    Measure("calibration_intercept", "Calibration intercept", "With the slope held at 1; ideally 0", figures.number),
    Measure("calibration_slope", "Calibration slope", "Ideally 1; under 1 is overconfident", figures.number),
]


def subject(evaluation: Evaluation | OutcomesEvaluation) -> str:
    if isinstance(evaluation, OutcomesEvaluation):
        return evaluation.model or ""
    return evaluation.model or f"the column “{evaluation.score}”"


def origin(version: Version) -> str:
    if version.data is None:
        return "Imported, so there are no training rows or measures of performance"
    first = f"Fitted by {METHODS[version.method]}" if version.method in METHODS else "An imported equation"
    rows = plural(version.data.observations, "row")
    fitted = f"{first} to {rows}" if version.recalibration is None else f"{first}, then recalibrated on {rows}"
    if version.data.test_from is not None:
        fitted += f" dated before {version.data.test_from}, with the rest held out"
    if version.monotone:
        held = (f"never {'falls' if way == 'up' else 'rises'} with {name}" for name, way in version.monotone.items())
        fitted += f". By constraint, the risk {', '.join(held)}"
    if version.prevalence is not None:
        prevalence = figures.fine_percent(version.prevalence)
        fitted += f". Probabilities and rates are adjusted to a prevalence of {prevalence}"
    return fitted


def recalibration(version: Version) -> str:
    """How a version was recalibrated, and what that means for its other figures; empty if it was not."""
    if (line := version.recalibration) is None:
        return ""
    old = f"version {line.of_version}"
    test = "" if line.slope_p_value is None else f" (against a slope of 1, {figures.p_clause(line.slope_p_value)})"
    if not line.moves_slope:
        sentences = [
            f"Recalibrated from {old}: every row's odds are multiplied by {figures.odds_ratio(_odds(line.intercept))}, "
            f"which adds {figures.number(line.intercept)} to its log-odds. The slope stays at 1{test}."
        ]
    else:
        pull = "draws the probabilities together" if line.slope < 1 else "spreads the probabilities apart"
        sentences = [
            f"Recalibrated from {old}: the log-odds are {figures.number(line.intercept)} plus "
            f"{figures.number(line.slope)} times that version's. That slope {pull}{test}."
        ]
    if version.scorecard is not None:
        moved = "The points were scaled and rounded again." if line.moves_slope else "Only the base has moved."
        return " ".join([*sentences, moved, "The bins' rows and event rates are those of the recalibration."])
    sentences.append("Rows rank as before.")
    if has_intervals(version):
        sentences.append("The effects and their intervals are those of the first fit.")
    elif line.moves_slope:
        sentences.append("Every effect is scaled by the slope, and has no interval.")
    return " ".join(sentences)


def _odds(log_odds: float) -> float | None:
    return math.exp(log_odds) if abs(log_odds) < LARGEST_LOG_ODDS else None


def has_several_outcomes(method: str) -> bool:
    return method in methods.METHODS and methods.METHODS[method].outcomes != "yes/no"


def is_removed(row: CoefficientRow, version: Version) -> bool:
    """Whether a penalty took the term out. An imported equation has no entry in the table of methods."""
    method = methods.METHODS.get(version.method)
    return row.estimate == 0 and method is not None and method.removes_terms


def has_intervals(version: Version) -> bool:
    """Whether its coefficients or its shapes have any."""
    points = (point for shape in version.shapes or () for point in shape.curve)
    return any(row.std_error for row in version.coefficients) or any(p.log_odds.low is not None for p in points)


def source(evaluation: Evaluation | OutcomesEvaluation | BriefEvaluation) -> str:
    rows = SOURCES[evaluation.source].format(rows=plural(evaluation.n, "row"))
    positives = None if isinstance(evaluation, OutcomesEvaluation) else evaluation.positives
    return rows if positives is None else f"{rows}, {positives:,} positive"


def threshold(version: Version) -> str:
    assert version.threshold is not None
    rule = f" (chosen by {version.threshold_rule})" if version.threshold_rule else ""
    return figures.threshold(version.threshold) + rule


def flagged_side(evaluation: Evaluation) -> str:
    return "at most" if evaluation.direction == "lower" else "at least"


def evaluated_at(evaluation: Evaluation | OutcomesEvaluation) -> str:
    return f"{evaluation.created_at:%Y-%m-%d %H:%M} UTC" if evaluation.created_at else ""


def net_benefit(evaluation: Evaluation) -> NetBenefitPoint | None:
    """The net benefit at the threshold in force, if that is a probability."""
    if evaluation.metrics.brier.value is None or not 0 < evaluation.threshold < 1:
        return None
    return NetBenefitPoint.of(evaluation.threshold, evaluation.confusion)


def withheld(group: Group) -> list[str]:
    """The levels whose rates would describe individuals."""
    return [level.level for level in group.levels if level.n < FEWEST_ROWS]


def shown_levels(group: Group) -> list[Level]:
    return [level for level in group.levels if level.n >= FEWEST_ROWS]


def mixes_intervals(rows: list[CoefficientRow]) -> bool:
    return len({row.interval_method for row in rows if row.interval_method}) > 1


def interval_methods(rows: list[CoefficientRow]) -> str:
    if mixes_intervals(rows):
        return (
            "Intervals and p-values marked “profile” are from the profile penalised likelihood. Those marked “Wald” "
            "are from the standard error, and are less exact where rows are few."
        )
    used = {row.interval_method for row in rows}
    if "profile" in used:
        return "Intervals and p-values are from the profile penalised likelihood."
    return "Intervals and p-values are Wald's." if "wald" in used else ""


def fit_statistics(version: Version) -> str:
    if (fit := version.fit) is None:
        return ""
    statistics = [
        ("Log-likelihood", fit.log_likelihood, figures.tenths),
        ("AIC", fit.aic, figures.tenths),
        ("BIC", fit.bic, figures.tenths),
        ("McFadden's R²", fit.pseudo_r2, figures.number),
        ("C", fit.C, figures.number),
        ("l1_ratio", fit.l1_ratio, figures.number),
        ("correlation within clusters", fit.correlation, figures.number),
    ]
    return ", ".join(f"{name} {show(value)}" for name, value, show in statistics if value is not None)


def baselines(version: Version) -> str:
    return "; ".join(f"{one.column} = {one.reference}" for one in version.features if one.reference is not None)


def is_weighted(evaluation: Evaluation) -> bool:
    return any(cell % 1 for _, cell in evaluation.confusion)


def warnings_first(findings: list[Finding]) -> list[Finding]:
    """The warnings and then the notes, each weightiest first as they came."""
    return sorted(findings, key=lambda finding: finding.severity != "warning")
