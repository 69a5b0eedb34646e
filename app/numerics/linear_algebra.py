"""Symmetric matrices: inverses, determinants and columns that others determine."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from app.numerics.arrays import Bools, Floats, Ints

SMALLEST_PIVOT = 1e-300  # The reciprocal of a smaller one may overflow.
CLEARLY_FULL_RANK = 1e-9  # The share of its sum of squares that each column keeps after regression on earlier ones.
NULL_EIGENVALUE = 1e-12  # Of the largest.
QR_ROWS = 2**13  # At a time.
Solver = Callable[[Floats], Floats]  # Multiplies a vector by the inverse of some matrix.


def solver(matrix: Floats, diagonal: slice | None = None) -> Solver | None:
    """A solver for the matrix, or None if it is not positive definite.

    Columns whose own block is `diagonal`, as the levels of one feature are, are eliminated first at little cost.
    """
    if diagonal is not None:
        return _solver_by_elimination(matrix, diagonal)
    factor, failed = lapack.dpotrf(matrix, lower=True, clean=False)
    if failed or not np.isfinite(factor.diagonal()).all():
        return None

    def solve(vector: Floats) -> Floats:
        solution, _ = lapack.dpotrs(factor, vector, lower=True)
        return np.asarray(solution)

    return solve


class _Eliminated(NamedTuple):
    """A matrix after Gaussian elimination of its diagonal block."""

    pivots: Floats
    rest: Ints  # The other columns.
    multipliers: Floats
    complement: Floats  # Schur's.


def _eliminate(matrix: Floats, block: slice) -> _Eliminated | None:
    pivots, rest = matrix.diagonal()[block].copy(), np.delete(np.arange(len(matrix)), block)
    if not (pivots > SMALLEST_PIVOT).all():
        return None
    cross = matrix[rest, block]
    multipliers = cross / pivots
    return _Eliminated(pivots, rest, multipliers, matrix[np.ix_(rest, rest)] - multipliers @ cross.T)


def _solver_by_elimination(matrix: Floats, block: slice) -> Solver | None:
    eliminated = _eliminate(matrix, block)
    if eliminated is None or (solve_rest := solver(eliminated.complement)) is None:
        return None
    pivots, rest, multipliers, _ = eliminated

    def solve(vector: Floats) -> Floats:
        solution = np.empty(len(vector))
        solution[rest] = solve_rest(vector[rest] - multipliers @ vector[block])
        solution[block] = vector[block] / pivots - solution[rest] @ multipliers
        return solution

    return solve


class Inverse(NamedTuple):
    """The inverse of a matrix, and the log determinant of the matrix itself."""

    matrix: Floats
    log_determinant: float


def _invert_by_elimination(matrix: Floats, block: slice) -> Inverse | None:
    eliminated = _eliminate(matrix, block)
    if eliminated is None or (of_rest := invert(eliminated.complement)) is None:
        return None
    pivots, rest, multipliers, _ = eliminated
    spread = np.zeros((len(rest), len(matrix)))
    spread[:, rest], spread[:, block] = np.eye(len(rest)), -multipliers
    inverse = spread.T @ (of_rest.matrix @ spread)
    np.fill_diagonal(inverse[block, block], inverse.diagonal()[block] + 1 / pivots)
    return Inverse(inverse, of_rest.log_determinant + float(np.log(pivots).sum()))


def invert(matrix: Floats, diagonal: slice | None = None) -> Inverse | None:
    """None if the matrix is not positive definite. See also `solver`."""
    if diagonal is not None:
        return _invert_by_elimination(matrix, diagonal)
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return None
    lower, _ = lapack.dpotri(factor, lower=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return Inverse(inverse, 2 * float(np.log(factor.diagonal()).sum())) if np.isfinite(inverse).all() else None


def is_well_determined(gram: Floats, floor: Floats) -> bool:
    """Whether each column keeps more than `floor` of its sum of squares after regression on those before it."""
    factor, failed = lapack.dpotrf(gram, lower=True)
    return not failed and bool((factor.diagonal() ** 2 > floor).all())


def dependent_columns(gram: Floats, floor: Floats) -> Bools:
    """The columns that earlier ones determine: a Cholesky factorisation that skips each failed pivot."""
    dependent = np.zeros(len(gram), np.bool_)
    if is_well_determined(gram, floor):
        return dependent
    factor = np.zeros_like(gram)
    for at in range(len(gram)):
        column = gram[at:, at] - factor[at:, :at] @ factor[at, :at]
        if column[0] > floor[at]:
            factor[at:, at] = column / np.sqrt(column[0])
        else:
            dependent[at] = True
    return dependent


def null_space(gram: Floats) -> Floats:
    """Orthonormal directions, as columns, along which no row of the design moves."""
    if is_well_determined(gram, CLEARLY_FULL_RANK * gram.diagonal()):
        return np.empty((len(gram), 0))
    values, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors[:, values <= NULL_EIGENVALUE * values[-1]])


def triangle(columns: Floats) -> Floats:
    """R of the QR factorisation of `columns.T`, accumulated over runs of rows. It does not square the condition."""
    upper = np.empty((0, len(columns)))
    for at in range(0, columns.shape[1], QR_ROWS):
        upper = np.asarray(np.linalg.qr(np.concatenate([upper, columns[:, at : at + QR_ROWS].T]), mode="r"))
    return upper


def dependent_by_projection(upper: Floats, floor: Floats) -> Bools:
    """As `dependent_columns`, from a QR triangle, with `floor` a length. Twice as many digits can be told apart."""
    basis, rank = np.empty((upper.shape[1], len(upper))), 0
    dependent = np.ones(upper.shape[1], np.bool_)
    for at, column in enumerate(upper.T):
        for _ in range(2):  # A second pass restores the orthogonality that rounding loses.
            column = column - (basis[:rank] @ column) @ basis[:rank]
        if (length := np.linalg.norm(column)) > floor[at]:
            basis[rank], dependent[at] = column / length, False
            rank += 1
    return dependent
