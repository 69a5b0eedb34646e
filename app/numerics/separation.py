"""Separation (Albert and Anderson 1984): a direction along which no row's fit gets worse and some get better.

A converged Newton fit proves that there is none, so the linear program runs only when a fit gives cause.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints, evenly_spaced, sum_by
from app.numerics.likelihood import Likelihood, fit
from app.numerics.linear_algebra import Solver, null_space
from app.numerics.margins import simplest_direction, some_separated
from app.numerics.matrix import Matrix
from app.numerics.newton import TOLERANCE, Optimum

if TYPE_CHECKING:
    from scipy.sparse import csr_array

STEPS_BEFORE_SUSPICION = 25  # Newton steps that a fit gets before separation is looked for.
REST_TOLERANCE = 1e-4  # Of the fit to the rows that are not separated.
GLANCE_ROWS = 300
FEW_SEPARATED = 0.1  # With so few separated rows for each other one, the fit to the others is a good start for Firth's.
NEGLIGIBLE_MOVE = 1e-3  # Of the largest.
NEAR_CERTAIN = 15.0  # Log-odds.


@dataclass(frozen=True)
class Separation:
    """Which rows are predicted perfectly, and by which directions of the coefficients."""

    rows: Bools  # Those predicted perfectly.
    complete: bool
    directions: Floats  # As columns; together they separate those rows.
    undetermined: Floats  # As columns; the other rows say nothing about these directions.
    start: Floats | None = None  # The fit to the other rows, if they are most of them.

    @property
    def share(self) -> float:
        """The share of the rows that are predicted perfectly."""
        return float(self.rows.mean())


def split_by(column: Floats | Ints, positive: Bools, negative: Bools) -> Bools:
    """The rows that a cut in the column predicts perfectly: none, if the two outcomes' ranges overlap."""
    yes, no = column[positive], column[negative]
    if len(yes) and len(no):
        for upper, lower, above, below in ((yes, no, positive, negative), (no, yes, negative, positive)):
            if lower.max() <= upper.min():
                return np.asarray((above & (column > lower.max())) | (below & (column < upper.min())))
    return np.zeros(len(column), np.bool_)


def _pure_levels(codes: Ints, positive: Bools, negative: Bools, size: int) -> Bools:
    """The levels whose rows all have one outcome."""
    events, others = (sum_by(codes[side], None, size) for side in (positive, negative))
    return np.asarray((events == 0) != (others == 0))


def in_pure_levels(codes: Floats | Ints, positive: Bools, negative: Bools) -> Bools:
    """The rows of levels that have one outcome only."""
    levels = codes.astype(np.intp, copy=False)
    return _pure_levels(levels, positive, negative, int(levels.max()) + 1)[levels]


def by_single_columns(likelihood: Likelihood) -> tuple[Bools, Bools]:
    """The rows that one column or one level predicts perfectly, and the columns that do so."""
    matrix, used = likelihood.matrix, likelihood.frequencies > 0
    positive = used & (likelihood.signs > 0)
    negative = used & ~positive
    rows, columns = np.zeros(matrix.height, np.bool_), np.zeros(matrix.width, np.bool_)
    # Overlap in a few rows clears a column without a look at the rest.
    yes, no = (
        matrix.dense.take(np.flatnonzero(side)[evenly_spaced(int(np.count_nonzero(side)), GLANCE_ROWS)], 1)
        for side in (positive, negative)
    )
    clear = (yes.max(1, initial=-np.inf) > no.min(1, initial=np.inf)) & (
        no.max(1, initial=-np.inf) > yes.min(1, initial=np.inf)
    )
    for at in np.flatnonzero(~clear)[1:]:
        split = split_by(matrix.dense[at], positive, negative)
        if split.any():
            rows, columns[at] = rows | split, True
    for span, part in matrix.parts():
        if part.values is None:
            pure = _pure_levels(part.codes, positive, negative, part.width + 1)
            if pure.any():
                rows |= pure[part.codes] & used
                columns[span] = pure[:-1] | pure[-1]  # Every level is measured from the baseline.
    return rows, columns


