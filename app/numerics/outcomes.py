"""What the likelihoods of several outcomes share, and the climb to their maximum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints, Rows, sum_by
from app.numerics.likelihood import COSTLY_CELLS, steps_up_a_wall
from app.numerics.matrix import Coded, Matrix
from app.numerics.newton import MOST_STEPS, TOLERANCE, Objective, Optimum, Point, WarmStart, maximise
from app.numerics.pilot import INVERSE_RIDGE, pilot_rows, pilot_size, pilot_start
from app.numerics.separation import STEPS_BEFORE_SUSPICION

PSEUDO_ROWS = 0.5  # Of each outcome, in a steadied likelihood.


class OutcomesSeparation(NamedTuple):
    """Why a likelihood of several outcomes has no maximum."""

    rows: Bools  # Those in which some outcome is ruled out.
    outcomes: Ints  # Those that are told from others without error.
    directions: Floats  # As columns, with an entry for each of the matrix's columns.


@dataclass(frozen=True)
class OutcomesLikelihood(ABC):
    """Each row has one of `count` outcomes, and the model has one yes/no equation fewer than that."""

    matrix: Matrix
    codes: Ints
    count: int
    weights: Floats | None = None

    @property
    @abstractmethod
    def columns(self) -> Ints:
        """For each coefficient, the matrix's column that it multiplies."""

    @abstractmethod
    def __call__(self, beta: Floats, with_curvature: bool) -> Point: ...

    @abstractmethod
    def null_start(self) -> Floats:
        """The intercepts alone, fitted to `padded_totals`."""

    @abstractmethod
    def probabilities(self, beta: Floats) -> Floats:
        """Of shape (outcomes, rows)."""

    @abstractmethod
    def transformed(self, mapping: Floats) -> Floats:
        """Extends a map of one equation's coefficients to all of them.

        The result has them column by column, and within a column equation by equation; a shared one comes once.
        """

    @abstractmethod
    def score_products(self, beta: Floats, factors: Floats, clusters: Ints | None) -> Floats:
        """The sum of s @ s.T over the clusters, or else the rows, where s sums each row's gradient times its factor."""

    @abstractmethod
    def ridge(self, strengths: Floats) -> Floats:
        """The matrix of a penalty with these strengths on the matrix's columns."""

    @abstractmethod
    def is_plainly_separated(self) -> bool:
        """A cheap search, as for one column or one level that rules out an outcome."""

    @abstractmethod
    def separation(self, attempt: Floats) -> OutcomesSeparation | None:
        """An exact search, which is costly. `attempt` is where a fit gave up."""

    @abstractmethod
    def separation_within_rounding(self, attempt: Floats) -> OutcomesSeparation | None:
        """What stopped a long climb at `attempt`, though the exact search found nothing."""

    def admits(self, beta: Floats) -> bool:
        """Whether these coefficients give every outcome some probability."""
        return True

    @cached_property
    def frequencies(self) -> Floats:
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    @cached_property
    def totals(self) -> Floats:
        """The weight of each outcome."""
        return sum_by(self.codes, self.weights, self.count)

    @property
    def padded_totals(self) -> Floats:
        """As `totals`, with half a row for an outcome that has none."""
        return np.where(self.totals > 0, self.totals, PSEUDO_ROWS)

    def take(self, rows: Rows) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, matrix=self.matrix.take(rows), codes=self.codes[rows], weights=weights)


class Steadied:
    """A likelihood that has a maximum whatever its rows: its slopes have a ridge, and each outcome half a row more."""

    def __init__(self, likelihood: OutcomesLikelihood, strengths: Floats) -> None:
        count, matrix = likelihood.count, likelihood.matrix
        centre = np.zeros((len(matrix.dense), count))
        centre[0] = 1
        baselines = tuple(Coded(np.full(count, part.width), part.width) for part in matrix.coded)
        self.likelihood, self.ridge = likelihood, likelihood.ridge(np.append(0.0, strengths[1:]))
        self.pseudo_rows = replace(
            likelihood, matrix=Matrix(centre, baselines), codes=np.arange(count), weights=np.full(count, PSEUDO_ROWS)
        )

    def __call__(self, beta: Floats, with_curvature: bool) -> Point:
        real, pseudo = self.likelihood(beta, with_curvature), self.pseudo_rows(beta, with_curvature)
        pull, curvature = self.ridge @ beta, None
        if real.curvature is not None and pseudo.curvature is not None:
            curvature = real.curvature + pseudo.curvature + self.ridge
        value = real.value + pseudo.value - float(beta @ pull) / 2
        return Point(value, real.gradient + pseudo.gradient - pull, curvature, real.diagonal)


def _first_start(likelihood: OutcomesLikelihood) -> WarmStart:
    """The intercepts alone; or for a large problem, a pilot's solution."""
    matrix, start = likelihood.matrix, likelihood.null_start()
    size = pilot_size(matrix, len(start))
    if size is None or matrix.has_extremes:
        return WarmStart(start)
    rows, strides = pilot_rows([np.flatnonzero(likelihood.codes == code) for code in range(likelihood.count)], size)
    pilot = likelihood.take(rows)
    pilot = replace(pilot, weights=pilot.frequencies * strides[pilot.codes])
    return pilot_start(Steadied(pilot, np.full(matrix.width, pilot.frequencies.mean() / INVERSE_RIDGE)), start, matrix)


def climb(
    likelihood: OutcomesLikelihood,
    start: WarmStart,
    objective: Objective | None = None,
    *,
    final_curvature: bool = True,
    tolerance: float = TOLERANCE,
    most_steps: int = MOST_STEPS,
) -> Optimum:
    """Maximise the likelihood, or an `objective` that is made of it."""
    matrix = likelihood.matrix
    reach = np.broadcast_to(matrix.reach, matrix.width)[likelihood.columns]
    run = partial(maximise, objective or likelihood, final_curvature=final_curvature, reach=reach, tolerance=tolerance)
    if np.max(reach) > 1:
        return run(likelihood.null_start(), most_steps=most_steps + steps_up_a_wall(matrix))
    if matrix.height * len(reach) <= COSTLY_CELLS:
        return run(start.beta, most_steps=most_steps)
    return run(start.beta, solve=start.solve, reuse_curvature=True, most_steps=most_steps)


def maximum_likelihood(likelihood: OutcomesLikelihood) -> Optimum | OutcomesSeparation:
    """The maximum-likelihood fit, or why there is none. A fit that converges proves that there is no separation."""
    reached = likelihood.null_start()
    if not likelihood.is_plainly_separated():
        attempt = climb(likelihood, _first_start(likelihood), most_steps=STEPS_BEFORE_SUSPICION)
        if attempt.converged:
            return attempt
        reached = attempt.beta
    if separation := likelihood.separation(reached):
        return separation
    slow = climb(likelihood, WarmStart(reached))
    return slow if slow.converged else likelihood.separation_within_rounding(slow.beta) or slow
