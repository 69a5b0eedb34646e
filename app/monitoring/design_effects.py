"""How many weighted or clustered rows are worth one independent row."""

import numpy as np

from app.evaluation.outcomes import Outcomes
from app.evaluation.scores import Scores
from app.monitoring.counts import Binning, SeenRows
from app.numerics.arrays import TINY, Floats, sum_by

CLUSTER_SETS = 50


def weighting_effect(rows: Outcomes) -> float:
    """Kish's. A count stands for that many rows, so it has none."""
    if rows.weights is None or rows.mass is None:
        return 1.0
    return float(rows.mass @ rows.weights / rows.mass.sum())


def _dispersion(table: Floats) -> float:
    """Pearson's statistic for each degree of freedom, which is about 1 if the table's rows are independent samples."""
    table = table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]
    if min(table.shape) < 2:
        return 1.0
    expected = np.maximum(np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum(), TINY)
    return float((np.square(table - expected) / expected).sum() / ((table.shape[0] - 1) * (table.shape[1] - 1)))


def clustering_effects(binning: Binning, seen: SeenRows, rows: Outcomes) -> list[float] | None:
    """For each score and then each feature, beyond that of the weights: how far sets of whole clusters differ in bins.

    A patient's sex is the same at every visit and their pulse is not, so each column has its own.
    """
    if rows.clusters is None:
        return None
    sets = np.unique_inverse(rows.clusters).inverse_indices % CLUSTER_SETS
    counts = binning.count_parts(seen, sets, rows.mass)
    features = np.array([own.feature_bins for own in counts])
    scores = np.array([own.score_bins for own in counts])
    tables = [*(scores[:, span] for span in binning.score_spans), *(features[:, span] for span in binning.spans)]
    return [max(_dispersion(table) / weighting_effect(rows), 1.0) for table in tables]


def outcome_clustering_effect(scores: Scores) -> float | None:
    """On the sum of the outcomes less their probabilities, beyond that of the weights."""
    if scores.clusters is None:
        return None
    mass = scores.mass_or_ones
    residuals = scores.outcome - scores.score
    residuals -= np.average(residuals, weights=mass)
    clustered = np.square(sum_by(scores.clusters, mass * residuals)).sum()
    return max(float(clustered / max(mass @ np.square(residuals), TINY)) / weighting_effect(scores), 1.0)