@dataclass(frozen=True)
class SignedRows:
    """The `Margins` of yes/no outcomes."""

    matrix: Matrix
    signs: Floats
    intercepts: int = 1

    def along(self, direction: Floats) -> Floats:
        return self.signs * self.matrix.tamed.times(direction)

    def rows(self, chosen: Bools) -> "csr_array":
        return self.matrix.tamed.take(chosen).to_sparse().multiply(self.signs[chosen, None]).tocsr()

    def total(self, chosen: Bools) -> Floats:
        return self.matrix.tamed.sums(self.signs * chosen)

    def keep(self, columns: Bools) -> "SignedRows":
        return replace(self, matrix=self.matrix.keep(columns))


def _more_separated(likelihood: Likelihood, rest: Bools, attempt: Floats) -> Bools:
    """Some of the remaining rows that a combination of columns predicts perfectly, if any are."""
    return some_separated(SignedRows(likelihood.matrix, likelihood.signs), rest, attempt)


def _within_rounding(likelihood: Likelihood, beta: Floats) -> Separation | None:
    """The separation that stopped a fit at `beta`, if rounding in the data hid it from the linear program.

    It lies along the direction of least information, and moves only rows that are already predicted with certainty.
    """
    matrix, used = likelihood.matrix.tamed, likelihood.frequencies > 0
    flattest = np.linalg.eigh(matrix.gram(likelihood.by_row(beta).variances)).eigenvectors[:, :1]
    moves = np.abs(matrix.times(flattest[:, 0])) * used
    rows = moves > NEGLIGIBLE_MOVE * moves.max()
    if not rows.any() or (likelihood.signs * likelihood.log_odds(beta))[rows].min() < NEAR_CERTAIN:
        return None
    return Separation(rows, np.array_equal(rows, used), flattest, flattest)


def _peel(likelihood: Likelihood, rest: Bools) -> tuple[Bools, Floats, Optimum | None]:
    """Take separated rows out of `rest` until the others can be fitted.

    Gives those others, the directions that they leave undetermined, and the last attempt to fit them.
    """
    undetermined, attempt = np.eye(likelihood.matrix.width), None
    while rest.any():
        undetermined = null_space(likelihood.matrix.tamed.gram(rest.astype(np.float64)))
        pinned = replace(likelihood.weighted(rest), ridge=undetermined @ undetermined.T)
        attempt = fit(pinned, final_curvature=False, tolerance=REST_TOLERANCE, most_steps=STEPS_BEFORE_SUSPICION)
        if attempt.converged or not (more := _more_separated(likelihood, rest, attempt.beta)).any():
            break
        rest = rest & ~more
    return rest, undetermined, attempt


def fit_unless_separated(
    likelihood: Likelihood,
    start: Floats | None = None,
    solve: Solver | None = None,
    *,
    final_curvature: bool = True,
    tolerance: float = TOLERANCE,
    find_directions: bool = True,
) -> Optimum | Separation:
    """The maximum-likelihood fit, or why there is none. Without `find_directions`, any sign of separation will do."""
    width, used = likelihood.matrix.width, likelihood.frequencies > 0
    obvious, columns = by_single_columns(likelihood)
    separated, attempt = obvious, None
    if not obvious.any():
        attempt = fit(
            likelihood,
            start,
            solve,
            final_curvature=final_curvature,
            tolerance=tolerance,
            most_steps=STEPS_BEFORE_SUSPICION,
        )
        if attempt.converged:
            return attempt
        separated = _more_separated(likelihood, used, attempt.beta)
        if not separated.any():
            slow = fit(likelihood, attempt.beta)
            return slow if slow.converged else _within_rounding(likelihood, slow.beta) or slow
    rest, directions, undetermined = used & ~separated, np.eye(width)[:, columns], np.eye(width)
    if find_directions:
        rest, undetermined, last = _peel(likelihood, rest)
        separated, attempt = used & ~rest, last or attempt
        if attempt is not None and (combined := separated & ~obvious).any():
            margins = SignedRows(likelihood.matrix, likelihood.signs)
            simplest = simplest_direction(margins, used & ~obvious, combined, attempt.beta)
            directions = np.column_stack([directions, simplest])
    if not rest.any():
        return Separation(separated, True, directions, np.eye(width))
    # From any other start, Firth's fit stops at a lesser peak where an extreme row holds its column's slope at zero.
    is_good_start = separated.sum() < FEW_SEPARATED * rest.sum() or likelihood.matrix.has_extremes
    near = attempt.beta if is_good_start and attempt is not None and attempt.converged else None
    return Separation(separated, False, directions, undetermined, near)
