"""The steps of a training that differ with several outcomes. There is no threshold, so no scores are kept."""

import math
from typing import NamedTuple

from app.evaluation.confusion import count_confusion
from app.evaluation.metrics import FEWEST_TO_RANK, Cutoff, performance
from app.evaluation.outcomes import Outcomes
from app.evaluation.schemas import Source
from app.evaluation.several import evaluate_outcomes, scores_of_outcome
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import Finding
from app.fitting import diagnostics
from app.fitting.data import TrainingData
from app.fitting.fitted_model import FittedOutcomes, fit_outcomes
from app.fitting.observed_rates import by_strength
from app.fitting.options import TrainOptions
from app.monitoring.outcome_freezing import freeze_outcomes_reference
from app.numerics.arrays import Floats
from app.numerics.intervals import critical_value
from app.numerics.threads import beside
from app.schema import Estimate
from app.tables.limits import Limits
from app.workers.progress import stage
from app.workflows.fingerprint import fingerprint
from app.workflows.summaries import provenance_of_fit, summary_of_fit
from app.workflows.versions import Draft


class _Validation(NamedTuple):
    """The rows that a version is evaluated on, and their probabilities."""

    source: Source
    rows: Outcomes
    probabilities: Floats
    findings: list[Finding]


def _validate(data: TrainingData, model: FittedOutcomes, fitted: Floats) -> _Validation:
    if data.held_out is not None:
        return _Validation("holdout", data.held_out.outcomes, model.scorer.probabilities(data.held_out.inputs), [])
    if data.fitted.outcomes.folds is None:
        return _Validation("training", data.fitted.outcomes, fitted, [])
    return _Validation("cross_validation", data.fitted.outcomes, *model.out_of_fold())


def _quality(
    data: TrainingData,
    options: TrainOptions,
    model: FittedOutcomes,
    fitted: Floats,
    validation: _Validation,
    evaluation: OutcomesEvaluation,
    *,
    leak_reported: bool,
) -> list[Finding]:
    """Judged on the outcome that the model ranks best. A middle outcome is hard to rank, however good the model."""
    each = list(evaluation.by_outcome.values())
    common = [at for at, own in enumerate(each) if FEWEST_TO_RANK <= own.positives <= own.n - FEWEST_TO_RANK]
    best = max(common or range(len(each)), key=lambda at: each[at].metrics.auc.value or 0.0)
    on_fitted = scores_of_outcome(data.fitted.outcomes, fitted, best).in_order()
    cutoff = Cutoff(math.inf, critical_value(options.confidence), probabilities=False)
    return diagnostics.fit_quality(
        each[best].metrics,
        scores_of_outcome(validation.rows, validation.probabilities, best),
        performance(on_fitted, count_confusion(on_fitted, cutoff.threshold), cutoff).metrics,
        by_strength(model.scorer, data.fitted),
        options,
        options.fit_method,
        leak_reported=leak_reported,
    )


def draft_of_outcomes(data: TrainingData, options: TrainOptions, digest: str, limits: Limits) -> Draft:
    limits.check_probabilities(data.table_rows, len(data.target.outcomes))
    stage("fitting")
    model = fit_outcomes(data, options, limits)
    fitted = model.scorer.probabilities(data.fitted.inputs)

    stage("validating")
    with beside(model.describe, len(data.fitted)) as described:
        validation = _validate(data, model, fitted)
        reference = freeze_outcomes_reference(
            model.scorer, data.fitted.inputs, data.fitted.outcomes, validation.rows, validation.probabilities
        )
        stage("diagnosing")
        summary = summary_of_fit(data, options, model.scorer, described(), digest)

    stage("evaluating")
    provenance, cluster = provenance_of_fit(data, options), [options.cluster] if options.cluster else []
    summary.evaluation = evaluation = evaluate_outcomes(
        validation.rows, validation.probabilities, data.target, validation.source, options.confidence, cluster
    )
    if provenance.folds == "random":
        for own in evaluation.by_outcome.values():
            own.metrics.calibration_intercept = Estimate()  # Random folds force it to zero, so it says nothing.
    leak_reported = any(finding.code == "possible_leakage" for finding in summary.findings)
    summary.findings += validation.findings + evaluation.findings
    summary.findings += _quality(data, options, model, fitted, validation, evaluation, leak_reported=leak_reported)
    return Draft(
        model.scorer.artifact.model_copy(update={"reference": reference}),
        summary,
        provenance,
        fingerprint=fingerprint(data),
    )
