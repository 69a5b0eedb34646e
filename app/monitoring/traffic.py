"""What the monitor is given, whether it comes from a posted table or from live scoring."""

from dataclasses import dataclass, field

from app.evaluation.scores import Scores
from app.findings import Finding
from app.monitoring.counts import CountsByDay
from app.numerics.arrays import Floats
from app.tables.outcomes import Target


@dataclass(frozen=True)
class JoinedOutcomes:
    """The predictions whose outcome is known, in the order in which they were made, and how many others there are."""

    known: Scores  # With their groups. Not sorted by score.
    times: Floats | None  # Of the known predictions, in seconds since 1970 UTC. None for a table without times.
    pending: int = 0
    unknown: int = 0
    unknown_flagged: int = 0  # Of the unknown, those with the label 1.
    probabilities: Floats | None = None  # With several outcomes: (outcomes, known rows). `known` then has `codes`.
    cluster_ids: list[str | None] | None = None  # For a mixed model, if the known rows have its column.


@dataclass(frozen=True)
class Overrides:
    """What a posted table's options put in place of the version's own."""

    target: Target | None = None
    threshold: float | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Traffic:
    """Some rows of one version."""

    by_day: CountsByDay
    outcomes: JoinedOutcomes | None = None  # None if no outcome could be known: no such column, or no log.
    findings: list[Finding] = field(default_factory=list)  # On how the rows were read.
    overrides: Overrides = Overrides()
    # How many weighted or clustered rows are worth one independent row.
    weighting_effect: float = 1.0
    clustering_effects: list[float] | None = None  # For the score, and then for each feature.
    cluster: str | None = None  # The column of the clusters.
