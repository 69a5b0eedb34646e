"""Findings on any method's model. Each goes by the size of an effect, so that sound data raise none."""

import numpy as np

from app.errors import listing, quote
from app.evaluation.schemas import Metrics
from app.evaluation.scores import Scores
from app.findings import Cause, Finding, Note, by_cause, info, warning
from app.fitting.data import Sample
from app.fitting.methods import FitMethod
from app.fitting.options import TrainOptions
from app.model.artifact import Artifact, Feature
from app.numerics.arrays import TINY, Floats, Ints, evenly_spaced, sample_rows, sum_by
from app.tables.cells import normalised

LEAKING_AUC = 0.99
WEAK_AUC = 0.6
OVERFIT_GAP = 0.08  # A sound model of nine terms on 300 rows often loses 0.05.
OVERFIT_SLOPE = 0.8
WEIGHT_ALLOWANCE = 4  # Set by simulation: uneven weights raise both the noise of the gap and its mean.
HOLDOUT_ALLOWANCE = 2  # Standard errors.
AUC_VARIANCE_DIVISOR = 15  # Mann and Whitney's 12 holds at an AUC of 0.5; the variance is less at the usual ones.
MOST_COLUMNS_NAMED = 10
GLANCE_ROWS = 5000
PROXY_ROWS = 50_000
PROXY_BINS = 10
LEAST_LEVEL_ROWS = 20
LEAST_LEVEL_SHARE = 0.02
CHANCE_GAIN = 0.7  # The log-likelihood that each further bin gains by chance: 0.5 on average, and a margin.
PROXY_SHARE = 0.3  # Of the uncertainty about a level, removed by knowing the feature.
PROXY = Cause(
    "proxy",
    "warning",
    "So the model can treat the groups differently even without their column. Train without the proxy in `features`, "
    "and compare the groups' errors.",
)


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


def binned(feature: Feature, values: Floats | Ints, count: int) -> Ints:
    """Levels as they are; numbers in up to `count` bins of about equal size, with tied values together."""
    if feature.levels:
        return values.astype(np.intp, copy=False)
    glance = np.sort(values[evenly_spaced(len(values), GLANCE_ROWS)])
    cuts = np.unique(glance if len(np.unique(glance)) <= count else glance[np.arange(1, count) * len(glance) // count])
    return np.asarray(sum((values > cut).view(np.uint8) for cut in cuts), np.intp)


def _uncertainty_removed(bins: Ints, codes: Ints, size: int, counts: Floats | None) -> float:
    """The most that the bins tell about any one sizeable level: Theil's U, less the part that chance would give."""
    cells = sum_by(bins * size + codes, counts, (int(bins.max()) + 1) * size).reshape(-1, size)
    cells = cells[cells.any(axis=1)]
    totals, total = cells.sum(axis=1, keepdims=True), cells.sum()
    smaller_side = np.minimum(cells.sum(axis=0), total - cells.sum(axis=0))
    cells = cells[:, smaller_side >= max(LEAST_LEVEL_ROWS, LEAST_LEVEL_SHARE * total)]

    def entropy(hits: Floats, tries: Floats | float) -> Floats:
        return np.asarray(-sum(part * np.log(np.maximum(part / tries, TINY)) for part in (hits, tries - hits)))

    before = entropy(cells.sum(axis=0), total)
    gain = before - entropy(cells, totals).sum(axis=0) - (len(totals) - 1) * CHANCE_GAIN
    return float((gain / before).max(initial=0))


def group_features(sample: Sample, artifact: Artifact) -> list[Finding]:
    """Group columns that are features, and features that stand in for a group."""
    outcomes, features = sample.outcomes, {normalised(feature.column): feature for feature in artifact.features}
    if not outcomes.groups:
        return []
    findings, rows = [], sample_rows(len(outcomes), PROXY_ROWS)
    if direct := list(
        dict.fromkeys(c for group in outcomes.groups for c in group.sources if normalised(c) in features)
    ):
        message = (
            f"{listing(direct)} is both a group and a feature, so people who differ only in it get different scores. "
            "Leave it out of `features` unless that is intended and lawful."
        )
        findings.append(warning("group_is_feature", message, direct))
    bins = {key: binned(f, sample.inputs.values[f.column][rows], PROXY_BINS) for key, f in features.items()}
    counts = None if outcomes.counts is None else outcomes.counts[rows]
    notes = []
    for group in outcomes.groups:
        codes, own, size = group.codes[rows].astype(np.intp), set(map(normalised, group.sources)), len(group.levels)
        proxies = [
            features[k].column
            for k in bins
            if k not in own and _uncertainty_removed(bins[k], codes, size, counts) > PROXY_SHARE
        ]
        if proxies:
            fact = f"{listing(proxies)} largely reveals {quote(group.column)}."
            notes.append(Note(PROXY, [*proxies, *group.sources], fact))
    findings += by_cause(notes)
    if len(outcomes) > PROXY_ROWS:
        message = f"The check for proxies of a group used a seeded sample of {PROXY_ROWS:,} rows."
        findings.append(info("sampled", message, (column for group in outcomes.groups for column in group.sources)))
    return findings
