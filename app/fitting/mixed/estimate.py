"""The fit to all the rows, or the reason why these clusters have none."""

import numpy as np

from app.errors import InvalidOption, NotConverged, TooLarge, quote
from app.fitting.linear import mle
from app.fitting.linear.design import FLOAT_BYTES, WORKING_MATRICES
from app.fitting.linear.problem import Fit, FitProblem
from app.fitting.methods import MLE
from app.model.random_intercept import MOST_CLUSTERS
from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.likelihood import Likelihood
from app.numerics.newton import WarmStart
from app.numerics.random_intercept import LARGEST_DEVIATION, RandomInterceptFit, VarianceRunsOff, fit_random_intercept
from app.tables.limits import Limits

DESIGN_COPIES = 6  # The design itself, and sorted by cluster for the fit and for a fold.
QUADRATURE_VECTORS = 100  # For each row of the cluster in hand.
REMEDY = "Use method=mle with `cluster`, whose errors also allow for clusters."


def fit_clusters(
    likelihood: Likelihood,
    clusters: Ints,
    column: str,
    independent: Floats,
    start: WarmStart | None = None,
    *,
    verify: bool = True,
) -> RandomInterceptFit:
    """As `fit_random_intercept`, with a refusal for each way in which it can have no answer."""
    sizes = sum_by(clusters, likelihood.frequencies)
    positives = sum_by(clusters, likelihood.frequencies * (likelihood.signs > 0))
    count, varying = np.count_nonzero(sizes), np.count_nonzero((positives > 0) & (positives < sizes))
    if count < 2:
        raise InvalidOption(
            f"{quote(column)} has one value among the fitted rows, so there is no spread between clusters to estimate. "
            "Use method=mle without `cluster`."
        )
    if sizes.max() < 2:
        raise InvalidOption(
            f"Every value of {quote(column)} has one row, so a cluster's intercept cannot be told from its row's "
            "outcome. Name the column that rows share, or use method=mle without `cluster`."
        )
    if not varying:
        raise NotConverged(
            f"The outcome never varies within a value of {quote(column)}, so the variance between clusters has no "
            f"finite estimate. {REMEDY}"
        )
    try:
        fit = fit_random_intercept(likelihood, clusters, independent, start, verify=verify)
    except VarianceRunsOff:
        raise NotConverged(
            f"The variance between clusters runs off: its standard deviation passes {LARGEST_DEVIATION:g} in log-odds. "
            f"The outcome varies within {varying:,} of the {count:,} values of {quote(column)}, and the cluster and "
            f"the terms together all but fix it. {REMEDY}"
        ) from None
    if not fit.converged:
        raise NotConverged(
            "The mixed model did not converge, as happens with extreme values or nearly identical columns. Check the "
            "data for codes such as 999999 (`missing_values`). Or use method=mle with `cluster`."
        )
    return fit


def estimate(problem: FitProblem, column: str, limits: Limits) -> tuple[Fit, RandomInterceptFit]:
    """The fit that ignores the clusters, which shows that the terms separate nothing, and then the mixed one."""
    clusters, matrix = problem.outcomes.clusters, problem.design.matrix
    assert clusters is not None
    sizes = np.bincount(clusters)
    if (count := np.count_nonzero(sizes)) > MOST_CLUSTERS:
        raise TooLarge(f"{quote(column)} has {count:,} values; a mixed model takes {MOST_CLUSTERS:,}. {REMEDY}")
    cells = DESIGN_COPIES * matrix.dense.size + QUADRATURE_VECTORS * sizes.max() + WORKING_MATRICES * matrix.width**2
    limits.check_memory(FLOAT_BYTES * float(cells))
    independent = mle.estimate_without_errors(problem, MLE)
    return independent, fit_clusters(problem.likelihood, clusters, column, independent.beta)
