"""One version's rows, set aside until there are enough of them to count."""

import struct

import numpy as np

from app.model.terms import Inputs
from app.monitoring.counts import Counts, SeenRows
from app.registry.served import Served
from app.scoring.batch import ScoredBatch

MOST_CELLS = 200_000  # They are counted in about two milliseconds.
ROWS_PER_BATCH = 20  # Joining one more batch of arrays takes as long as counting this many rows.


def can_wait(batch: ScoredBatch) -> bool:
    """Whether its rows are of today, and their inputs are all that there is to count of them."""
    rows = batch.rows
    return not rows.faults.found and rows.times is None and not (batch.warnings and batch.has_unseen_levels)


def _joined(parts: list[SeenRows]) -> SeenRows:
    first = parts[0].inputs
    values = {name: np.concatenate([part.inputs.values[name] for part in parts]) for name in first.values}
    absent = {name: np.concatenate([part.inputs.absent[name] for part in parts]) for name in first.absent}
    probability = np.concatenate([part.probability for part in parts])
    return SeenRows(Inputs(values, absent), probability, np.concatenate([part.is_flagged for part in parts]))


class WaitingRows:
    """Of batches that `can_wait`."""

    def __init__(self, served: Served, day: int) -> None:
        self.served, self.day = served, day
        self._features = features = served.artifact.features
        self._nullable = [feature.column for feature in features if feature.nullable and not feature.levels]
        self.room = MOST_CELLS // served.binning.cells_per_row  # In rows.
        self._batches: list[SeenRows] = []
        # A row in plain numbers is packed at once: its probability, its label, its values, and which were missing.
        self._packed = bytearray()
        self._width = 2 + len(features) + len(self._nullable)
        self._pack = struct.Struct(f"{self._width}d").pack

    def add(self, batch: ScoredBatch) -> None:
        inputs = batch.inputs
        if batch.rows.has_arrays:
            self._batches.append(SeenRows(inputs, batch.probability, batch.label == 1))
            self.room -= batch.rows.height + ROWS_PER_BATCH
        else:
            self._packed += self._pack(batch.probability, batch.label, *inputs.values.values(), *inputs.absent.values())
            self.room -= 1

    def _unpacked(self) -> SeenRows:
        probability, label, *columns = np.frombuffer(self._packed).reshape(-1, self._width).T.copy()
        values = {
            feature.column: column.astype(np.intp) if feature.levels else column
            for feature, column in zip(self._features, columns, strict=False)
        }
        absent = dict(zip(self._nullable, columns[len(values) :], strict=True))
        return SeenRows(Inputs(values, absent), probability, label == 1)

    def count(self) -> Counts:
        return self.served.binning.count(_joined([*self._batches, self._unpacked()] if self._packed else self._batches))
