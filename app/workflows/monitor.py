"""Judging a version on later rows: the one computation behind the posted and the live monitor."""

import math

import numpy as np

from app.evaluation.metrics import Cutoff
from app.evaluation.summary import evaluate_scores, with_curves
from app.findings import weightiest_first
from app.monitoring.cluster_errors import effect_of_named_clusters
from app.monitoring.drift import judge_drift, watched_columns
from app.monitoring.drift_findings import drift_findings
from app.monitoring.feeds import Feeds
from app.monitoring.history import History
from app.monitoring.known import Known
from app.monitoring.outcome_checks import OutcomeChecker
from app.monitoring.periods import describe_periods
from app.monitoring.schemas import Baseline, ModelKind, Monitoring, OutcomeCounts, PeriodLength
from app.monitoring.traffic import JoinedOutcomes, Traffic
from app.monitoring.training import Training, Validation
from app.numerics.arrays import finite
from app.numerics.intervals import critical_value
from app.registry.served import Served
from app.registry.summary import Summary


def _baseline(served: Served, summary: Summary, threshold: float) -> Baseline:
    baseline, reference = Baseline(), served.artifact.reference
    if summary.apparent is not None:
        fitted = summary.apparent.metrics
        # A fit's mean probability is its share of positives, which is all that release 0.1.0 stored.
        baseline.mean_probability = fitted.mean_probability.value or fitted.prevalence.value
        baseline.selection_rate = fitted.selection_rate.value if threshold == summary.threshold else None
    if reference is not None and reference.score is not None:
        baseline.mean_probability = reference.score.mean
    if summary.yes_no_evaluation is not None and summary.validated_auc is not None:
        baseline.auc = summary.yes_no_evaluation.metrics.auc
    return baseline


def training_of(served: Served, summary: Summary, threshold: float, positives: int | None = None) -> Training:
    """`positives` are the fitted rows that answer yes, if `served` is a question about several outcomes."""
    data, reference = summary.data, served.artifact.reference
    information, design_effect = math.inf, 1.0
    if data is not None and (positives := positives or data.positives):
        if reference is not None:
            # The weights that `prevalence` gives cost neither the fit nor its AUC anything.
            weighting = 1.0 if summary.prevalence else max(data.observations / reference.rows, 1.0)
            design_effect = reference.clustering_effect * weighting
        information = positives * (1 - positives / data.observations) / design_effect
    path = f"/models/{served.name}/versions/{served.version}"
    evaluation = summary.yes_no_evaluation
    return Training(
        path=path,
        target=summary.target.column,
        evaluation=None if evaluation is None else Validation(evaluation.n, evaluation.positives, evaluation.groups),
        baseline=_baseline(served, summary, threshold),
        information=information,
        design_effect=design_effect,
        can_be_recalibrated=served.artifact.can_be_recalibrated,
    )


def _known(served: Served, outcomes: JoinedOutcomes | None) -> Known | None:
    if outcomes is None or not len(outcomes.known):
        return None
    ids, reference = outcomes.cluster_ids, served.artifact.reference
    if ids is not None and (effect := effect_of_named_clusters(served.scorer, ids, outcomes.known)):
        return Known(outcomes, effect, effect)
    return Known(outcomes, reference.clustering_effect if reference else 1.0)


def judge(
    served: Served,
    summary: Summary,
    traffic: Traffic,
    period: PeriodLength = "week",
    *,
    curves: bool = False,
    training: Training | None = None,
) -> Monitoring:
    """`curves` adds those of the evaluation, for a page. `training` is by default what the summary says."""
    artifact, outcomes, given = served.artifact, traffic.outcomes, traffic.overrides
    threshold = artifact.threshold if given.threshold is None else given.threshold
    target, confidence = given.target or artifact.target, given.confidence or artifact.confidence
    cutoff = Cutoff(threshold, critical_value(confidence), probabilities=True)
    binning, training = served.binning, training or training_of(served, summary, threshold)
    history, columns = History.of(traffic.by_day, binning), watched_columns(artifact, binning, traffic)
    known, intercept = _known(served, outcomes), artifact.random_intercept
    scored = float(history.scored.sum())
    answer = Monitoring(
        model=served.name,
        version=served.version,
        kind=None if intercept is None else ModelKind(method=artifact.method, cluster=intercept.column),
        target=target.column,
        positive=target.positive,
        outcome=target,
        threshold=threshold,
        since=history.date(0),
        until=history.date(-1),
        period=period,
        n=round(history.seen.sum()),
        scored=round(scored),
        mean_probability=history.probability_sum.sum() / scored if scored else None,
        selection_rate=finite(np.minimum(history.flagged.sum() / scored, 1.0)) if scored else None,
        training=training.baseline,
        drift=judge_drift(columns, history),
        outcomes=OutcomeCounts(unknown=round(scored)),
        evaluation=None,
        periods=describe_periods(columns, history, known, period, cutoff),
        findings=[],
    )
    findings = traffic.findings + drift_findings(artifact, answer.drift, history, training.baseline)
    if outcomes is not None:
        answer.outcomes = OutcomeCounts(known=outcomes.known.n, pending=outcomes.pending, unknown=outcomes.unknown)
    if outcomes is not None and known is not None:
        cluster = [traffic.cluster] if traffic.cluster else []
        evaluation = evaluate_scores(
            known.by_score,
            target,
            "posted",
            cutoff,
            confidence,
            cluster,
            can_be_recalibrated=artifact.can_be_recalibrated,
        )
        evaluation.model, evaluation.findings = served.label, weightiest_first(evaluation.findings)
        answer.evaluation = with_curves(evaluation, known.by_score, cutoff) if curves else evaluation
        references = [group.reference for group in evaluation.groups]
        checked = OutcomeChecker(training, Feeds.of(answer.drift), threshold, references).check(outcomes, known)
        answer.calibration, answer.wrong_slope = checked.calibration, checked.wrong_slope
        answer.ranking = checked.ranking
        findings += checked.findings
    answer.findings = weightiest_first(findings)
    return answer
