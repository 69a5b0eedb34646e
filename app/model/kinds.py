"""The scorer that each kind of artifact needs."""

from app.model.artifact import Artifact
from app.model.mixed_scorer import MixedScorer
from app.model.outcomes_scorer import MultinomialScorer, OrdinalScorer
from app.model.scorer import Scorer

SCORERS: dict[str, type[Scorer]] = {"ordinal": OrdinalScorer, "multinomial": MultinomialScorer, "mixed": MixedScorer}


def scorer_of(artifact: Artifact) -> Scorer:
    return SCORERS.get(artifact.method, Scorer)(artifact)
