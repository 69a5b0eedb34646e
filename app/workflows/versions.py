"""Versions made from others or from outside, and what is derived from a stored one."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from app.errors import InvalidOption, UnreadableBody
from app.evaluation.metrics import performance
from app.evaluation.schemas import Evaluation, Source
from app.evaluation.scores import Scores, pack, unpack
from app.evaluation.summary import evaluate_scores, terms_for, with_curves
from app.evaluation.tally import tally
from app.evaluation.thresholds import Rule, probability_threshold, resolve, threshold_findings
from app.findings import weightiest_first
from app.fitting.coefficients import coefficient_table
from app.model.artifact import Artifact, checksum
from app.model.export_sql import to_sql
from app.model.importing import Equation, checked_artifact, equation_artifact
from app.model.scorer import Scorer
from app.numerics.threads import parallel
from app.registry.names import model_name
from app.registry.records import NewVersion, Stored
from app.registry.schemas import Overview, Promotion
from app.schema import Estimate
from app.tables import body
from app.tables.json_rows import decode_json
from app.tables.options import explain, parse_options
from app.workflows.schemas import Apparent, ExportOptions, Summary, ThresholdOptions
from app.workflows.upload import Upload


def apply_threshold(
    summary: Summary, sets: dict[str, Scores], rule: float | Rule, *, random_folds: bool, cluster: Sequence[str]
) -> Summary:
    """Resolve the rule on the fitted rows' scores, and evaluate the result on them and on the validation rows."""
    fitted, validated = sets["fitted"], sets.get("validated")
    terms = terms_for(fitted, resolve(rule, fitted), summary.confidence, from_model=True)
    source: Source = "training" if validated is None else "holdout" if validated.folds is None else "cross_validation"
    tasks: list[Callable[[], Any]] = [
        lambda: evaluate_scores(validated or fitted, summary.target, source, terms, summary.confidence, cluster),
        lambda: performance(fitted, tally(fitted, terms.threshold), terms),
    ]
    results = parallel(lambda task: task(), tasks if validated else tasks[:1], len(fitted))
    evaluation: Evaluation = results[0]
    apparent = Apparent(confusion=results[-1].confusion, metrics=results[-1].metrics)
    if source == "cross_validation" and random_folds:
        evaluation.metrics.calibration_intercept = Estimate()  # Random folds force it to zero, so it says nothing.
    evaluation.findings += threshold_findings(rule, evaluation.metrics, summary.target.column)
    outdated = summary.evaluation.findings if summary.evaluation else []
    outdated = outdated + [finding for finding in summary.findings if finding.code == "threshold_inherited"]
    changes = {
        "threshold": terms.threshold,
        "threshold_rule": str(rule) if isinstance(rule, Rule) else None,
        "evaluation": evaluation,
        "apparent": apparent,
        "findings": [finding for finding in summary.findings if finding not in outdated] + evaluation.findings,
    }
    return summary.model_copy(update=changes)


def new_version(
    name: str,
    promotion: Promotion,
    artifact: Artifact,
    summary: Summary,
    sets: dict[str, Scores] | None = None,
    fingerprint: str | None = None,
) -> NewVersion:
    evaluation = summary.evaluation
    summary.findings = weightiest_first(summary.findings)
    if evaluation is not None:
        evaluation.findings = weightiest_first(evaluation.findings)
    overview = Overview(
        method=summary.method,
        threshold=summary.threshold,
        target=summary.target.column,
        description=summary.description,
        tags=summary.tags,
        auc=evaluation.metrics.auc.value if evaluation and evaluation.source != "training" else None,
        warnings=sum(finding.severity == "warning" for finding in summary.findings),
    )
    return NewVersion(
        model=model_name(name),
        promotion=promotion,
        artifact=artifact.model_copy(update={"threshold": summary.threshold}).model_dump_json(),
        summary=summary.model_dump_json(),
        overview=overview.model_dump_json(),
        scores=pack(**sets) if sets else None,
        fingerprint=fingerprint,
    )


def rethreshold(stored: Stored, options: ThresholdOptions) -> NewVersion:
    summary, rule = Summary.model_validate_json(stored.summary), probability_threshold(options.threshold)
    if stored.scores is not None and summary.evaluation is not None:
        random_folds = summary.evaluation.metrics.calibration_intercept.value is None
        cluster = [column for found in summary.findings if found.code == "few_clusters" for column in found.columns]
        summary = apply_threshold(summary, unpack(stored.scores), rule, random_folds=random_folds, cluster=cluster)
    elif isinstance(rule, Rule):
        raise InvalidOption("An imported version has no scores to resolve a rule on. Find the number with /evaluate.")
    else:
        summary.threshold = rule
    made = new_version(stored.model, options, Artifact.model_validate_json(stored.artifact), summary)
    return replace(made, parent=stored.version, scores=stored.scores, fingerprint=stored.fingerprint)


def import_version(name: str, upload: Upload) -> NewVersion:
    document = decode_json(body.unpack(upload.read(), upload.limits)[1], upload.limits)
    if not isinstance(document, dict):
        raise UnreadableBody("The body must be a JSON object: an exported artifact, or an equation.")
    promotion = parse_options(
        Promotion, upload.pairs, {name: document.pop(name, None) for name in Promotion.model_fields}
    )
    try:
        if "format" in document:
            artifact = checked_artifact(document)
        else:
            artifact = equation_artifact(parse_options(Equation, (), document))
    except ValidationError as error:
        raise InvalidOption(f"The model cannot be imported. {explain(error)}") from None
    summary = Summary(
        method=artifact.method,
        threshold=artifact.threshold,
        confidence=artifact.confidence,
        target=artifact.target,
        features=artifact.features,
        coefficients=coefficient_table(Scorer(artifact)),
    )
    return new_version(name, promotion, artifact, summary)


def summary_with_curves(stored: Stored) -> str:
    summary = Summary.model_validate_json(stored.summary)
    if stored.scores is not None and summary.evaluation is not None:
        sets = unpack(stored.scores)
        scores = sets.get("validated") or sets["fitted"]
        terms = terms_for(scores, summary.threshold, summary.confidence, from_model=True)
        summary.evaluation = with_curves(summary.evaluation, scores, terms)
    return summary.model_dump_json()


def export(artifact_json: str, options: ExportOptions) -> bytes:
    artifact = Artifact.model_validate_json(artifact_json)
    if options.format == "sql":
        return to_sql(Scorer(artifact), options.table or "data", options.id_column).encode()
    if options.table or options.id_column:
        raise InvalidOption("`table` and `id_column` have no effect unless `format` is sql.")
    if options.format == "joblib":
        from app.model.export_pipeline import to_joblib  # It imports scikit-learn, which takes a second.

        return to_joblib(Scorer(artifact))
    document = artifact.model_dump(mode="json")
    return json.dumps(document | {"checksum": checksum(document)}, indent=1, ensure_ascii=False).encode()
