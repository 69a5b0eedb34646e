"""The statistics of a mixed model, all from its marginal likelihood."""

import math

import numpy as np
from scipy.special import chdtrc

from app.evaluation.outcomes import Outcomes
from app.fitting.schemas import ClusterSpread, FitStatistics
from app.model.random_intercept import RandomIntercept
from app.numerics.arrays import sum_by
from app.numerics.deviation_interval import deviation_interval
from app.numerics.intervals import critical_value
from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from app.numerics.random_intercept import RandomInterceptFit, VarianceRunsOff, fit_random_intercept


def _null_log_likelihood(outcomes: Outcomes) -> float:
    """That of the intercept with a random intercept, which needs only each cluster's count of each outcome."""
    assert outcomes.clusters is not None
    counts = sum_by(2 * outcomes.clusters.astype(np.intp) + outcomes.outcome, outcomes.mass)
    cells = np.flatnonzero(counts)
    likelihood = Likelihood(Matrix(np.ones((1, len(cells)))), 2.0 * (cells % 2) - 1, counts[cells])
    try:
        return fit_random_intercept(likelihood, cells // 2, likelihood.null_start()).log_likelihood
    except VarianceRunsOff as flat:  # The likelihood has all but stopped rising.
        return flat.log_likelihood


def fit_statistics(outcomes: Outcomes, fit: RandomInterceptFit) -> FitStatistics:
    """The deviation counts as a parameter even at zero, and BIC counts rows, as in `glmer`."""
    value, count = fit.log_likelihood, len(fit.parameters)
    null = min(_null_log_likelihood(outcomes), value)  # It can be higher only by rounding.
    return FitStatistics(
        log_likelihood=value,
        null_log_likelihood=null,
        deviance=-2 * value,
        null_deviance=-2 * null,
        aic=-2 * value + 2 * count,
        bic=-2 * value + math.log(outcomes.n) * count,
        pseudo_r2=1 - value / null,
        llr_p_value=float(chdtrc(len(fit.beta) - 1, 2 * (value - null))),
    )


def cluster_spread(intercept: RandomIntercept, fit: RandomInterceptFit, confidence: float) -> ClusterSpread:
    """If the true deviation is zero, half of all estimates are too, and the rest follow χ²(1) (Self and Liang 1987)."""
    spread = ClusterSpread.of(intercept)
    spread.low, spread.high = deviation_interval(fit, critical_value(confidence))
    spread.p_value = float(chdtrc(1, fit.likelihood_ratio)) / 2 if fit.deviation else 1.0
    return spread
