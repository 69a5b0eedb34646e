"""Scoring several outcomes: linear predictors, and the head that turns them into a probability for each.

Each equation is a yes/no logistic model in its own right, so `Scorer` does the sums.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, listing, quote
from app.model.artifact import Artifact, Coefficient
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.model.values import Value
from app.numerics.arrays import TINY, Floats, logistic
from app.tables.outcomes import Target


class SignedEquation(NamedTuple):
    """One of a model's equations, or with a sign of -1, its opposite."""

    position: int
    sign: int = 1


class EquationParts(NamedTuple):
    """Each equation's log-odds, as its baseline plus the parts of its terms."""

    equations: list[str]
    log_odds: Floats  # (equations, rows)
    baselines: list[float]
    terms: list[tuple[str | None, str]]  # For each contribution: its equation, unless all share it, and its term.
    contributions: Floats  # (terms, rows)


def _estimate_in(coefficient: Coefficient, equation: SignedEquation) -> Coefficient:
    estimate = coefficient.estimates[equation.position if coefficient.further else 0]
    return coefficient.model_copy(update={"estimate": equation.sign * estimate, "further": []})


def _as_yes_no(artifact: Artifact, equation: SignedEquation, target: Target) -> Artifact:
    terms = [
        term.model_copy(update={"coefficients": [_estimate_in(own, equation) for own in term.coefficients]})
        for term in artifact.terms
    ]
    intercept = _estimate_in(artifact.intercept, equation)
    return artifact.model_copy(update={"target": target, "intercept": intercept, "terms": terms, "covariance": None})


def _rows_of_covariance(artifact: Artifact, equation: SignedEquation) -> list[int]:
    rows, start = [], 0
    for coefficient in (artifact.intercept, *artifact.coefficients):
        rows.append(start + equation.position if coefficient.further else start)
        start += len(coefficient.estimates)
    return rows


def _down_the_outcomes(numbers: Floats, like: Value) -> Floats:
    """A number for each outcome, shaped to meet one row's value or a batch's."""
    return numbers if isinstance(like, float) else numbers[:, None]


class OutcomesScorer(Scorer, ABC):
    """Its arrays are (outcomes, rows), or (outcomes,) for one row in plain numbers. Its `terms` are the first
    equation's."""

    equation_names: list[str]

    @property
    @abstractmethod
    def slope_sets(self) -> Sequence[Scorer]:
        """A scorer for each different sum of terms among its equations."""

    @abstractmethod
    def at_the_mean(self) -> tuple[Floats, Floats]:
        """The probabilities where every term is at its training mean, and their (outcomes, slope sets) derivatives."""

    def gradient(self, positive: Sequence[int]) -> Floats:
        """How the log-odds of these outcomes against the rest move with each of `slope_sets`, at the training mean."""
        probabilities, derivatives = self.at_the_mean()
        is_positive = np.isin(np.arange(len(probabilities)), positive)
        sides = (is_positive, ~is_positive)
        yes, no = (derivatives[side].sum(axis=0) / (probabilities[side].sum() + TINY) for side in sides)
        return np.asarray(yes - no)

    @abstractmethod
    def probabilities(self, inputs: Inputs) -> Floats:
        """NaN in a row whose numbers are too large to score."""

    @abstractmethod
    def equation_parts(self, inputs: Inputs) -> EquationParts:
        """`inputs` are arrays."""

    @abstractmethod
    def equation_target(self, position: int) -> Target:
        """What that equation gives the log-odds of."""

    @abstractmethod
    def _equation_for(self, positive: list[int]) -> SignedEquation | None:
        """The one that gives the log-odds of these outcomes against all the rest, if one does."""

    def log_odds(self, inputs: Inputs) -> Value:
        target = self.artifact.target
        raise InvalidOption(
            f"This needs a yes/no question, and the model gives the probability of each outcome of "
            f"{quote(target.column)}: {listing(target.outcomes)}. Name those that count in `positive`."
        )

    def _yes_no(self, equation: SignedEquation, target: Target) -> Scorer:
        scorer = Scorer(_as_yes_no(self.artifact, equation, target))
        scorer.rules = self.rules
        if self.covariance is not None:
            rows = _rows_of_covariance(self.artifact, equation)
            scorer.covariance = self.covariance[np.ix_(rows, rows)]
        return scorer

    def equation(self, position: int) -> Scorer:
        return self._yes_no(SignedEquation(position), self.equation_target(position))

    def asked(self, positive: list[int]) -> Scorer:
        """The yes/no model of the outcomes at these rising positions, against the rest."""
        target = self.artifact.target
        if len(positive) == len(target.outcomes):
            raise InvalidOption(f"`positive` names every outcome of {quote(target.column)}, which leaves no question.")
        equation = self._equation_for(positive)
        return SumScorer(self, positive) if equation is None else self._yes_no(equation, target.question(positive))


