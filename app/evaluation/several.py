"""The evaluation of several outcomes: all together, and each against the rest by the yes/no code."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from app.errors import listing, quote
from app.evaluation.confusion import ConfusionCounts, count_confusion
from app.evaluation.curves import calibration_bins
from app.evaluation.groups import GroupAudit, audit, group_findings
from app.evaluation.metrics import EPSILON, Cutoff, performance
from app.evaluation.outcomes import Outcomes
from app.evaluation.schemas import Source
from app.evaluation.scores import Scores
from app.evaluation.several_schemas import OutcomePerformance, OutcomesEvaluation, OutcomesMetrics
from app.evaluation.summary import few_clusters, is_miscalibrated
from app.findings import MOST_FACTS, Finding, info, percent, warning, weightiest_first
from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.intervals import critical_value, wilson
from app.numerics.threads import parallel
from app.schema import Estimate
from app.tables.outcomes import Target


class _AgainstTheRest(NamedTuple):
    """One outcome's results, with the counts that its findings are tested on."""

    performance: OutcomePerformance
    counts: ConfusionCounts
    audits: list[GroupAudit]


def scores_of_outcome(rows: Outcomes, probabilities: Floats, position: int) -> Scores:
    """One outcome against the rest, in the order of the rows."""
    return Scores.of(rows.against_the_rest([position]), probabilities[position])


def _against_the_rest(scores: Scores, name: str, z: float) -> _AgainstTheRest:
    cutoff = Cutoff(math.nan, z, probabilities=True)
    counts = count_confusion(scores, cutoff.threshold)
    audits = [replace(audit(scores, members, cutoff), outcome=name) for members in scores.groups]
    described = OutcomePerformance(
        **dict(performance(scores, counts, cutoff)),
        positive=name,
        groups=[found.group for found in audits],
        calibration=calibration_bins(replace(scores, groups=(), flagged=None), z),
    )
    return _AgainstTheRest(described, counts, audits)


def _confusion_matrix(rows: Outcomes, codes: Ints, labels: Ints, names: list[str]) -> dict[str, dict[str, int | float]]:
    cells = sum_by(codes * len(names) + labels, rows.mass, len(names) ** 2).reshape(len(names), -1)
    number = round if rows.weights is None else float
    return {name: dict(zip(names, map(number, row), strict=True)) for name, row in zip(names, cells, strict=True)}


def _mean_of_defined(estimates: list[Estimate]) -> Estimate:
    values = [estimate.value for estimate in estimates if estimate.value is not None]
    return Estimate(value=fmean(values) if values else None)


def _metrics(
    rows: Outcomes, codes: Ints, probabilities: Floats, labels: Ints, each: list[OutcomePerformance], z: float
) -> OutcomesMetrics:
    is_right = Scores.of(replace(rows, outcome=labels == codes, groups=()), np.zeros(len(rows)))
    losses = -np.log(np.clip(probabilities[codes, np.arange(len(rows))], EPSILON, 1 - EPSILON))
    squared_errors = sum(own.metrics.brier.value or 0.0 for own in each)
    return OutcomesMetrics(
        accuracy=wilson(count_confusion(is_right, 0.0).rate("prevalence"), z),
        balanced_accuracy=_mean_of_defined([own.metrics.recall for own in each]),
        auc=_mean_of_defined([own.metrics.auc for own in each]),
        log_loss=Estimate(value=float(np.average(losses, weights=rows.mass))),
        brier=Estimate(value=squared_errors / 2 if len(each) == 2 else squared_errors),
    )


def _miscalibrated(results: list[_AgainstTheRest], column: str) -> list[Finding]:
    facts = []
    for own, counts, _ in results:
        predicted, observed = own.metrics.mean_probability.value or 0.0, own.metrics.prevalence.value or 0.0
        if is_miscalibrated(counts, predicted, tests=len(results)):
            facts.append(f"{percent(predicted)} for {quote(own.positive)}, against {percent(observed)} observed")
    more = f"; and {len(facts) - MOST_FACTS} more" if len(facts) > MOST_FACTS else ""
    message = (
        f"The mean probability is {'; '.join(facts[:MOST_FACTS])}{more}. Unless the rows were sampled on their "
        "outcome, retrain on rows like these before taking a probability at face value."
    )
    return [warning("miscalibrated", message, [column])] if facts else []


def _unused_outcomes(each: list[OutcomePerformance], column: str) -> list[Finding]:
    findings = []
    if absent := [own.positive for own in each if not own.positives]:
        message = f"No row is {listing(absent)}, whose AUC and recall are thus null. Evaluate rows of every outcome."
        findings.append(warning("undefined_rate", message, [column]))
    if never := [own.positive for own in each if own.positives and not own.confusion.tp + own.confusion.fp]:
        message = (
            f"The likeliest outcome is never {listing(never)}, so `label` misses all those rows. Go by "
            "`probabilities`, or ask with `positive` and a `threshold`."
        )
        findings.append(info("never_likeliest", message, [column]))
    return findings


def evaluate_outcomes(
    rows: Outcomes, probabilities: Floats, target: Target, source: Source, confidence: float, cluster: Sequence[str]
) -> OutcomesEvaluation:
    """`probabilities` is (outcomes, rows). `cluster` names the column of the rows' clusters, if they have any."""
    assert rows.codes is not None
    labels, names, z = probabilities.argmax(axis=0), target.outcomes, critical_value(confidence)

    def judge(position: int) -> _AgainstTheRest:
        scores = replace(scores_of_outcome(rows, probabilities, position), flagged=labels == position, folds=None)
        return _against_the_rest(scores.in_order(), names[position], z)

    results = parallel(judge, range(len(names)), len(rows))
    each = [result.performance for result in results]
    findings = few_clusters(rows, cluster) + _miscalibrated(results, target.column)
    findings += _unused_outcomes(each, target.column)
    findings += group_findings([found for result in results if result.performance.positives for found in result.audits])
    return OutcomesEvaluation(
        n=rows.n,
        source=source,
        target=target.column,
        outcomes=names,
        confidence=confidence,
        confusion_matrix=_confusion_matrix(rows, rows.codes, labels, names),
        metrics=_metrics(rows, rows.codes, probabilities, labels, each, z),
        by_outcome=dict(zip(names, each, strict=True)),
        findings=weightiest_first(findings),
    )
