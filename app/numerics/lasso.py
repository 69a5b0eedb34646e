"""L1 penalties, by proximal Newton steps: scikit-learn's coordinate descent solves each quadratic model."""

import warnings

import numpy as np
from sklearn.linear_model import lasso_path

from app.numerics.arrays import Floats
from app.numerics.likelihood import Likelihood
from app.numerics.newton import FAR, MOST_HALVINGS, Optimum, Point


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

    # If the zeros and the signs stay as they are, which they do near the end, one linear solve is exact.
    active, slopes = current != 0, np.zeros(len(current))
    inner = (gram + 1e-13 * damping)[np.ix_(active, active)]
    slopes[active] = np.linalg.solve(inner, (pull - np.sign(current))[active])
    if (np.sign(slopes) != np.sign(current)).any() or (np.abs(pull - gram @ slopes)[~active] > 1).any():
        root = np.linalg.cholesky(gram + 1e-10 * damping)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # An unfinished inner solve only makes for one more outer step.
            _, path, _ = lasso_path(
                np.asfortranarray(root.T),
                np.linalg.solve(root, pull),
                alphas=[1 / len(pull)],
                coef_init=current,
                precompute=False,
                check_input=False,
                tol=1e-13,
                max_iter=5000,
            )
        slopes = path[:, 0]
    change = np.where(slopes == 0, -beta[1:], slopes / scale - beta[1:])
    return np.concatenate([[point.gradient[0] / curvature[0, 0] - lean @ change], change])


def fit_lasso(
    likelihood: Likelihood, penalties: Floats, start: Floats | None = None, tolerance: float = 1e-8
) -> Optimum:
    """Maximise the likelihood less `penalties @ abs(beta)`. Coefficients that the penalty removes are exactly zero."""
    beta = likelihood.null_start() if start is None else start
    point = likelihood(beta, True)
    curvature = point.curvature
    last_size = np.inf
    for _ in range(300):
        assert curvature is not None
        step = _step(point, curvature, beta, penalties)
        size = float((np.abs(step) / (1 + np.abs(beta))).max())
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
