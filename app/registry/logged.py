"""What scoring needs to know of the prediction log: where a model's rows go, and which columns are kept."""

from collections.abc import Iterable
from typing import NamedTuple

from app.evaluation.membership import sources
from app.model.artifact import Artifact
from app.tables.cells import normalised

NO_QUESTION = 0.0


def question_code(positive: Iterable[int]) -> float:
    """A bit for each outcome that `positive` named. A float has more bits than a model may have outcomes."""
    return float(sum(2**position for position in positive))


def positions_in(code: float) -> list[int]:
    bits = int(code)
    return [position for position in range(bits.bit_length()) if bits >> position & 1]


class OpenLog(NamedTuple):
    """A log that is on."""

    token: str  # Its rows are stored under this. A log that is turned on again gets a new one.
    retain_days: int


class LoggedColumns:
    """The columns that a version's log keeps, in the order in which a chunk holds them."""

    def __init__(self, artifact: Artifact) -> None:
        self.numbers = [feature.column for feature in artifact.features if not feature.levels]
        self.levels = [feature.column for feature in artifact.features if feature.levels]
        # With several outcomes, a row's numbers end in the `question_code` of what it was asked.
        self.numbers_per_row = len(self.numbers) + bool(artifact.target.outcomes)
        self._target = artifact.target.column
        # An input, but one that a row may lack, as it may a group.
        self.cluster = None if artifact.random_intercept is None else artifact.random_intercept.column
        self.groups = self.beside_features(artifact.grouping.groups)
        if self.cluster is not None:
            self.groups = [*(name for name in self.groups if not self.is_cluster(name)), self.cluster]
        self.texts = (*self.levels, *self.groups)

    def is_cluster(self, column: str) -> bool:
        return self.cluster is not None and normalised(column) == normalised(self.cluster)

    def beside_features(self, groups: Iterable[str]) -> list[str]:
        """The columns of these groups that are neither features nor the target, each once."""
        columns = {normalised(column): column for group in groups for column in sources(group)}
        taken = set(map(normalised, [*self.numbers, *self.levels, self._target])) if columns else ()
        return [column for key, column in columns.items() if key not in taken]
