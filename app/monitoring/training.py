"""What is known of a version's training, for the alarms to set later rows against."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from app.evaluation.membership import group_key
from app.evaluation.schemas import Group, Level
from app.model.reference import ErrorRates
from app.monitoring.schemas import Baseline
from app.numerics.intervals import Proportion, critical_value, wilson
from app.schema import Estimate


class Validation(NamedTuple):
    """The rows that a version was evaluated on."""

    n: int
    positives: int
    groups: list[Group]
    error_rates: ErrorRates | None = None  # In place of those in `groups`, if the labels there are not a threshold's.


@dataclass(frozen=True)
class Training:
    """An imported version has no evaluation, and its coefficients are taken as exact."""

    path: str  # Of the version, for a remedy to name.
    target: str
    evaluation: Validation | None
    baseline: Baseline
    information: float  # n p (1 − p) over the fitted rows: what they said of the log-odds of the base rate.
    design_effect: float  # Of their weights and clusters.
    can_be_recalibrated: bool

    @cached_property
    def _groups(self) -> dict[str, Group]:
        return {group_key(group.column): group for group in (self.evaluation.groups if self.evaluation else [])}

    def level(self, column: str, name: str) -> Level | None:
        group = self._groups.get(group_key(column))
        return next((level for level in group.levels if level.level == name), None) if group else None

    def error_rate(self, column: str, name: str, rate: str) -> Estimate:
        if self.evaluation is not None and (frozen := self.evaluation.error_rates) is not None:
            share = frozen.get(group_key(column), {}).get(name, {}).get(rate)
            return wilson(Proportion(*share) if share else None, critical_value(0.95))
        level = self.level(column, name)
        return getattr(level.metrics, rate) if level else Estimate()

    def share(self, column: str, name: str) -> float | None:
        """Of the training rows, in this level."""
        level = self.level(column, name)
        return level.n / self.evaluation.n if level and self.evaluation else None
