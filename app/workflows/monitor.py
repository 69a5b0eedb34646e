"""Judging a version on later rows: the one computation behind the posted and the live monitor."""

import math

from app.evaluation.metrics import Cutoff
from app.evaluation.summary import evaluate_scores, with_curves
from app.findings import weightiest_first
from app.monitoring.counts import Binning
from app.monitoring.drift import judge_drift, watched_columns
from app.monitoring.drift_findings import drift_findings
from app.monitoring.feeds import Feeds
from app.monitoring.history import History
from app.monitoring.known import Known
from app.monitoring.outcome_checks import OutcomeChecker
from app.monitoring.periods import describe_periods
from app.monitoring.schemas import Baseline, Monitoring, OutcomeCounts, PeriodLength
from app.monitoring.traffic import Traffic
from app.monitoring.training import Training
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
    if reference is not None:
        baseline.mean_probability = reference.score.mean
    if summary.evaluation is not None and summary.validated_auc is not None:
        baseline.auc = summary.evaluation.metrics.auc
    return baseline


def training_of(served: Served, summary: Summary, threshold: float) -> Training:
    data, reference = summary.data, served.artifact.reference
    information, design_effect = math.inf, 1.0
    if data is not None and data.positives is not None:
        if reference is not None:
            # The weights that `prevalence` gives cost neither the fit nor its AUC anything.
            weighting = 1.0 if summary.prevalence else max(data.observations / reference.rows, 1.0)
            design_effect = reference.clustering_effect * weighting
        information = data.positives * (1 - data.positives / data.observations) / design_effect
    path = f"/models/{served.name}/versions/{served.version}"
    baseline = _baseline(served, summary, threshold)
    return Training(path, summary.target.column, summary.yes_no_evaluation, baseline, information, design_effect)


def judge(
    served: Served, summary: Summary, traffic: Traffic, period: PeriodLength = "week", *, curves: bool = False
) -> Monitoring:
    """`curves` adds those of the evaluation, for a page."""
    artifact, outcomes, given = served.artifact, traffic.outcomes, traffic.overrides
    threshold = artifact.threshold if given.threshold is None else given.threshold
    target, confidence = given.target or artifact.target, given.confidence or artifact.confidence
    cutoff = Cutoff(threshold, critical_value(confidence), probabilities=True)
    binning, training = Binning.of(served.scorer), training_of(served, summary, threshold)
    history, columns = History.of(traffic.by_day, binning), watched_columns(artifact, binning, traffic)
    clustering = artifact.reference.clustering_effect if artifact.reference else 1.0
    known = Known(outcomes, clustering) if outcomes is not None and len(outcomes.known) else None
    scored = float(history.scored.sum())
    answer = Monitoring(
        model=served.name,
        version=served.version,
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
        selection_rate=min(history.flagged.sum() / scored, 1.0) if scored else None,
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
        evaluation = evaluate_scores(known.by_score, target, "posted", cutoff, confidence, cluster)
        evaluation.model, evaluation.findings = served.label, weightiest_first(evaluation.findings)
        answer.evaluation = with_curves(evaluation, known.by_score, cutoff) if curves else evaluation
        references = [group.reference for group in evaluation.groups]
        checked = OutcomeChecker(training, Feeds.of(answer.drift), threshold, references).check(outcomes, known)
        answer.calibration, answer.wrong_slope = checked.calibration, checked.wrong_slope
        answer.ranking = checked.ranking
        findings += checked.findings
    answer.findings = weightiest_first(findings)
    return answer
