"""A large problem starts from a pilot: a fit to some of its rows."""

import numpy as np

from app.numerics.arrays import Floats, Ints
from app.numerics.matrix import Matrix
from app.numerics.newton import Objective, WarmStart, maximise

SHARE = 16  # One row in so many.
ROWS_PER_COLUMN = 100
ROWS_PER_COEFFICIENT = 20
LEAST_ROWS = 4000
WORTH_A_PILOT = 4  # Rows for each of the pilot's.
INVERSE_RIDGE = 20  # A light penalty keeps the pilot finite where its few rows are separated.
TOLERANCE = 0.02
STEPS = 25


def pilot_size(matrix: Matrix, coefficients: int) -> int | None:
    """How many rows a pilot needs, if one is worth fitting."""
    size = max(
        matrix.height // SHARE, ROWS_PER_COLUMN * len(matrix.dense), ROWS_PER_COEFFICIENT * coefficients, LEAST_ROWS
    )
    return size if matrix.height >= WORTH_A_PILOT * size else None


def pilot_rows(by_outcome: list[Ints], size: int) -> tuple[Ints, Floats]:
    """Every k-th of each outcome's rows, so that rare outcomes are kept whole; and each outcome's k."""
    strides = [max(1, len(by_outcome) * len(rows) // size) for rows in by_outcome]
    chosen = np.concatenate([rows[::stride] for rows, stride in zip(by_outcome, strides, strict=True)])
    return np.sort(chosen), np.array(strides, np.float64)


def pilot_start(pilot: Objective, start: Floats, matrix: Matrix) -> WarmStart:
    """The pilot's solution, with its curvature unless that would misjudge rare levels."""
    found = maximise(pilot, start, tolerance=TOLERANCE, most_steps=STEPS)
    if not found.converged:
        return WarmStart(start)
    return WarmStart(found.beta, None if matrix.coded else found.solve)
