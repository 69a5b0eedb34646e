"""L1 penalties, by proximal Newton steps, with scikit-learn's coordinate descent for the hard quadratic models."""

import warnings

import numpy as np

from app.numerics.arrays import Floats
from app.numerics.likelihood import Likelihood
from app.numerics.newton import LONG_STEP, MOST_HALVINGS, ROUNDING_LOSS, Optimum, Point, step_size
from app.numerics.pilot import ROWS_PER_COLUMN

MOST_SIGN_GUESSES = 5
TOLERANCE = 1e-8
MOST_STEPS = 300
NEGLIGIBLE_GAIN = 1e-12
# Shares of its diagonal that are added to a quadratic model, so that it can be factorised.
SOLVE_DAMPING = 1e-13
DESCENT_DAMPING = 1e-10
DESCENT_TOLERANCE = 1e-13
DESCENT_STEPS = 5000
PILOT_STRIDE = 10
PILOT_TOLERANCE = 1e-2
LARGEST_PILOT_COEFFICIENT = 10  # A larger one suggests that the pilot's rows are separated.
SLOW_PROGRESS = 4  # Curvature is renewed unless a step is this many times shorter than the last.


def _by_signs(gram: Floats, pull: Floats, signs: Floats) -> Floats | None:
    """Given which slopes are zero and the others' signs, one linear solve is exact. A few guesses usually find them."""
    for _ in range(MOST_SIGN_GUESSES):
        active, slopes = signs != 0, np.zeros(len(pull))
        slopes[active] = np.linalg.solve(gram[np.ix_(active, active)], (pull - signs)[active])
        left = pull - gram @ slopes
        better = np.where(active, signs * (slopes * signs > 0), np.sign(left) * (np.abs(left) > 1))
        if np.array_equal(better, signs):
            return slopes
        signs = better
    return None


def _by_descent(gram: Floats, pull: Floats, start: Floats) -> Floats:
    from sklearn.linear_model import lasso_path  # It takes a second to import.

    root = np.linalg.cholesky(gram)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # An unfinished inner solve only makes for one more outer step.
        _, path, _ = lasso_path(
            np.asfortranarray(root.T),
            np.linalg.solve(root, pull),
            alphas=[1 / len(pull)],
            coef_init=start,
            precompute=False,
            check_input=False,
            tol=DESCENT_TOLERANCE,
            max_iter=DESCENT_STEPS,
        )
    return np.asarray(path[:, 0])


def _step(point: Point, curvature: Floats, beta: Floats, penalties: Floats) -> Floats:
    """To the maximum of the quadratic model less the penalty. The first column, the intercept, is profiled out."""
    lean = curvature[0, 1:] / curvature[0, 0]
    scale = penalties[1:]
    gram = (curvature[1:, 1:] - np.outer(lean, curvature[0, 1:])) / np.outer(scale, scale)
    # A column that is constant in a fold leaves only rounding in `gram`, so the damping goes by its size before.
    sizes = curvature.diagonal()[1:] / scale**2
    damping = np.diag(np.where(sizes > 0, sizes, curvature[0, 0] / scale**2))
    current = beta[1:] * scale
    pull = (point.gradient[1:] - lean * point.gradient[0]) / scale + gram @ current

    slopes = _by_signs(gram + SOLVE_DAMPING * damping, pull, np.sign(current))
    if slopes is None:
        slopes = _by_descent(gram + DESCENT_DAMPING * damping, pull, current)
    change = np.where(slopes == 0, -beta[1:], slopes / scale - beta[1:])
    return np.concatenate([[point.gradient[0] / curvature[0, 0] - lean @ change], change])


def fit_lasso(
    likelihood: Likelihood, penalties: Floats, start: Floats | None = None, tolerance: float = TOLERANCE
) -> Optimum:
    """Maximise the likelihood less `penalties @ abs(beta)`. Coefficients that the penalty removes are exactly zero."""
    beta = likelihood.null_start() if start is None else start
    if start is None and likelihood.matrix.height > 2 * PILOT_STRIDE * ROWS_PER_COLUMN * len(beta):
        # Every k-th row, counted k times over, comes near the answer for a small part of the work.
        some = likelihood.take(np.arange(0, likelihood.matrix.height, PILOT_STRIDE))
        pilot = fit_lasso(
            some.weighted(np.full(some.matrix.height, float(PILOT_STRIDE))), penalties, beta, PILOT_TOLERANCE
        )
        beta = pilot.beta if pilot.converged and np.abs(pilot.beta).max() < LARGEST_PILOT_COEFFICIENT else beta
    point = likelihood(beta, with_curvature=True)
    curvature = point.curvature
    last_size = np.inf
    for _ in range(MOST_STEPS):
        assert curvature is not None
        step = _step(point, curvature, beta, penalties)
        size = step_size(step, beta, likelihood.matrix.reach)
        if size < tolerance or (size > last_size / 2 and step @ curvature @ step < NEGLIGIBLE_GAIN):
            return Optimum(beta + step, point, True)
        floor = point.value - penalties @ np.abs(beta)
        for _ in range(MOST_HALVINGS):
            point = likelihood(beta + step, size > min(LONG_STEP, last_size / SLOW_PROGRESS))
            if point.value - penalties @ np.abs(beta + step) >= floor - ROUNDING_LOSS * (1 + abs(floor)):
                break
            step = step / 2
        beta, last_size = beta + step, size
        curvature = curvature if point.curvature is None else point.curvature
    return Optimum(beta, point, False)
