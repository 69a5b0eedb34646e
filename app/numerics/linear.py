"""Symmetric matrices: inverses, determinants and columns that others determine."""

import numpy as np
from scipy.linalg import lapack

from app.numerics.arrays import Bools, Floats


def invert(matrix: Floats) -> tuple[Floats, float] | None:
    """The inverse and the log determinant, or None if the matrix is not positive definite."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        return None
    lower, _ = lapack.dpotri(factor, lower=True)
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return (inverse, 2 * float(np.log(factor.diagonal()).sum())) if np.isfinite(inverse).all() else None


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
    if is_well_determined(gram, 1e-9 * gram.diagonal()):
        return np.empty((len(gram), 0))
    values, vectors = np.linalg.eigh(gram)
    return np.asarray(vectors[:, values <= 1e-12 * values[-1]])


def triangle(columns: Floats) -> Floats:
    """R of the QR factorisation of `columns.T`, accumulated over runs of rows. It does not square the condition."""
    upper = np.empty((0, len(columns)))
    for at in range(0, columns.shape[1], 2**13):
        upper = np.asarray(np.linalg.qr(np.concatenate([upper, columns[:, at : at + 2**13].T]), mode="r"))
    return upper


def dependent_by_projection(upper: Floats, floor: Floats) -> Bools:
    """As `dependent_columns`, from a QR triangle, with `floor` a length. Twice as many digits can be told apart."""
    basis = np.empty((len(upper), 0))
    dependent = np.ones(upper.shape[1], np.bool_)
    for at, column in enumerate(upper.T):
        for _ in range(2):  # A second pass restores the orthogonality that rounding loses.
            column = column - basis @ (basis.T @ column)
        if (length := np.linalg.norm(column)) > floor[at]:
            basis, dependent[at] = np.column_stack([basis, column / length]), False
    return dependent
