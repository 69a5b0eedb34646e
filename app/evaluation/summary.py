"""A whole evaluation of sorted scores."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from app.evaluation.confusion import ConfusionCounts, count_confusion
from app.evaluation.curves import curves
from app.evaluation.groups import audit, group_findings
from app.evaluation.metrics import Cutoff, auc, performance
from app.evaluation.outcomes import Outcomes
from app.evaluation.schemas import AtPrevalence, Evaluation, Fold, Metrics, Source
from app.evaluation.scores import Scores
from app.findings import Finding, percent, warning
from app.numerics.intervals import critical_value, wilson
from app.numerics.threads import beside
from app.tables.outcomes import Target

IMBALANCED = 0.1
FEW_CLUSTERS = 30
POOLING_GAP = 0.05
CALIBRATION_CONFIDENCE = 0.99
CALIBRATION_ODDS = 1.2  # The least ratio of the observed and the predicted odds that matters.


def cutoff_for(scores: Scores, threshold: float, confidence: float, *, from_model: bool) -> Cutoff:
    return Cutoff(threshold, critical_value(confidence), from_model or scores.are_probabilities)


def _folds(scores: Scores) -> list[Fold] | None:
    if scores.folds is None:
        return None
    return [Fold(fold=code + 1, n=part.n, auc=auc(part.runs)) for code, part in scores.split(scores.folds)]


def few_clusters(rows: Outcomes, cluster: Sequence[str]) -> list[Finding]:
    if rows.clusters is None or (count := np.count_nonzero(np.bincount(rows.clusters))) >= FEW_CLUSTERS:
        return []
    message = (
        f"There are only {count} clusters; below {FEW_CLUSTERS}, clustered intervals are too narrow. Collect more "
        "clusters, or train without `cluster` and name its column in `features` and `categorical`."
    )
    return [warning("few_clusters", message, cluster)]


def _overall_findings(
    scores: Scores, metrics: Metrics, folds: list[Fold] | None, target: Target, cluster: Sequence[str]
) -> list[Finding]:
    findings = []
    prevalence = metrics.prevalence.value or 0.0
    if prevalence in (0, 1):
        message = "The rows have only one outcome, so the AUC and some rates are null. Evaluate rows of both."
        findings.append(warning("undefined_rate", message, [target.column]))
    elif (rarer := min(prevalence, 1 - prevalence)) < IMBALANCED:
        by_weight = "" if scores.weights is None else ", by weight,"
        message = (
            f"Only {rarer:.2%} of rows{by_weight} have the rarer outcome, so always giving the other is "
            f"{1 - rarer:.2%} accurate. "
            "Judge by recall, precision and average precision, and set `threshold` by a rule such as cost:5 or top:0.1."
        )
        findings.append(warning("imbalanced", message, [target.column]))
    findings += few_clusters(scores, cluster)
    within = [(fold.auc, fold.n) for fold in folds or () if fold.auc is not None]
    if within and metrics.auc.value is not None:
        mean = sum(area * n for area, n in within) / sum(n for _, n in within)
        if abs(mean - metrics.auc.value) > POOLING_GAP:
            message = (
                f"The pooled AUC is {metrics.auc.value:.3f}, but within the folds it averages {mean:.3f}: the folds' "
                "models or base rates differ, so their scores do not rank well together. Read `folds`, or use "
                "validation=holdout."
            )
            findings.append(warning("folds_differ", message, [target.column]))
    return findings


def is_miscalibrated(counts: ConfusionCounts, predicted: float, tests: int = 1) -> bool:
    """Whether the mean probability differs from the observed rate by more than chance, and by enough to matter."""
    observed = wilson(counts.rate("prevalence"), critical_value(1 - (1 - CALIBRATION_CONFIDENCE) / tests))
    if observed.value is None or observed.low is None or observed.high is None:
        return False
    # The odds of each, multiplied through so that a rate of 0 or 1 needs no division.
    less, more = sorted([predicted * (1 - observed.value), observed.value * (1 - predicted)])
    return not observed.low <= predicted <= observed.high and more > CALIBRATION_ODDS * less


def _miscalibrated(counts: ConfusionCounts, metrics: Metrics, target: Target, remedy: str) -> list[Finding]:
    predicted, observed = metrics.mean_probability.value, metrics.prevalence.value
    if predicted is None or observed is None or not is_miscalibrated(counts, predicted):
        return []
    message = (
        f"The mean probability is {percent(predicted)}, but {percent(observed)} of these rows are positive: "
        f"the probabilities are too {'low' if predicted < observed else 'high'}, however well they rank. Unless "
        f"the rows were sampled on their outcome, {remedy} on rows like these before taking a probability "
        "at face value."
    )
    return [warning("miscalibrated", message, [target.column])]


def at_prevalence(prevalence: float, metrics: Metrics) -> AtPrevalence:
    recall, alarms = metrics.recall.value, metrics.false_positive_rate.value
    if recall is None or alarms is None:
        return AtPrevalence(prevalence=prevalence, precision=None, negative_predictive_value=None)
    tp, fp = recall * prevalence, alarms * (1 - prevalence)
    tn, fn = (1 - alarms) * (1 - prevalence), (1 - recall) * prevalence
    return AtPrevalence(
        prevalence=prevalence,
        precision=tp / (tp + fp) if tp + fp else None,
        negative_predictive_value=tn / (tn + fn) if tn + fn else None,
    )


def evaluate_scores(
    scores: Scores,
    target: Target,
    source: Source,
    cutoff: Cutoff,
    confidence: float,
    cluster: Sequence[str],
    *,
    can_be_recalibrated: bool = True,
) -> Evaluation:
    """`cluster` names the column of the scores' clusters, if they have any."""
    counts = count_confusion(scores, cutoff.threshold)
    with beside(partial(performance, scores, counts, cutoff), len(scores)) as measured:
        audits = [audit(scores, members, cutoff) for members in scores.groups]
        folds = _folds(scores)
        overall = measured()
    findings = _overall_findings(scores, overall.metrics, folds, target, cluster)
    remedy = "recalibrate or retrain" if can_be_recalibrated else "retrain"
    findings += _miscalibrated(counts, overall.metrics, target, remedy) + group_findings(audits)
    return Evaluation(
        **dict(overall),
        source=source,
        target=target.column,
        positive=target.positive,
        negative=target.negative,
        threshold=cutoff.stated_threshold,
        direction=cutoff.direction,
        confidence=confidence,
        groups=[found.group for found in audits],
        folds=folds,
        findings=findings,
    )


def with_curves(evaluation: Evaluation, scores: Scores, cutoff: Cutoff) -> Evaluation:
    return evaluation.model_copy(update=curves(scores, cutoff))
