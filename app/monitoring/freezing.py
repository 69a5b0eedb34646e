"""Freezing a version's bins, from the rows that it was fitted or recalibrated on."""

from functools import partial
from itertools import pairwise

import numpy as np

from app.evaluation.outcomes import Outcomes
from app.evaluation.scores import Scores
from app.model.artifact import Feature
from app.model.reference import Reference, ReferenceBins
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.monitoring.counts import Binning, SeenRows
from app.monitoring.design_effects import clustering_effects, outcome_clustering_effect
from app.numerics.arrays import Floats, sample_rows
from app.numerics.threads import parallel

DECILES = np.arange(1, 10) / 10
MOST_ROWS = 50_000  # More would move no index by as much as 0.001.


def decile_cuts(values: Floats, mass: Floats | None) -> list[float]:
    """Each is one of the values. One that fills a tenth of the rows alone, such as a 0, gets a band of its own."""
    if not len(values):
        return []
    if mass is None:
        ordered = np.sort(values)
        places = (DECILES * len(values)).astype(np.intp)
    else:
        order = np.argsort(values)
        ordered, ends = values[order], np.cumsum(mass[order])
        places = np.searchsorted(ends, DECILES * ends[-1], side="right").clip(max=len(values) - 1)
    lowest, deciles = ordered.item(0), ordered[places].tolist()
    spikes = [value for before, value in pairwise([lowest, *deciles]) if value == before]
    after_spikes = ordered.searchsorted(spikes, side="right")
    return sorted({*deciles, *ordered[after_spikes[after_spikes < len(ordered)]].tolist()} - {lowest})


def rows_worth(outcomes: Outcomes, *, is_sample: bool) -> float:
    """Kish's size. A count stands for that many rows, unless only some of the counted rows are here."""
    mass = outcomes.mass
    if mass is None:
        return len(outcomes)
    each = mass if is_sample else 1.0 if outcomes.weights is None else outcomes.weights
    return float(mass.sum() ** 2 / (mass * each).sum())


def feature_cuts_of(scorer: Scorer, inputs: Inputs, mass: Floats | None) -> list[list[float]]:
    def cuts_of(feature: Feature) -> list[float]:
        if feature.levels:
            return []
        if feature.binary:
            return [1.0]
        name = feature.column
        known = np.flatnonzero(inputs.absent[name] == 0) if name in inputs.absent else slice(None)
        return decile_cuts(inputs.values[name][known], None if mass is None else mass[known])

    features = scorer.artifact.features
    return parallel(cuts_of, features, len(inputs.values[features[0].column]))


def frozen_bins(cuts: list[float], bins: Floats, total: float, effect: float, rows: float) -> ReferenceBins:
    return ReferenceBins(cuts=cuts, shares=(bins / rows).tolist(), mean=total / rows, clustering_effect=effect)


def freeze_reference(scorer: Scorer, inputs: Inputs, outcomes: Outcomes) -> Reference:
    """`outcomes` has the rows' counts and weights, as the evaluation weighs them."""
    is_sample, rows = len(outcomes) > MOST_ROWS, sample_rows(len(outcomes), MOST_ROWS)
    inputs, outcomes = inputs.take(rows), outcomes.take(rows)
    mass, probability = outcomes.mass, scorer.head(scorer.log_odds(inputs))
    feature_cuts = feature_cuts_of(scorer, inputs, mass)
    binning = Binning(scorer, decile_cuts(probability, mass), feature_cuts)
    seen = SeenRows(inputs, probability, np.zeros(len(probability), np.bool_))
    counts = binning.count(seen, mass)
    score_effect, *effects = clustering_effects(binning, seen, outcomes) or [1.0] * (1 + len(feature_cuts))
    frozen = partial(frozen_bins, rows=counts.seen)
    feature_bins = [counts.feature_bins[span] for span in binning.spans]
    return Reference(
        rows=rows_worth(outcomes, is_sample=is_sample),
        clustering_effect=outcome_clustering_effect(Scores.of(outcomes, probability)) or 1.0,
        score=frozen(binning.score_cuts, counts.score_bins, counts.probability_sum, score_effect),
        features=list(map(frozen, feature_cuts, feature_bins, counts.contribution_sums.tolist(), effects)),
    )
