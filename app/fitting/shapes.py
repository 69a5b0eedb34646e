"""An additive model as people read it: each column's effect along its values, and each pair's as a grid."""

from collections.abc import Mapping

import numpy as np

from app.fitting.data import Sample
from app.fitting.schemas import PairShape, Shape, ShapePoint
from app.model.artifact import Artifact, Factor, Feature
from app.model.scored_terms import ScoredTerm
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.numerics.arrays import Floats, sample_rows
from app.numerics.intervals import critical_value, wald
from app.tables.levels import MISSING

IMPORTANCE_ROWS = 50_000


def _knots(artifact: Artifact, feature: Feature) -> list[float]:
    """Where the column's own curve bends; or, if it has none, its one value."""
    for term in artifact.terms:
        if term.columns == [feature.column] and term.factors[0].kind == "curve":
            return term.factors[0].knots
    return [feature.median or 0.0]


def shape_inputs(artifact: Artifact, feature: Feature) -> Inputs:
    """A row for each point of the column's shape: its levels; or its knots, then a missing value if it takes one."""
    name = feature.column
    if feature.levels:
        return Inputs({name: np.arange(len(feature.levels))}, {})
    knots = _knots(artifact, feature)
    if not feature.nullable:
        return Inputs({name: np.array(knots)}, {})
    return Inputs({name: np.array([*knots, feature.median])}, {name: np.append(np.zeros(len(knots)), 1.0)})


def _effect(terms: list[ScoredTerm], inputs: Inputs) -> Floats:
    """Measured from its mean in training."""
    return np.asarray(sum(term(inputs) - term.mean for term in terms))


def _importance(terms: list[ScoredTerm], sample: Sample | None) -> float | None:
    if sample is None:
        return None
    rows, mass = sample_rows(len(sample), IMPORTANCE_ROWS), sample.outcomes.mass
    return float(
        np.average(np.abs(_effect(terms, sample.inputs.take(rows))), weights=None if mass is None else mass[rows])
    )


def describe_shapes(scorer: Scorer, sample: Sample | None = None, std_errors: Mapping[str, Floats] = {}) -> list[Shape]:
    """An imported model has neither rows nor standard errors."""
    artifact, z, shapes = scorer.artifact, critical_value(scorer.artifact.confidence), []
    for feature in artifact.features:
        name = feature.column
        terms = [scored for term, scored in zip(artifact.terms, scorer.terms, strict=True) if term.columns == [name]]
        if not terms:
            continue
        effects = _effect(terms, shape_inputs(artifact, feature)).tolist()
        values: list[float | str] = [*feature.levels] or [*_knots(artifact, feature), MISSING]
        errors = std_errors[name].tolist() if name in std_errors else [None] * len(effects)
        points = [
            ShapePoint(value=value, log_odds=wald(effect, error, z))
            for value, effect, error in zip(values, effects, errors, strict=False)
        ]
        shapes.append(Shape(column=name, importance=_importance(terms, sample), curve=points))
    return sorted(shapes, key=lambda shape: -(shape.importance or 0))


def _axis(factor: Factor, feature: Feature) -> list[float | str]:
    return [*factor.knots] if factor.kind == "curve" else [*factor.bin_names(feature)]


def describe_pairs(scorer: Scorer, sample: Sample | None = None) -> list[PairShape]:
    artifact, pairs = scorer.artifact, []
    for term, scored in zip(artifact.terms, scorer.terms, strict=True):
        if term.is_grid:
            first, second = (_axis(factor, artifact.by_column[factor.column]) for factor in term.factors)
            grid = scored.estimates.reshape(len(second), len(first)).T - scored.mean
            importance = _importance([scored], sample)
            pairs.append(
                PairShape(columns=term.columns, importance=importance, values=[first, second], log_odds=grid.tolist())
            )
    return sorted(pairs, key=lambda pair: -(pair.importance or 0))