class OrdinalScorer(OutcomesScorer):
    """Equation k gives the log-odds of an outcome above the k-th."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact)
        outcomes, intercepts = artifact.target.outcomes, np.array(artifact.intercept.estimates)
        self.equation_names = [f"{low}|{high}" for low, high in pairwise(outcomes)]
        self.offsets = intercepts - intercepts[0]  # Of each equation from the first.
        self._edges = np.array([np.inf, *self.offsets, -np.inf])
        self.gaps = -np.expm1(np.diff(self._edges))

    def first_log_odds(self, inputs: Inputs) -> Value:
        return Scorer.log_odds(self, inputs)

    def probabilities(self, inputs: Inputs) -> Floats:
        return self._given_first(self.first_log_odds(inputs))

    @property
    def slope_sets(self) -> Sequence[Scorer]:
        return [self]

    def at_the_mean(self) -> tuple[Floats, Floats]:
        first = float(self.mean_log_odds)
        probabilities, edges = self._given_first(first), self._edges + first
        return probabilities, (probabilities * (logistic(-edges[:-1]) - logistic(edges[1:])))[:, None]

    def _given_first(self, first: Value) -> Floats:
        """F(a) - F(b) is F(a) F(-b) (1 - exp(b - a)), which loses no digits where both are near 1."""
        edges = _down_the_outcomes(self._edges, first) + first
        return np.asarray(logistic(edges[:-1]) * logistic(-edges[1:]) * _down_the_outcomes(self.gaps, first))

    def equation_parts(self, inputs: Inputs) -> EquationParts:
        first = self.parts(inputs)
        return EquationParts(
            equations=self.equation_names,
            log_odds=self.offsets[:, None] + self.first_log_odds(inputs),
            baselines=(self.offsets + first.baseline).tolist(),
            terms=[(None, term) for term in first.terms],
            contributions=first.contributions,
        )

    def equation_target(self, position: int) -> Target:
        target = self.artifact.target
        return target.question(range(position + 1, len(target.outcomes)))

    def _equation_for(self, positive: list[int]) -> SignedEquation | None:
        count = len(self.artifact.target.outcomes)
        if positive == list(range(count - len(positive), count)):
            return SignedEquation(positive[0] - 1)
        return SignedEquation(positive[-1], -1) if positive == list(range(len(positive))) else None


class MultinomialScorer(OutcomesScorer):
    """Each outcome but the baseline has an equation, for its log-odds against the baseline."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact)
        outcomes = artifact.target.outcomes
        self.baseline = outcomes.index(artifact.baseline or "")
        self._modelled = [at for at in range(len(outcomes)) if at != self.baseline]
        self.equation_names = [outcomes[at] for at in self._modelled]
        self.equations = [
            Scorer(_as_yes_no(artifact, SignedEquation(position), self.equation_target(position)))
            for position in range(len(self._modelled))
        ]

    def probabilities(self, inputs: Inputs) -> Floats:
        return self._given([equation.log_odds(inputs) for equation in self.equations])

    @property
    def slope_sets(self) -> Sequence[Scorer]:
        return self.equations

    def at_the_mean(self) -> tuple[Floats, Floats]:
        probabilities = self._given([equation.mean_log_odds for equation in self.equations])
        return probabilities, (np.diag(probabilities) - np.outer(probabilities, probabilities))[:, self._modelled]

    def _given(self, predictors: list[Value]) -> Floats:
        predictors.insert(self.baseline, 0.0 * sum(predictors))  # NaN, if any of them overflowed.
        log_odds = np.array(predictors)
        odds = np.exp(log_odds - log_odds.max(axis=0))
        return np.asarray(odds / total_of(odds))

    def equation_parts(self, inputs: Inputs) -> EquationParts:
        parts = [equation.parts(inputs) for equation in self.equations]
        return EquationParts(
            equations=self.equation_names,
            log_odds=np.array([equation.log_odds(inputs) for equation in self.equations]),
            baselines=[own.baseline for own in parts],
            terms=[(name, term.name) for name in self.equation_names for term in self.artifact.terms],
            contributions=np.concatenate([own.contributions for own in parts]),
        )

    def equation_target(self, position: int) -> Target:
        return self.artifact.target.question([self._modelled[position]], [self.baseline])

    def _equation_for(self, positive: list[int]) -> SignedEquation | None:
        if len(self.equations) > 1:
            return None
        return SignedEquation(0, -1 if positive == [self.baseline] else 1)


def total_of(by_outcome: Floats) -> Value:
    """The sum down the outcomes, in the same order for one row as for a batch, which numpy's `sum` does not keep."""
    return np.add.accumulate(by_outcome)[-1] if by_outcome.ndim == 1 else sum(by_outcome)


class SumScorer(Scorer):
    """A yes/no question that no one equation answers: the sum of some outcomes' probabilities."""

    def __init__(self, several: OutcomesScorer, positive: Sequence[int]) -> None:
        artifact = several.artifact
        target = artifact.target.question(positive)
        super().__init__(artifact.model_copy(update={"target": target, "covariance": None}))
        self.rules, self._several = several.rules, several
        self._is_positive = np.isin(np.arange(len(artifact.target.outcomes)), positive)
        self.why_no_parts = (
            f"The log-odds of {quote(target.positive)} against the other outcomes are not a sum of terms, so they have "
            "no parts to explain or rank. Without `positive`, `explain` gives the parts of each of the model's "
            "equations."
        )

    @np.errstate(all="ignore")
    def log_odds(self, inputs: Inputs) -> Value:
        probabilities = self._several.probabilities(inputs)
        yes, no = (total_of(probabilities[side]) + TINY for side in (self._is_positive, ~self._is_positive))
        log_odds = np.log(yes / no)
        return log_odds if log_odds.ndim else float(log_odds)
