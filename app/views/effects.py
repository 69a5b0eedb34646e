"""Average marginal effects, each over a step of its feature that makes it readable."""

import math
from typing import NamedTuple

from app.fitting.schemas import MarginalEffect
from app.model.artifact import Feature
from app.registry.summary import Version
from app.schema import Estimate

LEAST_READABLE = 0.001  # A tenth of a percentage point.


class Effect(NamedTuple):
    """An average marginal effect over a step of its feature."""

    term: str
    per: str
    """Such as `, per 10,000`; empty for one unit or a level."""
    change: Estimate


def _step(effect: float | None, feature: Feature | None) -> float:
    """A power of ten: thousands for an income, and hundredths for a number that spans under one unit."""
    if not effect or feature is None or feature.binary or feature.minimum is None or feature.maximum is None:
        return 1
    half_range = feature.maximum / 2 - feature.minimum / 2
    if half_range <= 0 or (half_range >= 1 and abs(effect) >= LEAST_READABLE):
        return 1
    needed = math.ceil(math.log10(LEAST_READABLE) - math.log10(abs(effect)))
    return float(10.0 ** min(max(needed, 0), math.floor(math.log10(half_range))))


def _stepped(effect: MarginalEffect, feature: Feature | None) -> Effect:
    step = _step(effect.average.value, feature)
    change = Estimate(**{name: None if value is None else value * step for name, value in effect.average})
    return Effect(effect.term, "" if step == 1 else f", per {step:,.10g}", change)


def of(version: Version) -> list[Effect]:
    features = {feature.column: feature for feature in version.features}
    return [_stepped(effect, features.get(effect.term)) for effect in version.marginal_effects]
