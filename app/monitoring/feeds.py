"""What drift in the inputs means for an alarm on the outcomes: a model must not be mended on a faulty feed."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from app.errors import listing
from app.monitoring.days import EPOCH, days_of
from app.monitoring.schemas import Change, Drift
from app.numerics.arrays import Bools, Floats

GROSS_PSI = 0.25
MOST_NAMED = 3
LEARNS_THE_FAULT = "a model that is fitted to a broken feed learns the fault"


def _is_gross(change: Change) -> bool:
    """A mild drift, such as a season's, is no reason to set its days' outcomes aside."""
    return change.broken_feed or (change.psi or 0.0) >= GROSS_PSI


@dataclass(frozen=True)
class Feeds:
    """The inputs that drifted, by name."""

    changes: dict[str, Change]

    @classmethod
    def of(cls, drift: Drift) -> "Feeds":
        return cls({feature.column: feature.change for feature in drift.features if feature.change})

    @property
    def lasting(self) -> list[str]:
        return [column for column, change in self.changes.items() if change.until is None]

    @property
    def broken(self) -> list[str]:
        return [column for column in self.lasting if self.changes[column].broken_feed]

    def ended(self, since: date | None = None) -> list[str]:
        """Those that are back to normal, but had changed grossly on some day from `since` on."""
        first, changes = since or date.min, self.changes.items()
        return [column for column, change in changes if change.until and change.until >= first and _is_gross(change)]

    def in_ended_drift(self, times: Floats) -> Bools:
        days, marks = days_of(times), np.zeros(len(times), np.bool_)
        for change in (self.changes[column] for column in self.ended()):
            if change.since and change.until:
                marks |= (days >= (change.since - EPOCH).days) & (days <= (change.until - EPOCH).days)
        return marks

    def advice(self, remedy: str, since: date | None) -> str:
        """On an alarm about the rows from `since` on. `remedy` is what to do if the inputs are sound."""
        if self.broken:
            return f"Mend the feed of {listing(self.broken, MOST_NAMED)} first, and look again: {LEARNS_THE_FAULT}."
        if self.lasting:
            return f"First rule out a fault in {listing(self.lasting, MOST_NAMED)}: {LEARNS_THE_FAULT}. {remedy}"
        return f"{remedy} {self.days_to_leave_out(since)}".rstrip()

    def days_to_leave_out(self, since: date | None) -> str:
        """A sentence, or none."""
        if not (ended := self.ended(since)):
            return ""
        return f"If the drift in {listing(ended, MOST_NAMED)} was a fault, leave out the rows of those days."
