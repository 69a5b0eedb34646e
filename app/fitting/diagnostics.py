"""Findings on the quality of any method's model. Each goes by the size of an effect, so that sound data raise none."""

import numpy as np

from app.errors import quote
from app.evaluation.schemas import Metrics
from app.evaluation.scores import Scores
from app.findings import Finding, warning
from app.fitting.methods import FitMethod
from app.fitting.options import TrainOptions
from app.numerics.arrays import sum_by

LEAKING_AUC = 0.99
WEAK_AUC = 0.6
OVERFIT_GAP = 0.08  # A sound model of nine terms on 300 rows often loses 0.05.
OVERFIT_SLOPE = 0.8
WEIGHT_ALLOWANCE = 4  # Set by simulation: uneven weights raise both the noise of the gap and its mean.
HOLDOUT_ALLOWANCE = 2  # Standard errors.
AUC_VARIANCE_DIVISOR = 15  # Mann and Whitney's 12 holds at an AUC of 0.5; the variance is less at the usual ones.
MOST_COLUMNS_NAMED = 10


def _auc_noise(scores: Scores) -> tuple[float, float]:
    """About the standard error of an AUC: on Kish's effective size of each outcome, and on its plain size."""
    plain = 1 / scores.positives + 1 / (scores.n - scores.positives)
    effective = plain
    if scores.weights is not None and scores.mass is not None:
        side = scores.outcome.view(np.uint8)
        effective = float((sum_by(side, scores.mass * scores.weights, 2) / sum_by(side, scores.mass, 2) ** 2).sum())
    return (effective / AUC_VARIANCE_DIVISOR) ** 0.5, (plain / AUC_VARIANCE_DIVISOR) ** 0.5


def _overfit_remedy(options: TrainOptions, method: FitMethod) -> str:
    if not method.is_plain_yes_no:
        return "Its probabilities are too extreme. Use fewer `features`, or collect more rows."
    if not method.is_penalised:
        return "Its probabilities are too extreme. Use fewer `features`, or method=ridge."
    if options.C is not None:
        return "Lower `C`, or leave it out to have it chosen."
    return "The penalty already allows for that. Go by the validated figures, and collect more rows."


def fit_quality(
    metrics: Metrics,
    validated: Scores,
    apparent: Metrics,
    ranked: list[str],
    options: TrainOptions,
    method: FitMethod,
    *,
    leak_reported: bool,
) -> list[Finding]:
    """Leakage, overfitting and weakness, from the validated AUC. `ranked` holds the features, strongest first."""
    auc, fitted = metrics.auc.value, apparent.auc.value
    if auc is None or fitted is None:
        return []
    findings = []
    if auc > LEAKING_AUC and not leak_reported:
        message = (
            f"An AUC of {auc:.4f} is rarely honest. If {quote(ranked[0])}, the strongest feature, or another is "
            "known only after the outcome, the model will fail in use: leave it out of `features`."
        )
        findings.append(warning("possible_leakage", message, ranked[:1]))
    # A holdout's AUC is noisy. Folds share their rows with the fit, so theirs cancels, but for what uneven weights add.
    effective, plain = _auc_noise(validated)
    allowance = WEIGHT_ALLOWANCE * (effective - plain) + (
        HOLDOUT_ALLOWANCE * plain if options.validation == "holdout" else 0
    )
    slope = metrics.calibration_slope.value
    if fitted - auc > OVERFIT_GAP + allowance and (slope is None or slope < OVERFIT_SLOPE):
        message = (
            f"The AUC is {fitted:.3f} on the fitted rows but {auc:.3f} in validation, so the model has learnt "
            f"noise. {_overfit_remedy(options, method)}"
        )
        findings.append(warning("overfit", message, ranked[::-1][:MOST_COLUMNS_NAMED]))
    if auc < WEAK_AUC:
        could_bend = method.is_plain_yes_no and not method.learns_terms
        remedy = "Add stronger features, or try method=gam." if could_bend else "Add stronger features."
        of_whom = " in new clusters" if method.has_random_intercept and options.test_from is None else ""
        message = f"An AUC of {auc:.3f}{of_whom} is little better than the 0.5 of chance. {remedy}"
        findings.append(warning("weak_model", message, ranked[:MOST_COLUMNS_NAMED]))
    return findings
