"""The prior correction of a model fitted to rows that were sampled on their outcome (King and Zeng, 2001).

Such sampling changes only the intercept. So every method fits the rows as they are, and is corrected here.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from app.findings import Finding, info
from app.fitting.data import Sample
from app.fitting.fitted_model import FitDescription, FittedModel, OutOfFold
from app.fitting.schemas import Scorecard
from app.fitting.scorecard.points import whole_point_shift
from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.numerics.arrays import Floats, logistic


def prior_shift(sample: Sample, prevalence: float) -> float:
    """The log-odds of the true base rate, less those of the rows with their counts and weights."""
    return math.log(prevalence / (1 - prevalence)) - sample.outcomes.base_log_odds()


def with_intercept_moved(artifact: Artifact, shift: float) -> Artifact:
    """A profile's bounds move along. Its p-value goes, since it tested the intercept where it was."""
    intercept = artifact.intercept.model_copy(update={"estimate": artifact.intercept.estimate + shift})
    if intercept.profile is not None:
        low, high = (None if bound is None else bound + shift for bound in intercept.profile[:2])
        intercept.profile = low, high, None
    return artifact.model_copy(update={"intercept": intercept})


def _odds_moved(probabilities: Floats, shift: float) -> Floats:
    raised = probabilities * math.exp(shift)
    return raised / (raised + (1 - probabilities))


@dataclass(frozen=True)
class CorrectedModel:
    """A `FittedModel` whose log-odds are those of another, plus `shift`. Its fit statistics stay the other's."""

    uncorrected: FittedModel
    sample: Sample
    prevalence: float
    shift: float
    scorer: Scorer

    def out_of_fold(self) -> OutOfFold:
        """Every fold was sampled as the whole was, so all move alike."""
        probabilities, findings = self.uncorrected.out_of_fold()
        return OutOfFold(_odds_moved(probabilities, self.shift), findings)

    def _finding(self) -> Finding:
        sampled_rate = logistic(self.sample.outcomes.base_log_odds())
        message = (
            f"Of the fitted rows, {100 * sampled_rate:.3g}% are positive, and `prevalence` "
            f"is {100 * self.prevalence:.6g}%, so the intercept was moved by {self.shift:+.3g}. Probabilities, rates "
            "and the findings on them are of a population with that base rate. The numbers of rows and the fit "
            "statistics are of the rows as sent."
        )
        return info("prior_corrected", message, [self.scorer.artifact.target.column])

    def _card(self, card: Scorecard) -> Scorecard:
        """Its base and its event rates move. Weights of evidence do not depend on the base rate."""
        artifact, card = self.scorer.artifact, card.model_copy(deep=True)
        assert artifact.points is not None
        card.base = round(artifact.points.points_at(artifact.intercept.estimate))
        exact_shift = prior_shift(self.sample, self.prevalence)
        for line in (line for feature in card.features for line in feature.bins):
            if line.event_rate is not None:
                line.event_rate = float(_odds_moved(np.asarray(line.event_rate), exact_shift))
        return card

    def describe(self, log_odds: Floats) -> FitDescription:
        described = self.uncorrected.describe(log_odds - self.shift)
        card = described.scorecard and self._card(described.scorecard)
        return replace(described, scorecard=card, findings=[self._finding(), *described.findings])


def corrected_for_sampling(model: FittedModel, sample: Sample, prevalence: float | None) -> FittedModel:
    """The model that was fitted to the sample, for a population with this base rate."""
    if prevalence is None:
        return model
    artifact, shift = model.scorer.artifact, prior_shift(sample, prevalence)
    if artifact.is_card and artifact.points is not None:
        shift = whole_point_shift(artifact.points, shift)
    return CorrectedModel(model, sample, prevalence, shift, Scorer(with_intercept_moved(artifact, shift)))
