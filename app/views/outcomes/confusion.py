"""The confusion matrix of several outcomes, as it is shown."""

import math
from typing import NamedTuple

from app.evaluation.several_schemas import OutcomesEvaluation

SHADES = 4
MOST_ROOMY_OUTCOMES = 8  # With more, a cell has no room for its share, nor a column for its name.


class Cell(NamedTuple):
    """The rows of one true outcome that got one label."""

    label: str
    rows: float
    share: float | None
    """Of that true outcome's rows; None if it has none."""

    @property
    def shade(self) -> int:
        """From 1 to `SHADES` as the share rises, and 0 only for no rows."""
        return math.ceil(SHADES * (self.share or 0))


def matrix(evaluation: OutcomesEvaluation) -> dict[str, list[Cell]]:
    """Each true outcome's cells, in the order of the outcomes."""
    cells = {}
    for outcome, counts in evaluation.confusion_matrix.items():
        total = sum(counts.values())
        cells[outcome] = [Cell(label, rows, rows / total if total else None) for label, rows in counts.items()]
    return cells


def is_crowded(evaluation: OutcomesEvaluation) -> bool:
    return len(evaluation.outcomes) > MOST_ROOMY_OUTCOMES


def is_weighted(evaluation: OutcomesEvaluation) -> bool:
    return any(rows % 1 for counts in evaluation.confusion_matrix.values() for rows in counts.values())
