"""How far a mixed model's errors go together: a cluster's rows share whatever it does not know of their intercept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.evaluation.scores import Scores
from app.model.scorer import Scorer
from app.model.values import BLANK
from app.monitoring.design_effects import outcome_clustering_effect, weighting_effect
from app.numerics.arrays import TINY, sum_by
from app.numerics.random_intercept import ATTENUATION
from app.tables.levels import label_text


def effect_of_named_clusters(scorer: Scorer, ids: Sequence[str | None], scores: Scores) -> float | None:
    """The larger of what the rows show and what the model expects, since a few clusters cannot show it.

    None if most rows name no cluster.
    """
    intercept, reference, find = scorer.artifact.random_intercept, scorer.artifact.reference, scorer.rules.find_cluster
    assert intercept is not None
    assert find is not None
    ids = list(map(label_text, ids))
    code_of = {name: code for code, name in enumerate(dict.fromkeys(ids))}
    positions = np.array(list(map(find, code_of)), np.intp)
    codes = np.fromiter(map(code_of.__getitem__, ids), np.intp, len(ids))
    is_named = positions[codes] != BLANK
    if is_named.mean() < 0.5:
        return None

    mass = scores.mass_or_ones
    spread, variance = scores.score * (1 - scores.score), intercept.std_deviation**2
    rows_learnt_from = 0.0 if reference is None else reference.rows / max(intercept.clusters, 1)
    learnt = np.where(positions >= 0, rows_learnt_from * np.average(spread, weights=mass), 0.0)
    left = variance / (1 + variance * learnt)  # Of each cluster's intercept, given its training rows.
    information = mass * spread * is_named
    pairs = np.square(sum_by(codes, information)) - sum_by(codes, information * spread)
    shared = (left / (1 + ATTENUATION * left)) @ pairs / max(float(mass @ spread), TINY)
    clusters = np.where(is_named, codes, len(positions) + np.arange(len(codes)))
    shown = outcome_clustering_effect(replace(scores, clusters=clusters)) or 1.0
    return max(1 + float(shared) / weighting_effect(scores), shown)
