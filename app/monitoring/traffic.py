"""What the monitor is given, whether it comes from a posted table or from live scoring."""

from dataclasses import dataclass, field

from app.evaluation.scores import Scores
from app.findings import Finding
from app.monitoring.counts import Counts
from app.numerics.arrays import Floats

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class JoinedOutcomes:
    """The predictions whose outcome is known, in the order in which they were made, and how many others there are."""

    known: Scores  # With their groups. Not sorted by score.
    times: Floats | None  # Of the known predictions, in seconds since 1970 UTC. None for a table without times.
    pending: int = 0
    unknown: int = 0
    unknown_flagged: int = 0  # Of the unknown, those with the label 1.


@dataclass(frozen=True)
class Traffic:
    """Some rows of one version."""

    by_day: dict[int | None, Counts]  # Days since 1970 UTC. A table without times has the one key None.
    outcomes: JoinedOutcomes | None = None  # None if no outcome could be known: no such column, or no log.
    findings: list[Finding] = field(default_factory=list)  # On how the rows were read.
