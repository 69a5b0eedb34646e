"""Marginal effects on the probability, with delta-method intervals.

An effect is a vector: its value, then its gradient with respect to the centred coefficients.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from app.errors import listing
from app.findings import info
from app.fitting.data import Sample
from app.fitting.fitted_model import MarginalEffects
from app.fitting.linear.design import Design
from app.fitting.schemas import MarginalEffect
from app.model.artifact import Feature
from app.model.scorer import Scorer
from app.model.terms import Inputs, basis
from app.model.values import Value
from app.numerics.arrays import Floats, logistic, sample_rows, sum_by
from app.numerics.intervals import critical_value, wald
from app.numerics.matrix import Matrix
from app.schema import Estimate

ROW_BUDGET = 3_000_000  # Rows times levels, for one column.
LEAST_ROWS = 10_000
COMPLEX_STEP = 1e-30  # f'(x) is Im f(x + ih) / h, to full precision.
INTERPOLATION_PRECISION = 1e9  # The reciprocal of the error.
NARROWEST_SHIFT = 1e-6
# Limits on two log-odds whose exponentials are multiplied, which must not overflow.
LARGEST_SHIFT = 300
LARGEST_REST = 400


class _Effect(NamedTuple):
    """The two effects of a column or a level, as vectors."""

    term: str
    average: Floats
    at_mean: Floats


class EffectVectors(NamedTuple):
    """All the effects, before their intervals."""

    terms: list[str]
    vectors: Floats  # For each term: the average effect, and that at the mean.
    sampled: list[str]  # The columns whose average is of some of the rows.


class _IndexedTerms:
    """The scorer's terms, indexed by the input columns that they use."""

    def __init__(self, scorer: Scorer) -> None:
        self.terms, self.artifact = scorer.terms, scorer.artifact
        starts = np.cumsum([1, *(len(term.coefficients) for term in self.artifact.terms)])
        self.spans = [slice(start, end) for start, end in pairwise(starts)]
        self.means = np.concatenate([[0.0], scorer.means])
        self.slopes = np.array([0.0, *(coefficient.estimate for coefficient in self.artifact.coefficients)])
        self.using: dict[str, list[int]] = {}
        for at, term in enumerate(self.artifact.terms):
            for column in dict.fromkeys(f.column for f in term.factors if f.kind != "missing"):
                self.using.setdefault(column, []).append(at)

    def kinds(self, column: str) -> list[str]:
        return [factor.kind for at in self.using[column] for factor in self.artifact.terms[at].factors]

    def is_simple(self, column: str) -> bool:
        """Whether the column enters once, as itself."""
        return self.kinds(column) in (["linear"], ["levels"])


def _with_value(inputs: Inputs, column: str, value: Value) -> Inputs:
    return Inputs(inputs.values | {column: value}, inputs.absent)


