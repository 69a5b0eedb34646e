"""From inputs to log-odds and probabilities, and to the parts that they are made of."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.model.artifact import Artifact
from app.model.inputs import InputRules
from app.model.scored_terms import scored_term
from app.model.terms import Inputs
from app.model.values import Value, whole
from app.numerics.arrays import Floats, logistic
from app.numerics.intervals import critical_value

EXPLAINED_CELLS = 2**21  # Of the design, at a time.


@dataclass(frozen=True)
class Explanation:
    """Each row's log-odds as a baseline plus a part for each term, and the interval of its probability."""

    baseline: float
    terms: list[str]
    contributions: Floats  # (terms, rows)
    low: Floats | None = None
    high: Floats | None = None


class Scorer:
    """An artifact, laid out for scoring.

    A model has three parts: `rules` give its inputs, `log_odds` is its linear predictor, and `head` turns that into
    the probability of the positive outcome. `scorer_of` in `kinds.py` gives the subclass that an artifact needs.
    """

    why_no_parts: str | None = None  # If its log-odds are not a sum of terms, the refusal of `explain` and `reasons`.

    def __init__(self, artifact: Artifact) -> None:
        self.artifact = artifact
        self.head: Callable[[Value], Value] = logistic
        self.terms = [scored_term(term, artifact.by_column) for term in artifact.terms]
        # Most terms are a number times a slope, or a level's own coefficient, and need nothing more general.
        self._plain, self._levels, self._others = [], [], []
        for term, scored in zip(artifact.terms, self.terms, strict=True):
            kinds = [factor.kind for factor in term.factors]
            if kinds == ["linear"]:
                self._plain.append((term.columns[0], scored.slopes[0]))
            elif kinds == ["levels"]:
                self._levels.append((term.columns[0], scored.tables[0], scored.tables[0].tolist()))
            else:
                self._others.append(scored)

    @cached_property
    def rules(self) -> InputRules:
        return InputRules(self.artifact)

    def log_odds(self, inputs: Inputs) -> Value:
        """Summed term by term, not by BLAS, whose order of addition depends on the size of the batch."""
        total: Value = self.artifact.intercept.estimate
        values = inputs.values
        for column, slope in self._plain:
            total += slope * values[column]
        for term in self._others:
            total += term(inputs)
        for column, array, floats in self._levels:
            code = values[column]
            total += floats[code] if type(code) is int else array[code]
        return total

    def monitored_scores(self, inputs: Inputs, probability: Floats) -> Floats:
        """The scores whose drift is watched, given those that were answered."""
        return probability

    def points(self, log_odds: Value) -> Value:
        """For a model with a scale of points. A scorecard's are whole, so rounding takes off only a float's error."""
        scale = self.artifact.points
        assert scale is not None
        points = scale.points_at(log_odds)
        return whole(points) if self.artifact.is_card else points

    @cached_property
    def covariance(self) -> Floats | None:
        """Of the log-odds at the columns' means, and of the slopes."""
        rows = self.artifact.covariance
        if rows is None:
            return None
        lower = np.zeros((len(rows), len(rows)))
        lower[np.tril_indices(len(rows))] = np.concatenate(rows)
        return lower + np.tril(lower, -1).T

    @cached_property
    def means(self) -> Floats:
        return np.array([coefficient.mean for coefficient in self.artifact.coefficients])

    def _std_errors(self, inputs: Inputs, height: int, covariance: Floats) -> Floats:
        errors = np.empty(height)
        size = max(1, EXPLAINED_CELLS // len(covariance))
        for start in range(0, height, size):
            some, count = inputs.take(slice(start, start + size)), min(size, height - start)
            design = np.concatenate([np.ones((1, count)), *(t.layout.dense(some, count)[t.kept] for t in self.terms)])
            design[1:] -= self.means[:, None]
            errors[start : start + size] = np.sqrt(np.maximum(np.einsum("ij,ij->j", covariance @ design, design), 0))
        return errors

    @property
    def mean_log_odds(self) -> float:
        """Over the training rows."""
        return self.artifact.intercept.estimate + sum(term.mean for term in self.terms)

    def parts(self, inputs: Inputs) -> Explanation:
        """Each term's part, measured from its training mean."""
        return Explanation(
            baseline=self.mean_log_odds,
            terms=[term.name for term in self.artifact.terms],
            contributions=np.array([term(inputs) - term.mean for term in self.terms]),
        )

    def explain(self, inputs: Inputs, log_odds: Floats) -> Explanation:
        """The parts, and the Wald interval of the probability."""
        parts = self.parts(inputs)
        if self.covariance is None:
            return parts
        reach = critical_value(self.artifact.confidence) * self._std_errors(inputs, len(log_odds), self.covariance)
        return replace(parts, low=self.head(log_odds - reach), high=self.head(log_odds + reach))
