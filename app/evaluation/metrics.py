"""Every measure of one set of scores."""

import math
from dataclasses import dataclass, replace

import numpy as np

from app.evaluation.calibration import intercept_and_slope
from app.evaluation.confusion import RATES, ConfusionCounts
from app.evaluation.schemas import ClassAverage, ClassAverages, ClassReport, Direction, Metrics, Performance
from app.evaluation.scores import Runs, Scores
from app.numerics.arrays import Bools, Floats, finite
from app.numerics.intervals import wilson
from app.schema import Estimate

EPSILON = float(np.finfo(np.float64).eps)  # Probabilities are kept this far from 0 and 1, as in scikit-learn.
FEWEST_TO_RANK = 10  # Rows of each outcome.


@dataclass(frozen=True)
class Cutoff:
    """The threshold and confidence level of an evaluation, and what kind of scores it has.

    Under the direction `lower`, the scores and this threshold are negated, so that higher always means positive.
    """

    threshold: float
    z: float
    probabilities: bool
    direction: Direction = "higher"

    @property
    def stated_threshold(self) -> float:
        """The threshold on the scores as the caller has them."""
        return 0.0 - self.threshold if self.direction == "lower" else self.threshold


def _ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator is not None and denominator else None


def _from_counts(counts: ConfusionCounts) -> dict[str, float | None]:
    tn, fn, fp, tp = counts.cells
    recall, specificity = counts.share("recall"), counts.share("specificity")
    return {
        "balanced_accuracy": None if recall is None or specificity is None else (recall + specificity) / 2,
        "f1": _ratio(2 * tp, 2 * tp + fp + fn),
        "mcc": _ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        "enrichment": _ratio(counts.share("precision"), counts.share("prevalence")),
    }


def _area(runs: Runs, true_positives: Floats, negatives: float) -> tuple[float, Floats]:
    """The AUC of rows that have both outcomes; and the positives that beat a negative row at each score."""
    beating = true_positives - runs.positive / 2
    return min(float(runs.negative @ beating / (true_positives[0] * negatives)), 1.0), beating


def auc(runs: Runs) -> float | None:
    tp, fp = runs.flagged()
    return _area(runs, tp, fp[0])[0] if tp[0] and fp[0] else None


def _is_weighted_by_outcome(scores: Scores) -> bool:
    """Whether all rows of an outcome have one weight, as under `prevalence`. Such weights leave the AUC as it is."""
    weights = scores.weights
    return weights is not None and not any(np.ptp(weights[side]) for side in (scores.outcome, ~scores.outcome))


def ranking_metrics(scores: Scores, z: float) -> dict[str, Estimate]:
    runs = scores.runs
    tp, fp = runs.flagged()
    p, n = float(tp[0]), float(fp[0])
    found = {"average_precision": Estimate(value=_ratio(float(runs.positive @ (tp / (tp + fp))), p))}
    if not p or not n:
        return found | {"auc": Estimate(), "ks": Estimate()}
    found["ks"] = Estimate(value=float(np.abs(tp * (n / p) - fp).max() / n))
    area, beating = _area(runs, tp, n)
    if _is_weighted_by_outcome(scores):
        return found | {"auc": ranking_metrics(replace(scores, weights=None), z)["auc"]}
    if scores.weights is not None or scores.clusters is not None or min(p, n) < 2:
        return found | {"auc": Estimate(value=area)}
    # DeLong, DeLong and Clarke-Pearson (1988): the variance of each row's placement among the other outcome.
    variance = runs.negative @ np.square(beating - area * p) / (p * p * n * (n - 1))
    variance += runs.positive @ np.square(fp - runs.negative / 2 - (1 - area) * n) / (n * n * p * (p - 1))
    reach = z * math.sqrt(variance)
    return found | {"auc": Estimate(value=area, low=max(area - reach, 0.0), high=min(area + reach, 1.0))}


def _effective_size(scores: Scores) -> float:
    """How many independent rows these are worth: Kish's size, and no more than their clusters."""
    size = float(scores.n)
    if scores.weights is not None and scores.mass is not None:
        size = float(scores.mass.sum() ** 2 / (scores.mass @ scores.weights))
    return size if scores.clusters is None else min(size, len(np.unique(scores.clusters)))


