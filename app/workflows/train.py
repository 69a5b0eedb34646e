"""Training: a table in, a version ready to store out."""

from dataclasses import replace
from functools import partial

import numpy as np

from app.evaluation.scores import Scores, VersionScores
from app.evaluation.thresholds import Rule
from app.findings import Finding, info
from app.fitting import diagnostics
from app.fitting.data import Sample, TrainingData, prepare, training_needs
from app.fitting.fitted_model import FittedModel, fit_model
from app.fitting.methods import METHODS
from app.fitting.observed_rates import by_strength, feature_profiles
from app.fitting.options import TrainOptions
from app.fitting.prevalence import corrected_for_sampling
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.monitoring.freezing import freeze_reference
from app.numerics.threads import beside
from app.options import parse_options
from app.registry.names import model_name
from app.registry.production import Production
from app.registry.records import NewVersion
from app.registry.schemas import Promotion
from app.registry.summary import Summary
from app.tables.cells import normalised
from app.tables.columns import EXPORT_MARK
from app.tables.hints import likely_causes
from app.tables.limits import Limits
from app.tables.outcomes import Target
from app.tables.upload import Upload
from app.workers.progress import stage
from app.workflows.fingerprint import fingerprint
from app.workflows.summaries import provenance_of_fit, summary_of_fit
from app.workflows.train_outcomes import draft_of_outcomes
from app.workflows.versions import Draft, inherited_threshold, new_version, with_threshold


def _with_styles_of(production: Production, data: TrainingData) -> TrainingData:
    """The log's export holds plain numbers, but the callers whose rows it holds will go on writing them as before."""
    styles = {normalised(style.column): style for style in production.decision.features if style.decimal}
    features = []
    for feature in data.features:
        style = None if feature.levels else styles.get(normalised(feature.column))
        features.append(feature if style is None else feature.model_copy(update=style.model_dump(exclude={"column"})))
    return replace(data, features=features)


def _read(upload: Upload, production: Production | None) -> tuple[TrainOptions, TrainingData, str]:
    """The body and the table do not outlive this function, which keeps the peak of memory down."""
    body = upload.open()
    options = parse_options(TrainOptions, upload.pairs, body.options)
    model_name(options.model)
    table, digest = body.table_and_sha256(training_needs(options))
    body.data, body.rows = b"", None
    with likely_causes(table):
        data = prepare(table, options)
    if production is not None and table.find(EXPORT_MARK):
        data = _with_styles_of(production, data)
    return options, data, digest


def _as_in_use(held_out: Sample, data: TrainingData, scorer: Scorer) -> Inputs:
    """After `test_from`, a cluster may be one that a mixed model knows."""
    inputs, find = held_out.inputs, scorer.rules.find_cluster
    if find is None:
        return inputs
    positions = np.array([find(name) for name in data.cluster_names])
    return Inputs(inputs.values, inputs.absent, positions[held_out.outcomes.clusters])


def _validate(data: TrainingData, options: TrainOptions, model: FittedModel) -> tuple[Scores | None, list[Finding]]:
    """The scores of the rows held out, or else those out of fold, in order. None if the rows were not split."""
    if data.held_out is not None:
        probabilities = model.scorer.head(model.scorer.log_odds(_as_in_use(data.held_out, data, model.scorer)))
        return data.held_out.weighted_to(options.prevalence).scored(probabilities).in_order(), []
    if data.fitted.outcomes.folds is None:
        return None, []
    probabilities, findings = model.out_of_fold()
    return data.fitted.weighted_to(options.prevalence).scored(probabilities).in_order(), findings


def _describe(
    data: TrainingData, options: TrainOptions, model: FittedModel, ranked: list[str], digest: str
) -> tuple[Summary, Scores]:
    """All that a version says of its fit, and the fitted rows' scores in order."""
    scorer, sample = model.scorer, data.fitted.weighted_to(options.prevalence)
    log_odds = scorer.log_odds(sample.inputs)
    fitted = sample.scored(scorer.head(log_odds))
    summary = summary_of_fit(data, options, scorer, model.describe(log_odds), digest)
    summary.profiles = feature_profiles(scorer, sample, fitted.score, ranked)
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
    summary.findings += fold_findings
    artifact = model.scorer.artifact.model_copy(update={"reference": reference})
    return Draft(artifact, summary, provenance_of_fit(data, options), VersionScores(fitted, validated)), ranked


def _threshold(
    options: TrainOptions, production: Production | None, target: Target, fitted: Scores
) -> tuple[float | Rule, list[Finding]]:
    """As asked; or else as production decides, so that retraining does not change whom a model flags."""
    if options.threshold is not None or production is None or not production.decision.target.is_same_outcome(target):
        return options.rule, []
    decision, owner = production.decision, f"production, {production.label}"
    assert decision.threshold is not None
    threshold, fact = inherited_threshold(decision.threshold, decision.threshold_rule, owner, fitted)
    return threshold, [info("threshold_inherited", f"{fact} Give `threshold` to choose another.", [target.column])]


def _quality(draft: Draft, ranked: list[str], options: TrainOptions) -> list[Finding]:
    summary, scores = draft.summary, draft.scores
    assert summary.yes_no_evaluation is not None
    assert summary.apparent is not None
    assert scores is not None
    return diagnostics.fit_quality(
        summary.yes_no_evaluation.metrics,
        scores.evaluated,
        summary.apparent.metrics,
        ranked,
        options,
        METHODS[draft.artifact.method],
        leak_reported=any(finding.code == "possible_leakage" for finding in summary.findings),
    )


def train(upload: Upload, production: Production | None) -> NewVersion:
    """Read, fit, validate, choose the threshold and evaluate.

    `production` is that of the model which the options name, as it stood when the request came.
    """
    options, data, digest = _read(upload, production)
    promotion = Promotion(promote=options.promote, force=options.force, reason=options.reason)
    if production is not None and promotion.promote and not promotion.force:
        production.check_successor(data.target)
    if data.target.outcomes:
        return new_version(options.model, promotion, draft_of_outcomes(data, options, digest, upload.limits))
    draft, ranked = _fit(data, options, digest, upload.limits)
    draft = replace(draft, fingerprint=fingerprint(data))
    del data

    stage("evaluating")
    assert draft.scores is not None
    rule, inherited = _threshold(options, production, draft.artifact.target, draft.scores.fitted)
    draft = with_threshold(draft, rule, inherited)
    draft.summary.findings += _quality(draft, ranked, options)
    return new_version(options.model, promotion, draft)
