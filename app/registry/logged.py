"""What scoring needs to know of the prediction log: where a model's rows go, and which columns are kept."""

from collections.abc import Iterable
from typing import NamedTuple

from app.evaluation.membership import sources
from app.model.artifact import Artifact
from app.tables.cells import normalised


class OpenLog(NamedTuple):
    """A log that is on."""

    token: str  # Its rows are stored under this. A log that is turned on again gets a new one.
    retain_days: int


class LoggedColumns:
    """The columns that a version's log keeps, in the order in which a chunk holds them."""

    def __init__(self, artifact: Artifact) -> None:
        self.numbers = [feature.column for feature in artifact.features if not feature.levels]
        self.levels = [feature.column for feature in artifact.features if feature.levels]
        self._target = artifact.target.column
        self.groups = self.beside_features(artifact.grouping.groups)
        if artifact.random_intercept is not None:  # An input, but one that a row may lack, as it may a group.
            self.groups.append(artifact.random_intercept.column)
        self.texts = (*self.levels, *self.groups)

    def beside_features(self, groups: Iterable[str]) -> list[str]:
        """The columns of these groups that are neither features nor the target, each once."""
        columns = {normalised(column): column for group in groups for column in sources(group)}
        taken = set(map(normalised, [*self.numbers, *self.levels, self._target])) if columns else ()
        return [column for key, column in columns.items() if key not in taken]