def ranks_backwards(scores: Scores, area: Estimate, z: float) -> bool:
    """Whether the AUC lies under 0.5 by more than chance, on enough rows of each outcome to say so."""
    if area.value is None or area.value >= 0.5 or min(scores.positives, scores.n - scores.positives) < FEWEST_TO_RANK:
        return False
    if area.high is not None:
        return area.high < 0.5
    # With weights or clusters there is no DeLong interval. This is Mann and Whitney's variance under no association.
    variance = sum(1 / _effective_size(scores.take(side)) for side in (scores.outcome, ~scores.outcome)) / 12
    return area.value + z * math.sqrt(variance) < 0.5


def log_losses(probabilities: Floats, outcome: Bools) -> Floats:
    return np.asarray(-np.log(np.abs(np.clip(probabilities, EPSILON, 1 - EPSILON) - ~outcome)))


def probability_metrics(scores: Scores, z: float) -> dict[str, Estimate]:
    missed = scores.score - scores.outcome
    found = {
        "log_loss": Estimate(value=float(np.average(log_losses(scores.score, scores.outcome), weights=scores.mass))),
        "brier": Estimate(value=float(np.average(missed * missed, weights=scores.mass))),
    }
    if not scores.rarer_rows:
        return found
    clipped = np.clip(scores.score, EPSILON, 1 - EPSILON)
    intercept, slope = intercept_and_slope(scores, np.log(clipped / (1 - clipped)), z)
    return found | {"calibration_intercept": intercept, "calibration_slope": slope}


def _against_expected(scores: Scores, prevalence: Estimate) -> dict[str, Estimate]:
    mean = float(np.average(scores.score, weights=scores.mass))
    value, low, high = (finite(_ratio(rate, mean)) for rate in (prevalence.value, prevalence.low, prevalence.high))
    return {"mean_probability": Estimate(value=mean), "observed_expected": Estimate(value=value, low=low, high=high)}


def _class_report(counts: ConfusionCounts) -> tuple[list[ClassReport], ClassAverages]:
    cells = counts.confusion
    sides = ((cells.tn, cells.fn, cells.fp), (cells.tp, cells.fp, cells.fn))
    classes = [
        ClassReport(
            label=label,
            precision=_ratio(right, right + wrongly_in),
            recall=_ratio(right, right + wrongly_out),
            f1=_ratio(2 * right, 2 * right + wrongly_in + wrongly_out),
            support=right + wrongly_out,
        )
        for label, (right, wrongly_in, wrongly_out) in enumerate(sides)
    ]

    def average(weights: list[float]) -> ClassAverage:
        def mean(name: str) -> float | None:
            pairs = [(getattr(row, name), weight) for row, weight in zip(classes, weights, strict=True) if weight]
            return None if any(value is None for value, _ in pairs) else sum(v * w for v, w in pairs) / sum(weights)

        support = sum(row.support for row in classes)
        return ClassAverage(precision=mean("precision"), recall=mean("recall"), f1=mean("f1"), support=support)

    return classes, ClassAverages(macro=average([1, 1]), weighted=average([row.support for row in classes]))


def performance(scores: Scores, counts: ConfusionCounts, cutoff: Cutoff) -> Performance:
    measures = dict.fromkeys(Metrics.model_fields, Estimate())
    measures |= {rate: wilson(counts.rate(rate), cutoff.z) for rate in RATES}
    measures |= {name: Estimate(value=finite(value)) for name, value in _from_counts(counts).items()}
    measures |= ranking_metrics(scores, cutoff.z)
    if cutoff.probabilities:
        measures |= probability_metrics(scores, cutoff.z) | _against_expected(scores, measures["prevalence"])
    classes, averages = _class_report(counts)
    return Performance(
        n=scores.n,
        positives=scores.positives,
        confusion=counts.confusion,
        metrics=Metrics(**measures),
        classes=classes,
        class_averages=averages,
    )
