"""Observed and fitted rates along the main features. They are totals over ten rows or more, never a row."""

import numpy as np

from app.fitting.data import Sample
from app.fitting.schemas import FeatureProfile, ProfileBin
from app.fitting.spread import binned
from app.model.artifact import Feature
from app.model.outcomes_scorer import MultinomialScorer
from app.model.scorer import Scorer
from app.numerics.arrays import Floats, sample_rows, sum_by
from app.numerics.intervals import Proportion, critical_value, wilson

MOST_FEATURES = 9
MOST_BINS = 12
FEWEST_BINS = 3
ROWS_PER_BIN = 30
RARER_ROWS_PER_BIN = 4
MOST_LEVELS = 60
LEAST_ROWS = 10
PROFILE_ROWS = 100_000
STRENGTH_ROWS = 5000


def by_strength(scorer: Scorer, sample: Sample) -> list[str]:
    """The features, by how much their terms move the log-odds across the rows."""
    inputs = sample.inputs.take(sample_rows(len(sample), STRENGTH_ROWS))
    strengths: dict[str, float] = {}
    for equation in scorer.equations if isinstance(scorer, MultinomialScorer) else [scorer]:
        parts: dict[str, Floats | float] = {}
        for term in equation.terms:
            part = term(inputs)
            for column in term.columns:
                parts[column] = parts.get(column, 0.0) + part
        strengths = {column: max(float(np.std(own)), strengths.get(column, 0.0)) for column, own in parts.items()}
    return sorted(strengths, key=lambda column: -strengths[column])


def feature_profiles(scorer: Scorer, sample: Sample, fitted: Floats, ranked: list[str]) -> list[FeatureProfile]:
    rows = sample_rows(len(sample), PROFILE_ROWS)
    scores, z = sample.scored(fitted).take(rows), critical_value(scorer.artifact.confidence)
    events, expected = scores.mass_or_ones * scores.outcome, scores.mass_or_ones * scores.score
    count = int(np.clip(min(scores.n // ROWS_PER_BIN, scores.rarer_rows // RARER_ROWS_PER_BIN), FEWEST_BINS, MOST_BINS))

    def profile(feature: Feature) -> FeatureProfile:
        values = np.asarray(sample.inputs.values[feature.column][rows], np.float64)
        bins = binned(feature, values, count) + 1
        if feature.column in sample.inputs.absent:
            bins[sample.inputs.absent[feature.column][rows] > 0] = 0
        sizes = total = squares = sum_by(bins, scores.counts)
        if scores.weights is not None:
            total, squares = sum_by(bins, scores.mass), sum_by(bins, scores.mass_or_ones * scores.weights)
        hits, predicted = sum_by(bins, events), sum_by(bins, expected)
        centre = sum_by(bins, values if scores.mass is None else scores.mass * values)
        largest = [at for at in np.argsort(-sizes, kind="stable") if at and sizes[at] >= LEAST_ROWS][:MOST_LEVELS]
        return FeatureProfile(
            column=feature.column,
            bins=[
                ProfileBin(
                    label=feature.levels[at - 1] if feature.levels else None,
                    value=None if feature.levels else centre[at] / total[at],
                    n=int(sizes[at]),
                    observed=wilson(Proportion(hits[at] / total[at], total[at] ** 2 / squares[at]), z),
                    fitted=predicted[at] / total[at],
                )
                for at in sorted(largest)
            ],
        )

    profiles = [profile(scorer.artifact.by_column[column]) for column in ranked[:MOST_FEATURES]]
    return [found for found in profiles if len(found.bins) > 1]
