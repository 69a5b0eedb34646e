"""The card that an artifact holds, as people read it."""

import numpy as np

from app.errors import quote
from app.fitting.data import Sample
from app.fitting.schemas import Scorecard, ScorecardBin, ScorecardFeature
from app.fitting.scorecard.points import GRAIN, REACH, point_unit, scale_fault
from app.model.scorer import Scorer
from app.numerics.arrays import Ints, sum_by
from app.numerics.optimal_bins import Totals

BASE_TOLERANCE = 1e-3  # In points. The intercept is the multiple of GRAIN nearest to a whole base.


def card_fault(scorer: Scorer) -> str | None:
    """Why an artifact is no scorecard, if it is none."""
    artifact, scale = scorer.artifact, scorer.artifact.points
    if scale is None:
        return "a scorecard needs its scale of `points`"
    if fault := scale_fault(scale):
        return fault
    is_binned = all([factor.kind for factor in term.factors] == ["bins"] for term in artifact.terms)
    if not is_binned or len(artifact.terms) != len(artifact.features):
        return "a scorecard has one term of bins for each feature, and no other"
    intercept, unit = artifact.intercept.estimate, point_unit(scale)
    if abs(intercept) + sum(np.abs(term.estimates).max() for term in scorer.terms) >= REACH:
        return f"a scorecard's log-odds stay within {REACH:g} of 0"
    for term, scored in zip(artifact.terms, scorer.terms, strict=True):
        if (np.round(scored.estimates / unit) * unit != scored.estimates).any():
            return f"the coefficients of {quote(term.name)} are not whole points of {unit!r} each"
    base = scale.points_at(intercept)
    if intercept % GRAIN or abs(base - round(base)) > BASE_TOLERANCE:
        return "the intercept is not a whole number of points"
    return None


def _with_rows(feature: ScorecardFeature, bins: Ints, sample: Sample) -> ScorecardFeature:
    """Rates and evidence are weighted. A bin of one outcome gets the finite evidence that the search gave it."""
    outcomes, size = sample.outcomes, len(feature.bins)
    negatives, positives = sum_by(2 * bins + outcomes.outcome, outcomes.mass, 2 * size).reshape(-1, 2).T
    totals, has_both = Totals(positives.sum(), negatives.sum()), (positives > 0) & (negatives > 0)
    of_positives, of_negatives = positives / totals.positives, negatives / totals.negatives
    evidence = 0.0 - totals.relative_log_odds(positives, negatives)  # Negation would give -0.
    evidence[has_both] = np.log(of_negatives[has_both] / of_positives[has_both])
    counts, mass = sum_by(bins, outcomes.counts, size), positives + negatives
    lines = [
        ScorecardBin(
            bin=line.bin,
            n=round(counts[at]),
            event_rate=positives[at] / mass[at] if mass[at] else None,
            weight_of_evidence=evidence[at] if mass[at] else None,
            points=line.points,
        )
        for at, line in enumerate(feature.bins)
    ]
    value = float((of_negatives - of_positives) @ evidence)
    return ScorecardFeature(column=feature.column, information_value=value, bins=lines)


def describe_card(scorer: Scorer, sample: Sample | None = None) -> Scorecard:
    """Without rows, it has points only. With them, the columns of most information value come first."""
    artifact, scale, features = scorer.artifact, scorer.artifact.points, []
    assert scale is not None
    for term, scored in zip(artifact.terms, scorer.terms, strict=True):
        (factor,) = term.factors
        names, points = factor.bin_names(artifact.by_column[factor.column]), scored.estimates / point_unit(scale)
        lines = [
            ScorecardBin(bin=name, n=None, event_rate=None, weight_of_evidence=None, points=round(own))
            for name, own in zip(names, points, strict=True)
        ]
        feature = ScorecardFeature(column=factor.column, information_value=None, bins=lines)
        if sample is not None:
            feature = _with_rows(feature, scored.layout.combination(sample.inputs), sample)
        features.append(feature)
    features.sort(key=lambda feature: -(feature.information_value or 0))
    return Scorecard(base=round(scale.points_at(artifact.intercept.estimate)), features=features)
