"""What is known of a version's training, for the alarms to set later rows against."""

from dataclasses import dataclass
from functools import cached_property

from app.evaluation.membership import group_key
from app.evaluation.schemas import Evaluation, Group, Level
from app.monitoring.schemas import Baseline


@dataclass(frozen=True)
class Training:
    """An imported version has no evaluation, and its coefficients are taken as exact."""

    path: str  # Of the version, for a remedy to name.
    target: str
    evaluation: Evaluation | None
    baseline: Baseline
    information: float  # n p (1 − p) over the fitted rows: what they said of the log-odds of the base rate.
    design_effect: float  # Of their weights and clusters.

    @cached_property
    def _groups(self) -> dict[str, Group]:
        return {group_key(group.column): group for group in (self.evaluation.groups if self.evaluation else [])}

    def level(self, column: str, name: str) -> Level | None:
        group = self._groups.get(group_key(column))
        return next((level for level in group.levels if level.level == name), None) if group else None

    def share(self, column: str, name: str) -> float | None:
        """Of the training rows, in this level."""
        level = self.level(column, name)
        return level.n / self.evaluation.n if level and self.evaluation else None
