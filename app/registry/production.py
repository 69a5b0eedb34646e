"""What a model's `production` version means and decides, which its successors inherit or must keep."""

from dataclasses import dataclass

from app.errors import Conflict
from app.schema import Schema
from app.tables.numbers import Mark
from app.tables.outcomes import Target


class NumberStyle(Schema, extra="ignore"):
    """The part of a feature that says how its callers write numbers."""

    column: str
    decimal: Mark | None = None
    grouped: bool = False


class Decision(Schema, extra="ignore"):
    """The part of a version's summary that says what its label means, and how it reads numbers."""

    target: Target
    threshold: float | None
    threshold_rule: str | None = None
    features: list[NumberStyle]


@dataclass(frozen=True)
class Production:
    label: str
    decision: Decision

    def check_successor(self, target: Target) -> None:
        """Callers of `production` would get the probability of something else, and could not tell."""
        own = self.decision.target
        if not own.is_same_outcome(target):
            raise Conflict(
                f"Production, {self.label}, predicts {own.claim}, but this version predicts {target.claim}. Nothing "
                "was changed. If its callers are ready for that, send force=true."
            )
