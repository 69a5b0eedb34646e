"""Training: a table in, a version ready to store out."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from app.evaluation.scores import Scores, VersionScores
from app.evaluation.thresholds import Rule
from app.findings import Finding, info
from app.fitting import diagnostics
from app.fitting.coefficients import coefficient_table
from app.fitting.data import TrainingData, prepare, training_needs
from app.fitting.fitted_model import FittedModel, fit_model
from app.fitting.methods import METHODS
from app.fitting.observed_rates import by_strength, feature_profiles
from app.fitting.options import TrainOptions
from app.fitting.prevalence import corrected_for_sampling
from app.monitoring.freezing import freeze_reference
from app.numerics.threads import beside
from app.options import parse_options
from app.registry.names import model_name
from app.registry.records import NewVersion
from app.registry.schemas import Promotion
from app.registry.summary import DataSummary, Provenance, Summary
from app.tables.hints import likely_causes
from app.tables.limits import Limits
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workers.progress import stage
from app.workflows.compare import fingerprint
from app.workflows.versions import Draft, inherited_threshold, new_version, with_threshold

if TYPE_CHECKING:  # It imports SQLAlchemy.
    from app.registry.production import Production


def _read(upload: Upload) -> tuple[TrainOptions, TrainingData, str]:
    """The body and the table do not outlive this function, which keeps the peak of memory down."""
    body = upload.open()
    options = parse_options(TrainOptions, upload.pairs, body.options)
    model_name(options.model)
    table, digest = body.table_and_sha256(training_needs(options))
    body.data, body.rows = b"", None
    with likely_causes(table):
        return options, prepare(table, options), digest


def _validate(data: TrainingData, options: TrainOptions, model: FittedModel) -> tuple[Scores | None, list[Finding]]:
    """The scores of the rows held out, or else those out of fold, in order. None if the rows were not split."""
    if data.held_out is not None:
        probabilities = model.scorer.head(model.scorer.log_odds(data.held_out.inputs))
        return data.held_out.weighted_to(options.prevalence).scored(probabilities).in_order(), []
    if data.fitted.outcomes.folds is None:
        return None, []
    probabilities, findings = model.out_of_fold()
    return data.fitted.weighted_to(options.prevalence).scored(probabilities).in_order(), findings


def _describe(
    data: TrainingData, options: TrainOptions, model: FittedModel, ranked: list[str], digest: str
) -> tuple[Summary, Scores]:
    """All that a version says of its fit, and the fitted rows' scores in order."""
    scorer, artifact, sample = model.scorer, model.scorer.artifact, data.fitted.weighted_to(options.prevalence)
    log_odds = scorer.log_odds(sample.inputs)
    fitted = sample.scored(scorer.head(log_odds))
    described = model.describe(log_odds)
    findings = (
        described.findings + diagnostics.group_features(data.fitted, artifact) + described.marginal_effects.findings
    )
    summary = Summary(
        method=artifact.method,
        threshold=artifact.threshold,
        confidence=options.confidence,
        description=options.description,
        tags=options.tags,
        target=data.target,
        features=artifact.features,
        data=DataSummary(
            rows=data.table_rows,
            rows_used=data.rows_used,
            positives=fitted.positives,
            observations=fitted.n,
            sha256=digest,
            test_from=options.test_from,
        ),
        coefficients=coefficient_table(scorer),
        fit=described.statistics,
        marginal_effects=described.marginal_effects.table,
        shapes=described.shapes,
        pairs=described.pairs,
        scorecard=described.scorecard,
        monotone={name: "up" if sign > 0 else "down" for name, sign in data.monotone.items()} or None,
        points=artifact.points,
        prevalence=options.prevalence,
        collinearity=described.collinearity,
        profiles=feature_profiles(scorer, sample, fitted.score, ranked),
        findings=findings,
    )
    return summary, fitted.in_order()


def _fit(data: TrainingData, options: TrainOptions, digest: str, limits: Limits) -> tuple[Draft, list[str]]:
    """A version that lacks only its threshold, and its features by strength. The fitted model ends here."""
    stage("fitting")
    model = corrected_for_sampling(fit_model(data, options, limits), data.fitted, options.prevalence)
    ranked = by_strength(model.scorer, data.fitted)

    stage("validating")
    with beside(partial(_describe, data, options, model, ranked, digest), len(data.fitted)) as described:
        # Freezing takes one core, so it goes while the description has the other. The folds can use both.
        sample = data.fitted.weighted_to(options.prevalence)
        reference = freeze_reference(model.scorer, sample.inputs, sample.outcomes)
        validated, fold_findings = _validate(data, options, model)
        stage("diagnosing")
        summary, fitted = described()
    summary.findings = data.findings + summary.findings + fold_findings
    provenance = Provenance(cluster=options.cluster)
    if data.fitted.outcomes.folds is not None:
        provenance.folds = "given" if options.fold_column else "random"
    artifact = model.scorer.artifact.model_copy(update={"reference": reference})
    return Draft(artifact, summary, provenance, VersionScores(fitted, validated)), ranked


def _threshold(
    options: TrainOptions, production: "Production | None", target: Target, fitted: Scores
) -> tuple[float | Rule, list[Finding]]:
    """As asked; or else as production decides, so that retraining does not change whom a model flags."""
    if options.threshold is not None or production is None or not production.decision.target.is_same_outcome(target):
        return options.rule, []
    decision, owner = production.decision, f"production, {production.label}"
    threshold, fact = inherited_threshold(decision.threshold, decision.threshold_rule, owner, fitted)
    return threshold, [info("threshold_inherited", f"{fact} Give `threshold` to choose another.", [target.column])]


def _quality(draft: Draft, ranked: list[str], options: TrainOptions) -> list[Finding]:
    summary, scores = draft.summary, draft.scores
    assert summary.evaluation is not None
    assert summary.apparent is not None
    assert scores is not None
    return diagnostics.fit_quality(
        summary.evaluation,
        scores.evaluated,
        summary.apparent.metrics,
        ranked,
        options,
        METHODS[draft.artifact.method],
        leak_reported=any(finding.code == "possible_leakage" for finding in summary.findings),
    )


def train(upload: Upload, production: "Production | None") -> NewVersion:
    """Read, fit, validate, choose the threshold and evaluate.

    `production` is that of the model which the options name, as it stood when the request came.
    """
    options, data, digest = _read(upload)
    promotion = Promotion(promote=options.promote, force=options.force, reason=options.reason)
    if production is not None and promotion.promote and not promotion.force:
        production.check_successor(data.target)
    draft, ranked = _fit(data, options, digest, upload.limits)
    draft = replace(draft, fingerprint=fingerprint(data))
    del data

    stage("evaluating")
    assert draft.scores is not None
    rule, inherited = _threshold(options, production, draft.artifact.target, draft.scores.fitted)
    draft = with_threshold(draft, rule, inherited)
    draft.summary.findings += _quality(draft, ranked, options)
    return new_version(options.model, promotion, draft)
