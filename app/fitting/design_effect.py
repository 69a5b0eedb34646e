"""How much evidence weighted or clustered rows hold, for the methods that learn how far to shrink."""

import numpy as np

from app.evaluation.outcomes import Outcomes
from app.numerics.arrays import Floats, sum_by


def _design_effect(outcomes: Outcomes) -> float:
    """How many of these rows are worth one independent row, given uneven weights (Kish) or alike clusters."""
    effect, mass = 1.0, outcomes.mass_or_ones
    if outcomes.weights is not None:
        effect = float(mass @ outcomes.weights / mass.sum())
    if outcomes.inseparable is not None:
        rate = np.average(outcomes.outcome, weights=mass)
        by_cluster = sum_by(outcomes.inseparable, mass * (outcomes.outcome - rate))
        effect = max(effect, float(by_cluster @ by_cluster / (mass.sum() * rate * (1 - rate))))
    return effect


def effective_mass(outcomes: Outcomes) -> Floats:
    """What each row is worth in independent rows."""
    return outcomes.mass_or_ones / _design_effect(outcomes)
