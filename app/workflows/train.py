"""Training: a table in, a version ready to store out."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from app.evaluation.scores import Scores
from app.findings import Finding
from app.fitting import diagnostics, residuals
from app.fitting.coefficients import coefficient_table
from app.fitting.data import TrainingData, prepare, training_needs
from app.fitting.design import build_design
from app.fitting.effects import marginal_effects
from app.fitting.folds import out_of_fold
from app.fitting.inference import build_artifact, fit_statistics, variance_inflation
from app.fitting.methods import Fit, Problem, fit_model, separation_findings
from app.fitting.options import PENALISED, TrainOptions
from app.fitting.profiles import by_strength, feature_profiles
from app.model.scorer import Scorer
from app.numerics.arrays import logistic
from app.numerics.threads import parallel
from app.registry.names import model_name
from app.registry.records import NewVersion
from app.tables.options import parse_options
from app.workflows.compare import fingerprint
from app.workflows.progress import stage
from app.workflows.schemas import DataSummary, Summary
from app.workflows.upload import Upload
from app.workflows.versions import apply_threshold, new_version


def _read(upload: Upload) -> tuple[TrainOptions, TrainingData, str]:
    """The body and the table do not outlive this function, which keeps the peak of memory down."""
    body = upload.open()
    options = parse_options(TrainOptions, upload.pairs, body.options)
    model_name(options.model)
    with ThreadPoolExecutor(1) as beside:
        digest = beside.submit(body.sha256)
        table = body.table(training_needs(options))
    del body
    return options, prepare(table, options), digest.result()


def _validate(data: TrainingData, problem: Problem, fit: Fit, scorer: Scorer) -> tuple[Scores | None, list[Finding]]:
    if data.held_out is not None:
        return data.held_out.scored(logistic(scorer.log_odds(data.held_out.inputs))), []
    if data.fitted.labels.folds is None:
        return None, []
    scores, findings = out_of_fold(problem, fit)
    return data.fitted.scored(scores), findings


def train(upload: Upload) -> NewVersion:
    stage("reading")
    options, data, digest = _read(upload)
    sample, labels = data.fitted, data.fitted.labels

    stage("fitting")
    mass = np.ones(len(sample)) if labels.mass is None else labels.mass
    features = {feature.column: feature for feature in data.features}
    penalised = options.method in PENALISED
    design, findings = build_design(data.terms, features, sample.inputs, mass, upload.limits, penalised=penalised)
    problem = Problem(design, data.terms, labels, options)
    fit = fit_model(problem)
    scorer = Scorer(build_artifact(data, problem, fit))
    artifact = scorer.artifact
    log_odds = scorer.log_odds(sample.inputs)
    fitted = sample.scored(logistic(log_odds))
    findings = data.findings + findings + separation_findings(problem, fit)

    stage("validating")
    validated, notes = _validate(data, problem, fit, scorer)

    stage("diagnosing")
    effects, sampled = marginal_effects(scorer, design, sample, log_odds)
    inflation, ranked = variance_inflation(problem, fit), by_strength(scorer, sample)
    findings += notes + diagnostics.few_events(artifact, sample) + diagnostics.collinear(artifact, inflation)
    findings += residuals.nonlinear(data, problem, fit) + residuals.influential(data, problem, fit)
    findings += diagnostics.group_features(data, artifact) + sampled
    summary = Summary(
        method=fit.method,
        threshold=artifact.threshold,
        confidence=options.confidence,
        description=options.description,
        tags=options.tags,
        target=data.target,
        features=artifact.features,
        data=DataSummary(
            rows=data.table_rows,
            rows_used=data.rows_used,
            positives=labels.positives,
            observations=labels.n,
            sha256=digest,
        ),
        coefficients=coefficient_table(scorer),
        fit=fit_statistics(problem, fit),
        marginal_effects=effects,
        collinearity=inflation,
        profiles=feature_profiles(scorer, sample, fitted.score, ranked),
        findings=findings,
    )
    del problem, design

    stage("evaluating")
    sets = (
        {"fitted": fitted}
        if validated is None
        else {"fitted": replace(fitted, groups=(), folds=None), "validated": validated}
    )
    sets = dict(zip(sets, parallel(Scores.in_order, sets.values(), len(fitted)), strict=True))
    summary = apply_threshold(summary, sets, options.rule, random_folds=not options.fold_column)
    assert summary.evaluation is not None
    assert summary.apparent is not None
    leaking = any(finding.code == "possible_leakage" for finding in findings)
    summary.findings += diagnostics.fit_quality(
        summary.evaluation, summary.apparent.metrics, ranked, leak_reported=leaking
    )
    return new_version(options.model, options.promote, artifact, summary, sets, fingerprint(data))
