"""L1 penalties, by proximal Newton steps, with scikit-learn's coordinate descent for the hard quadratic models."""

import warnings

import numpy as np

from app.numerics.arrays import Floats
from app.numerics.likelihood import PILOT_ROWS_PER_COLUMN, Likelihood
from app.numerics.newton import FAR, MOST_HALVINGS, Optimum, Point, step_size

GUESSES = 5


def _by_signs(gram: Floats, pull: Floats, signs: Floats) -> Floats | None:
    """Given which slopes are zero and the others' signs, one linear solve is exact. A few guesses usually find them."""
    for _ in range(GUESSES):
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
            tol=1e-13,
            max_iter=5000,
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

    slopes = _by_signs(gram + 1e-13 * damping, pull, np.sign(current))
    if slopes is None:
        slopes = _by_descent(gram + 1e-10 * damping, pull, current)
    change = np.where(slopes == 0, -beta[1:], slopes / scale - beta[1:])
    return np.concatenate([[point.gradient[0] / curvature[0, 0] - lean @ change], change])


def fit_lasso(
    likelihood: Likelihood, penalties: Floats, start: Floats | None = None, tolerance: float = 1e-8
) -> Optimum:
    """Maximise the likelihood less `penalties @ abs(beta)`. Coefficients that the penalty removes are exactly zero."""
    beta = likelihood.null_start() if start is None else start
    if start is None and likelihood.matrix.height > 20 * PILOT_ROWS_PER_COLUMN * len(beta):
        # A tenth of the rows, counted ten times over, come near the answer for a tenth of the work.
        tenth = likelihood.take(np.arange(0, likelihood.matrix.height, 10))
        pilot = fit_lasso(tenth.weighted(np.full(tenth.matrix.height, 10.0)), penalties, beta, 1e-2)
        beta = pilot.beta if pilot.converged and np.abs(pilot.beta).max() < 10 else beta
    point = likelihood(beta, True)
    curvature = point.curvature
    last_size = np.inf
    for _ in range(300):
        assert curvature is not None
        step = _step(point, curvature, beta, penalties)
        size = step_size(step, beta, likelihood.matrix.reach)
        if size < tolerance or (size > last_size / 2 and step @ curvature @ step < 1e-12):
            return Optimum(beta + step, point, True)
        floor = point.value - penalties @ np.abs(beta)
        for _ in range(MOST_HALVINGS):
            point = likelihood(beta + step, size > min(FAR, last_size / 4))
            if point.value - penalties @ np.abs(beta + step) >= floor - 1e-10 * (1 + abs(floor)):
                break
            step = step / 2
        beta, last_size = beta + step, size
        curvature = curvature if point.curvature is None else point.curvature
    return Optimum(beta, point, False)
