"""An additive model as people read it: each column's effect along its values, and each pair's as a grid."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from app.fitting.data import Sample
from app.fitting.schemas import PairShape, Shape, ShapePoint
from app.model.artifact import Artifact, Factor, Feature, Term
from app.model.scored_terms import ScoredTerm
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.numerics.arrays import Floats, sample_rows
from app.numerics.intervals import critical_value, wald
from app.tables.levels import MISSING

IMPORTANCE_ROWS = 50_000


def _knots(terms: list[Term], feature: Feature) -> list[float]:
    """Where the column's own curve bends; or, if it has none, its one value."""
    curves = (term.factors[0].knots for term in terms if term.factors[0].kind == "curve")
    return next(curves, [feature.median or 0.0])


def shape_inputs(terms: list[Term], feature: Feature) -> Inputs:
    """A row for each point of a column's shape: its levels; or its knots, then a missing value if it takes one.

    `terms` are those of that column alone.
    """
    name = feature.column
    if feature.levels:
        return Inputs({name: np.arange(len(feature.levels))}, {})
    knots = _knots(terms, feature)
    if not feature.nullable:
        return Inputs({name: np.array(knots)}, {})
    return Inputs({name: np.array([*knots, feature.median])}, {name: np.append(np.zeros(len(knots)), 1.0)})


def _effect(terms: list[ScoredTerm], inputs: Inputs) -> Floats:
    """Measured from its mean in training."""
    return np.asarray(sum(term(inputs) - term.mean for term in terms))


def _importance_in(sample: Sample | None) -> Callable[[list[ScoredTerm]], float | None]:
    """Gives the mean size of some terms' effect in these rows."""
    if sample is None:
        return lambda terms: None
    rows, mass = sample_rows(len(sample), IMPORTANCE_ROWS), sample.outcomes.mass
    inputs, weights = sample.inputs.take(rows), None if mass is None else mass[rows]
    return lambda terms: float(np.average(np.abs(_effect(terms, inputs)), weights=weights))


def terms_by_column(artifact: Artifact) -> dict[str, list[int]]:
    """The positions of the terms that have one column alone."""
    positions = defaultdict(list)
    for at, term in enumerate(artifact.terms):
        if len(term.columns) == 1:
            positions[term.columns[0]].append(at)
    return positions


def _shape_values(terms: list[Term], feature: Feature) -> list[float | str]:
    """The label of each row of `shape_inputs`."""
    if feature.levels:
        return [*feature.levels]
    return [*_knots(terms, feature), MISSING] if feature.nullable else [*_knots(terms, feature)]


def describe_shapes(
    scorer: Scorer, sample: Sample | None = None, std_errors: Mapping[str, Floats] | None = None
) -> list[Shape]:
    """An imported model has neither rows nor standard errors."""
    artifact, z, shapes = scorer.artifact, critical_value(scorer.artifact.confidence), []
    importance = _importance_in(sample)
    for name, positions in terms_by_column(artifact).items():
        feature = artifact.by_column[name]
        terms, scored = [artifact.terms[at] for at in positions], [scorer.terms[at] for at in positions]
        effects = _effect(scored, shape_inputs(terms, feature)).tolist()
        errors = [None] * len(effects) if std_errors is None else std_errors[name].tolist()
        points = [
            ShapePoint(value=value, log_odds=wald(effect, error, z))
            for value, effect, error in zip(_shape_values(terms, feature), effects, errors, strict=True)
        ]
        shapes.append(Shape(column=name, importance=importance(scored), curve=points))
    return sorted(shapes, key=lambda shape: -(shape.importance or 0))


def _axis(factor: Factor, feature: Feature) -> list[float | str]:
    return [*factor.knots] if factor.kind == "curve" else [*factor.bin_names(feature)]


def describe_pairs(scorer: Scorer, sample: Sample | None = None) -> list[PairShape]:
    artifact, importance, pairs = scorer.artifact, _importance_in(sample), []
    for term, scored in zip(artifact.terms, scorer.terms, strict=True):
        if term.is_grid:
            first, second = (_axis(factor, artifact.by_column[factor.column]) for factor in term.factors)
            grid = scored.estimates.reshape(len(second), len(first)).T - scored.mean
            size = importance([scored])
            pairs.append(
                PairShape(columns=term.columns, importance=size, values=[first, second], log_odds=grid.tolist())
            )
    return sorted(pairs, key=lambda pair: -(pair.importance or 0))
