"""The differences between two scores of the same rows, with intervals that allow for the pairing."""

import math
from collections.abc import Sequence

import numpy as np

from app.evaluation.metrics import log_losses
from app.evaluation.outcomes import Outcomes
from app.numerics.arrays import Bools, Floats, sum_by
from app.numerics.intervals import wald
from app.schema import Estimate


def _std_error(rows: Outcomes, influence: Floats, strata: Sequence[Bools]) -> float | None:
    """Of a statistic whose error is the sum of each row's mass times its `influence`.

    The strata are samples of their own, each with its own correction of n / (n - 1). Clusters cut across them.
    """
    parts = rows.mass_or_ones * influence
    if rows.clusters is not None:
        if any(len(np.unique(rows.clusters[stratum])) < 2 for stratum in strata):
            return None
        count = len(np.unique(rows.clusters))
        return math.sqrt(np.square(sum_by(rows.clusters, parts)).sum() * count / (count - 1))
    counts, variance = np.ones(len(rows)) if rows.counts is None else rows.counts, 0.0
    for stratum in strata:
        size = counts[stratum].sum()
        if size < 2:
            return None
        variance += (np.square(parts[stratum]) / counts[stratum]).sum() * size / (size - 1)
    return math.sqrt(variance)


def _placements(rows: Outcomes, score: Floats) -> Floats:
    """For each row, the share of the other outcome's rows that it is ranked rightly against. A tie counts as half."""
    distinct, run = np.unique(score, return_inverse=True)
    negative, positive = sum_by(2 * run + rows.outcome, rows.mass, 2 * len(distinct)).reshape(-1, 2).T
    negatives_below = (np.cumsum(negative) - negative / 2) / negative.sum()
    positives_above = (np.cumsum(positive[::-1])[::-1] - positive / 2) / positive.sum()
    return np.asarray(np.where(rows.outcome, negatives_below[run], positives_above[run]))


def auc_difference(rows: Outcomes, first: Floats, second: Floats, z: float) -> Estimate:
    """The second AUC less the first, by DeLong, DeLong and Clarke-Pearson (1988). Clusters sum their placements."""
    if not rows.rarer_rows:
        return Estimate()
    mass, positive = rows.mass_or_ones, rows.outcome
    gains = _placements(rows, second) - _placements(rows, first)
    value = float(np.average(gains[positive], weights=mass[positive]))
    influence = (gains - value) / np.where(positive, mass[positive].sum(), mass[~positive].sum())
    found = wald(value, _std_error(rows, influence, [positive, ~positive]), z)
    if found.low is None or found.high is None:
        return found
    return Estimate(value=value, low=max(found.low, -1.0), high=min(found.high, 1.0))


def _mean(rows: Outcomes, values: Floats, z: float) -> Estimate:
    mass = rows.mass_or_ones
    mean = float(np.average(values, weights=mass))
    return wald(mean, _std_error(rows, (values - mean) / mass.sum(), [np.ones(len(rows), np.bool_)]), z)


def log_loss_difference(rows: Outcomes, first: Floats, second: Floats, z: float) -> Estimate:
    return _mean(rows, log_losses(second, rows.outcome) - log_losses(first, rows.outcome), z)


def brier_difference(rows: Outcomes, first: Floats, second: Floats, z: float) -> Estimate:
    return _mean(rows, np.square(second - rows.outcome) - np.square(first - rows.outcome), z)
