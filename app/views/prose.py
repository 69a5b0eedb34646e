"""The names and sentences that pages and terminal tables share."""

from typing import NamedTuple

from app.evaluation.schemas import Evaluation
from app.findings import Finding, plural
from app.views import figures
from app.workflows.schemas import Version

METHODS = {
    "mle": "maximum likelihood",
    "firth": "Firth's method",
    "flic": "Firth's method with a corrected intercept",
    "ridge": "ridge regression",
    "lasso": "the lasso",
    "elastic_net": "the elastic net",
    "gee": "generalised estimating equations",
}
SOURCES = {
    "posted": "On {rows}",
    "cross_validation": "Cross-validated on {rows}",
    "holdout": "On {rows} held out of the fit",
    "training": "Not validated: on the {rows} it was fitted to",
}


class Measure(NamedTuple):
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
    Measure("f1", "F1", "Harmonic mean of recall and precision", figures.number),
]
OF_SCORES = [
    Measure("auc", "AUC", "0.5 is chance and 1 is perfect", figures.number),
    Measure("average_precision", "Average precision", "Chance gives the share of positives", figures.number),
    Measure("ks", "KS distance", "Between the two outcomes' scores", figures.number),
    Measure("brier", "Brier score", "Mean squared error; lower is better", figures.number),
    Measure("log_loss", "Log loss", "Lower is better", figures.number),
    Measure("calibration_slope", "Calibration slope", "Ideally 1; under 1 is overconfident", figures.number),
    Measure("calibration_intercept", "Calibration intercept", "Ideally 0; over 0 is too low", figures.number),
]


def subject(evaluation: Evaluation) -> str:
    return evaluation.model or f"the column “{evaluation.score}”"


def origin(version: Version) -> str:
    if version.data is None:
        return "Imported, so there are no training rows or measures of performance"
    method = METHODS.get(version.method, version.method)
    return f"Fitted by {method} to {plural(version.data.observations, 'row')}"


def source(evaluation: Evaluation) -> str:
    return SOURCES[evaluation.source].format(rows=plural(evaluation.n, "row")) + f", {evaluation.positives:,} positive"


def threshold(version: Version) -> str:
    rule = f" (chosen by {version.threshold_rule})" if version.threshold_rule else ""
    return figures.threshold(version.threshold) + rule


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
    return sorted(findings, key=lambda finding: finding.severity != "warning")
