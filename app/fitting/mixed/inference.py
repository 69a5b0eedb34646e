"""The statistics of a mixed model, all from its marginal likelihood."""

import numpy as np
from scipy.special import chdtrc

from app.evaluation.outcomes import Outcomes
from app.fitting.fitted_model import statistics_against
from app.fitting.linear.inference import add_likelihood_tests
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
    null = min(_null_log_likelihood(outcomes), fit.log_likelihood)  # It can be higher only by rounding.
    statistics = statistics_against(fit.log_likelihood, null)
    add_likelihood_tests(statistics, outcomes.n, len(fit.parameters), intercepts=2)  # The fixed and the random.
    return statistics


def cluster_spread(intercept: RandomIntercept, fit: RandomInterceptFit, confidence: float) -> ClusterSpread:
    """If the true deviation is zero, half of all estimates are too, and the rest follow χ²(1) (Self and Liang 1987)."""
    spread = ClusterSpread.of(intercept)
    spread.low, spread.high = deviation_interval(fit, critical_value(confidence))
    spread.p_value = float(chdtrc(1, fit.likelihood_ratio)) / 2 if fit.deviation else 1.0
    return spread