@dataclass
class _AverageEffects:
    """Effects averaged over rows."""

    model: _IndexedTerms
    design: Design
    matrix: Matrix
    inputs: Inputs
    log_odds: Floats
    shares: Floats  # The rows' weights, which sum to 1.

    def take(self, most: int) -> "_AverageEffects":
        rows = sample_rows(len(self.shares), most)
        if isinstance(rows, slice):
            return self
        shares = self.shares[rows] / self.shares[rows].sum()
        return _AverageEffects(
            self.model, self.design, self.matrix.take(rows), self.inputs.take(rows), self.log_odds[rows], shares
        )

    def _sums(self, vector: Floats) -> Floats:
        return self.design.centred_sums(self.matrix.sums(vector)[:, None])[:, 0]

    def _term_sums(self, at: int, inputs: Inputs, vector: Floats, *, slope: bool = False) -> Floats:
        """X.T @ vector over one term's columns, or over their derivatives."""
        term = self.model.terms[at]
        code, sums = term.layout.combination(inputs), np.zeros(term.layout.width + 1)
        for positions, column in zip(term.layout.positions, term.layout.columns(inputs), strict=True):
            values = vector if column is None else vector * (np.imag(column) / COMPLEX_STEP if slope else column)
            if np.ndim(code):
                sums[positions] += sum_by(code, values, len(positions))
            else:
                sums[positions[code or 0]] += values.sum()
        return sums[term.kept]

    @cached_property
    def _derivatives(self) -> tuple[Floats, Floats]:
        """The weighted first and second derivatives of the probability."""
        p = logistic(self.log_odds)
        first = p * (1 - p) * self.shares
        return first, first * (1 - 2 * p)

    @cached_property
    def _unit_slope(self) -> Floats:
        """The effect of a number whose coefficient is 1."""
        first, second = self._derivatives
        return np.concatenate([[first.sum()], self._sums(second)])

    def derivative(self, column: str) -> Floats:
        model = self.model
        if model.is_simple(column):
            at = model.spans[model.using[column][0]].start
            effect: Floats = self._unit_slope * model.slopes[at]
            effect[1 + at] += self._unit_slope[0]
            return effect
        first, second = self._derivatives
        nudged = _with_value(self.inputs, column, self.inputs.values[column] + COMPLEX_STEP * 1j)
        slope = sum(np.imag(model.terms[at](nudged)) for at in model.using[column]) / COMPLEX_STEP
        gradient = self._sums(second * slope)
        for at in model.using[column]:
            gradient[model.spans[at]] += self._term_sums(at, nudged, first, slope=True)
        return np.concatenate([[(first * slope).sum()], gradient])

    def probabilities(self, column: str, values: list[Value]) -> Floats:
        """For each value, the mean probability if every row had it, as the columns of a matrix."""
        model, using = self.model, self.model.using[column]
        settings = [_with_value(self.inputs, column, value) for value in values]
        rest = self.log_odds - sum(model.terms[at](self.inputs) for at in using)
        if model.is_simple(column):
            means, sums = self._shifted(rest, np.array([model.terms[using[0]](inputs) for inputs in settings]))
            own = [[self._term_sums(using[0], inputs, sums[:1, place])] for place, inputs in enumerate(settings)]
        else:
            means, sums, own = np.empty(len(values)), np.empty((self.matrix.width, len(values))), []
            for place, inputs in enumerate(settings):
                p = logistic(rest + sum(model.terms[at](inputs) for at in using))
                spread = p * (1 - p) * self.shares
                means[place], sums[:, place] = p @ self.shares, self.matrix.sums(spread)
                own.append([self._term_sums(at, inputs, spread) for at in using])
        gradients = self.design.centred_sums(sums)
        for place, parts in enumerate(own):
            for at, part in zip(using, parts, strict=True):
                gradients[model.spans[at], place] = part - sums[0, place] * model.means[model.spans[at]]
        return np.concatenate([means[None], gradients])

    def _shifted(self, rest: Floats, shifts: Floats) -> tuple[Floats, Floats]:
        """Setting a main effect shifts every row's log-odds alike. Many shifts are interpolated from a few."""
        middle, reach = (shifts.max() + shifts.min()) / 2, max(np.ptp(shifts) / 2, NARROWEST_SHIFT)
        # The logistic's poles lie π off the real line, which fixes how fast Chebyshev interpolation converges.
        count = 2 + int(np.log(INTERPOLATION_PRECISION) / np.arcsinh(np.pi / reach))
        nodes = middle + reach * chebpts1(count) if count < len(shifts) else shifts
        factors = np.exp(np.clip(middle - nodes, -LARGEST_SHIFT, LARGEST_SHIFT))

        def work(rows: slice, block: Matrix) -> Floats:
            found = np.empty((1 + block.width, len(nodes)))
            odds_against = np.exp(np.clip(-middle - rest[rows], -LARGEST_REST, LARGEST_REST))
            for place, factor in enumerate(factors):
                p = 1 / (1 + odds_against * factor)
                weighted = p * self.shares[rows]
                found[0, place], found[1:, place] = weighted.sum(), block.sums(weighted * (1 - p))
            return found

        found = np.asarray(sum(self.matrix.by_blocks(work)))
        if count < len(shifts):
            at_nodes, at_shifts = (chebvander((x - middle) / reach, count - 1) for x in (nodes, shifts))
            found = (at_shifts @ np.linalg.solve(at_nodes, found.T)).T
        return found[0], found[1:]


