"""Logistic regression whose slopes may not be negative."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from app.numerics.arrays import Bools, Floats
from app.numerics.likelihood import row_fit

TOLERANCE = 1e-3  # Of the last step, which is taken.
MOST_STEPS = 50
MOST_HALVINGS = 30
PIVOTS_PER_SLOPE = 50


def nonnegative_slopes(columns: Floats, outcome: Bools, mass: Floats, lasso: Floats, ridge: float) -> Floats:
    """Those that maximise the log-likelihood - lasso @ slopes - ridge * slopes @ slopes / 2, with a free intercept.

    `columns` is (slopes, rows). Each of Newton's steps is solved under the bounds, by non-negative least squares.
    """
    signs, rate = 2.0 * outcome - 1, np.average(outcome, weights=mass)
    intercept, slopes = float(np.log(rate / (1 - rate))), np.zeros(len(columns))
    fit = row_fit(np.full(len(signs), intercept), signs, mass)
    value = fit.log_likelihood
    for _ in range(MOST_STEPS):
        # Centring the columns takes the intercept out of the step.
        means = columns @ fit.variances / fit.variances.sum()
        scaled = columns - means[:, None]
        gradient = scaled @ fit.residuals - lasso - ridge * slopes
        scaled *= np.sqrt(fit.variances)
        root = np.linalg.cholesky(scaled @ scaled.T + ridge * np.eye(len(slopes)))
        aim = root.T @ slopes + solve_triangular(root, gradient, lower=True)
        step = nnls(root.T, aim, maxiter=PIVOTS_PER_SLOPE * len(slopes))[0] - slopes
        shift = fit.residuals.sum() / fit.variances.sum() - means @ step
        if max(np.abs(step).max(), abs(shift)) < TOLERANCE:
            return np.asarray(np.maximum(slopes + step, 0))
        for _ in range(MOST_HALVINGS):
            tried = slopes + step
            fit = row_fit(intercept + shift + tried @ columns, signs, mass)
            reached = fit.log_likelihood - lasso @ tried - ridge * tried @ tried / 2
            if reached >= value:
                break
            step, shift = step / 2, shift / 2
        else:
            break  # Only rounding is left to gain.
        intercept, slopes, value = intercept + shift, tried, reached
    return np.asarray(np.maximum(slopes, 0))
