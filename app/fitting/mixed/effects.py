"""Marginal effects on the probability averaged over the intercepts.

That probability is a mean of ordinary ones, each with another intercept. So its effects are the same mean of theirs.
"""

import numpy as np

from app.fitting.fitted_model import MarginalEffects
from app.fitting.linear.effects import effect_vectors, effects_table
from app.fitting.linear.problem import FitProblem, inverse_information
from app.fitting.prevalence import with_intercept_moved
from app.model.artifact import Artifact
from app.model.random_intercept import normal_rule
from app.model.scorer import Scorer
from app.numerics.arrays import Floats
from app.numerics.cluster_block import bordered
from app.numerics.random_intercept import RandomInterceptFit

# Of the trapezoid rule, in log-odds or in deviations, whichever is the shorter. The error is about 1 in 100,000.
STEP = 1.0
REACH = 6.0  # In deviations, on each side.


def averaged_effects(problem: FitProblem, fixed: Artifact, fit: RandomInterceptFit) -> MarginalEffects:
    """`fixed` is the artifact without its random intercept. The intervals allow for the error of the deviation."""
    design, sample, scorer = problem.design, problem.data.fitted, Scorer(fixed)
    log_odds = scorer.log_odds(sample.inputs)
    if fit.information is None:
        return effects_table(effect_vectors(scorer, design, sample, log_odds), scorer.covariance, fixed.confidence)
    mean: Floats | float = 0.0
    for node, weight in zip(*normal_rule(fit.deviation, STEP, REACH), strict=True):
        shift = float(node * fit.deviation)
        effects = effect_vectors(Scorer(with_intercept_moved(fixed, shift)), design, sample, log_odds + shift)
        by_deviation = node * effects.vectors[..., 1:2]  # The deviation acts through the intercept.
        mean = mean + weight * np.concatenate([effects.vectors, by_deviation], axis=-1)
    to_centred = bordered(design.to_centred, np.zeros(len(fit.beta)), 1.0)
    covariance = to_centred @ inverse_information(fit.information) @ to_centred.T
    return effects_table(effects._replace(vectors=np.asarray(mean)), covariance, fixed.confidence)
