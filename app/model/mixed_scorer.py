"""Scoring with a random intercept."""

from dataclasses import replace

import numpy as np

from app.model.artifact import Artifact
from app.model.random_intercept import ClusterEffects
from app.model.scorer import Explanation, Scorer
from app.model.terms import Inputs
from app.model.values import Value
from app.numerics.arrays import Floats


class MixedScorer(Scorer):
    """Its log-odds are those of the probability that it answers: in the row's own cluster, or averaged over all."""

    def __init__(self, artifact: Artifact) -> None:
        super().__init__(artifact)
        assert artifact.random_intercept is not None
        self._term_name = artifact.random_intercept.term_name
        self._effects = ClusterEffects(artifact.random_intercept)

    def log_odds(self, inputs: Inputs) -> Value:
        return self._effects.log_odds(super().log_odds(inputs), inputs.clusters)

    def monitored_scores(self, inputs: Inputs, probability: Floats) -> Floats:
        """Averaged, as the training rows' are. Otherwise the share of known clusters would pass for drift."""
        return np.asarray(self.head(self.log_odds(Inputs(inputs.values, inputs.absent))))

    def explain(self, inputs: Inputs, log_odds: Floats) -> Explanation:
        """The cluster is one more term. There is no interval: the errors of the modes and the variance are not kept."""
        fixed = self.parts(inputs)
        contributions = np.vstack([fixed.contributions, log_odds - super().log_odds(inputs)])
        return replace(fixed, terms=[*fixed.terms, self._term_name], contributions=contributions)
