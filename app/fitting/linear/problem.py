"""What an estimator is given, and what it gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from app.errors import NotConverged
from app.evaluation.outcomes import Outcomes
from app.fitting.data import TrainingData
from app.fitting.linear.design import INTERCEPT_TERM, Design
from app.fitting.methods import FitMethod
from app.fitting.options import TrainOptions
from app.numerics.arrays import Bools, Floats
from app.numerics.likelihood import Likelihood
from app.numerics.linear_algebra import invert
from app.numerics.matrix import WIDE
from app.numerics.newton import Optimum
from app.numerics.separation import Separation, fit_unless_separated
from app.numerics.wide_ridge import WideRidge


@dataclass(frozen=True)
class FitProblem:
    """The fitted rows, their design matrix and the options."""

    data: TrainingData
    design: Design
    options: TrainOptions

    @property
    def outcomes(self) -> Outcomes:
        return self.data.fitted.outcomes

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.design.matrix, self.outcomes.signs, self.outcomes.mass)

    @cached_property
    def maximum_likelihood(self) -> Optimum | Separation:
        """The unpenalised fit, or why there is none. `auto` and the method that it picks share this work."""
        return fit_unless_separated(self.likelihood)

    @cached_property
    def penalty_scales(self) -> Floats:
        """What each coefficient is multiplied by before it is penalised; 0 for the intercept."""
        scales = (self.design.deviation if self.options.standardize else 1.0) / self.design.scale
        scales[0] = 0
        return scales

    @cached_property
    def wide_ridge(self) -> WideRidge | None:
        """The solver that all ridge fits of a wide design share, unless an extreme cell needs Newton's method."""
        matrix = self.design.matrix
        if matrix.width < WIDE or (matrix.has_extremes and not self.options.standardize):
            return None
        return WideRidge(self.likelihood, self.penalty_scales**2)

    def columns_of(self, table_rows: Bools) -> list[str]:
        """The input columns behind these rows of the coefficient table."""
        places = dict.fromkeys(self.design.term[self.design.order][table_rows].tolist())
        terms = [self.data.terms[at] for at in places if at != INTERCEPT_TERM]
        return list(dict.fromkeys(column for term in terms for column in term.columns))


@dataclass(frozen=True)
class Fit:
    """The estimate from all the fitted rows, in the solver's coordinates."""

    method: FitMethod
    beta: Floats
    information: Floats  # Fisher's, at `optimum`.
    optimum: Floats  # The estimate before `flic` moved its intercept; otherwise `beta`.
    covariance: Floats | None = None
    separation: Separation | None = None
    c: float | None = None
    l1_ratio: float | None = None
    correlation: float | None = None  # Within a cluster.


class FoldRows(NamedTuple):
    """The two sides of one fold of cross-validation."""

    training: Bools
    held_out: Likelihood


class FoldFit(NamedTuple):
    """The estimate from a fold's training rows."""

    beta: Floats
    fallback: FitMethod | None = None  # The method used instead, if that of the full fit has no estimate here.


class Estimator(Protocol):
    """A module that the table of methods names as an `estimator`."""

    def estimate(self, problem: FitProblem, method: FitMethod) -> Fit:
        """Fit all the rows."""

    def refit(self, problem: FitProblem, full: Fit, fold: FoldRows) -> FoldFit:
        """Fit a fold's training rows, starting from the `full` fit."""


def converged(found: Optimum) -> Floats:
    """The coefficients, if the solver reached them."""
    if not found.converged:
        raise NotConverged(
            "The fit did not converge, as happens with extreme values or nearly identical columns. Check the data for "
            "codes such as 999999 (`missing_values`), or use method=ridge."
        )
    return found.beta


def inverse_information(information: Floats) -> Floats:
    inverse = invert(information)
    if inverse is None:
        raise NotConverged("The fit's information matrix is singular. Use fewer terms, or method=ridge.")
    return inverse.matrix
