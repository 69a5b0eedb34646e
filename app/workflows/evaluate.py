"""Evaluating a model, or another system's scores, on a posted table."""

from dataclasses import replace
from datetime import UTC, datetime

from app.evaluation.metrics import Cutoff, ranks_backwards
from app.evaluation.options import EvaluateOptions
from app.evaluation.schemas import Evaluation
from app.evaluation.scores import Scores
from app.evaluation.several import evaluate_outcomes
from app.evaluation.several_schemas import OutcomesEvaluation
from app.evaluation.summary import at_prevalence, evaluate_scores, with_curves
from app.evaluation.thresholds import Rule, resolve, threshold_findings
from app.findings import Finding, info, weightiest_first
from app.numerics.intervals import critical_value
from app.options import parse_options
from app.registry.served import Served
from app.tables.hints import likely_causes
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workflows.posted_rows import ScoredRows, read_scored_rows, table_needs
from app.workflows.score_sources import OutcomesSource, ScoreSource, source_of


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


def _chosen_here(rule: float | Rule, column: str) -> list[Finding]:
    if not isinstance(rule, Rule):
        return []
    message = (
        f"The rule {rule} chose the threshold on these same rows, so it will do a little worse on new ones. "
        "To see by how much, evaluate other rows with this number as `threshold`."
    )
    return [info("threshold_chosen_here", message, [column])]


def judge(
    scores: Scores,
    target: Target,
    source: ScoreSource,
    options: EvaluateOptions,
    sha256: str,
    findings: list[Finding],
    *,
    curves: bool = False,
) -> Evaluation:
    """The evaluation of scores that were read from a table, in order, with the findings on that reading."""
    rule, z = source.threshold(scores), critical_value(source.confidence)
    if options.direction == "lower":
        scores = replace(scores, score=-scores.score).take(slice(None, None, -1))
        threshold = resolve(rule, scores) if isinstance(rule, Rule) else -rule
        cutoff = Cutoff(threshold, z, probabilities=False, direction="lower")
    else:
        cutoff = Cutoff(resolve(rule, scores), z, source.are_probabilities(scores))
    cluster = [options.cluster] if options.cluster else []
    evaluation = evaluate_scores(
        scores, target, "posted", cutoff, source.confidence, cluster, can_be_recalibrated=source.can_be_recalibrated
    )
    evaluation.model, evaluation.score = source.label, options.score
    evaluation.created_at, evaluation.sha256 = _now(), sha256

    findings = findings + _chosen_here(rule, options.score or target.column)
    findings += threshold_findings(rule, evaluation.metrics, target.column)
    if ranks_backwards(scores, evaluation.metrics.auc, z):
        findings.append(source.ranks_backwards(evaluation))
    evaluation.findings = weightiest_first(evaluation.findings + findings)
    if options.prevalence is not None:
        evaluation.at_prevalence = at_prevalence(options.prevalence, evaluation.metrics)
    return with_curves(evaluation, scores, cutoff) if curves or options.curves else evaluation


def _judge_outcomes(rows: ScoredRows, source: ScoreSource, options: EvaluateOptions, sha256: str) -> OutcomesEvaluation:
    cluster = [options.cluster] if options.cluster else []
    evaluation = evaluate_outcomes(rows.outcomes, rows.scores, rows.target, "posted", source.confidence, cluster)
    evaluation.model, evaluation.created_at, evaluation.sha256 = source.label, _now(), sha256
    evaluation.findings = weightiest_first(evaluation.findings + rows.findings)
    return evaluation


def evaluate(upload: Upload, served: Served | None, *, curves: bool = False) -> Evaluation | OutcomesEvaluation:
    body = upload.open()
    options = parse_options(EvaluateOptions, upload.pairs, body.options)
    source: ScoreSource
    if served is not None and served.has_several_outcomes and options.positive is None:
        reason = "needs a yes/no question, and this model has several outcomes. Name those that count in `positive`"
        options.refuse(reason, "threshold", "prevalence", *(["curves"] if options.curves else []))
        source = OutcomesSource(served, options)
    else:
        source = source_of(options, served)
    table, sha256 = body.table_and_sha256(table_needs(options, source))
    del body
    if served is not None:
        served.check_can_score(table.height, upload.limits)
    with likely_causes(table):
        rows = read_scored_rows(table, source, options)
    if rows.target.outcomes:
        return _judge_outcomes(rows, source, options, sha256)
    scores, target, findings = Scores.of(rows.outcomes, rows.scores).in_order(), rows.target, rows.findings
    del rows
    return judge(scores, target, source, options, sha256, findings, curves=curves)