class _EffectsAtMean:
    """Effects for one imagined row: numbers at their means, and levels at their shares."""

    def __init__(self, model: _IndexedTerms, inputs: Inputs, shares: Floats) -> None:
        self.model = model
        values = {
            f.column: sum_by(inputs.values[f.column], shares, len(f.levels))
            if f.levels
            else inputs.values[f.column] @ shares
            for f in model.artifact.features
        }
        self.inputs = Inputs(values, {column: absent @ shares for column, absent in inputs.absent.items()})
        self.row = np.concatenate([[1.0], *(self._columns(at, self.inputs) for at in range(len(model.spans)))])

    def _columns(self, at: int, inputs: Inputs) -> Floats:
        features = self.model.artifact.by_column
        vectors = [
            inputs.values[f.column][features[f.column].contrasts] if f.kind == "levels" else np.array(basis(f, inputs))
            for f in self.model.artifact.terms[at].factors
        ]
        return np.asarray(reduce(lambda left, right: np.kron(right, left), vectors)[self.model.terms[at].kept])

    def _row(self, column: str, value: Value) -> tuple[Floats, float]:
        row = self.row.astype(np.result_type(value, np.float64))
        for at in self.model.using[column]:
            row[self.model.spans[at]] = self._columns(at, _with_value(self.inputs, column, value))
        return row, logistic(float(self.model.artifact.intercept.estimate + row.real @ self.model.slopes))

    def derivative(self, column: str) -> Floats:
        row, p = self._row(column, self.inputs.values[column] + COMPLEX_STEP * 1j)
        change = row.imag / COMPLEX_STEP
        slope = change @ self.model.slopes
        gradient = change + slope * (1 - 2 * p) * (row.real - self.model.means)
        return np.asarray(p * (1 - p) * np.concatenate([[slope], gradient]))

    def probabilities(self, column: str, values: list[Value]) -> Floats:
        rows = (self._row(column, value) for value in values)
        return np.column_stack([np.concatenate([[p], p * (1 - p) * (row - self.model.means)]) for row, p in rows])


def _contrasts(feature: Feature, average: _AverageEffects, at_mean: _EffectsAtMean) -> Iterator[_Effect]:
    column, count = feature.column, len(feature.levels)
    means = average.probabilities(column, list(range(count)) or [0.0, 1.0])
    typical = at_mean.probabilities(column, list(np.eye(count)) or [0.0, 1.0])
    base = feature.levels.index(feature.reference or "") if count else 0
    for at in feature.contrasts or [1]:
        name = f"{column}[{feature.levels[at]}]" if count else column
        yield _Effect(name, means[:, at] - means[:, base], typical[:, at] - typical[:, base])


def effect_vectors(scorer: Scorer, design: Design, sample: Sample, log_odds: Floats) -> EffectVectors:
    model, mass = _IndexedTerms(scorer), sample.outcomes.mass
    shares = np.full(len(sample), 1 / len(sample)) if mass is None else mass / mass.sum()
    average = _AverageEffects(model, design, design.matrix, sample.inputs, log_odds, shares)
    at_mean = _EffectsAtMean(model, sample.inputs, shares)
    effects: list[_Effect] = []
    sampled = []
    for feature in (f for f in scorer.artifact.features if f.column in model.using):
        column = feature.column
        if feature.levels or feature.binary:
            # A level inside an interaction takes a pass over the rows of its own.
            most = max(LEAST_ROWS, ROW_BUDGET // (len(feature.levels) or 2))
            rows = average if model.is_simple(column) else average.take(most)
            if rows is not average:
                sampled.append(column)
            effects += _contrasts(feature, rows, at_mean)
        else:
            is_infinite = feature.minimum == 0 and "sqrt" in model.kinds(column)  # The root's slope at zero.
            effects.append(
                _Effect(column, average.derivative(column) * (np.nan if is_infinite else 1), at_mean.derivative(column))
            )
    vectors = np.array([[effect.average, effect.at_mean] for effect in effects])
    return EffectVectors([effect.term for effect in effects], vectors.reshape(-1, 2, 2 + len(scorer.means)), sampled)


def _estimates(vectors: Floats, covariance: Floats | None, confidence: float) -> list[Estimate]:
    values, gradients = vectors[:, 0], vectors[:, 1:]
    errors: list[float | None] = [None] * len(values)
    if covariance is not None:
        errors = np.sqrt(np.maximum(((gradients @ covariance) * gradients).sum(axis=1), 0)).tolist()
    z = critical_value(confidence)
    return [wald(value, error, z) for value, error in zip(values.tolist(), errors, strict=True)]


def effects_table(effects: EffectVectors, covariance: Floats | None, confidence: float) -> MarginalEffects:
    """`covariance` is that of the parameters which the vectors have gradients for."""
    terms, vectors, sampled = effects
    averaged, typical = (_estimates(vectors[:, kind], covariance, confidence) for kind in range(2))
    table = [MarginalEffect(term=term, average=averaged[at], at_mean=typical[at]) for at, term in enumerate(terms)]
    message = (
        f"The average marginal effects of {listing(sampled)} are of a seeded sample of {LEAST_ROWS:,} rows or more."
    )
    return MarginalEffects(table, [info("sampled", message, sampled)] if sampled else [])


def marginal_effects(scorer: Scorer, design: Design, sample: Sample, log_odds: Floats) -> MarginalEffects:
    effects = effect_vectors(scorer, design, sample, log_odds)
    return effects_table(effects, scorer.covariance, scorer.artifact.confidence)
