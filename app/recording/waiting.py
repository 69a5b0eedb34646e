"""One version's rows, set aside until there are enough of them to count."""

import struct

import numpy as np

from app.model.terms import Inputs
from app.monitoring.counts import Counts, SeenRows
from app.registry.served import Served
from app.scoring.batch import ScoredBatch

MOST_CELLS = 200_000  # They are counted in about two milliseconds.
ROWS_PER_BATCH = 20  # Joining one more batch of arrays takes as long as counting this many rows.


class WaitingRows:
    """Of batches that had no fault and no unseen level."""

    def __init__(self, served: Served, day: int) -> None:
        self.served, self.day = served, day
        self._features = served.artifact.features
        self.room = MOST_CELLS // served.binning.cells_per_row  # In rows.
        self._batches: list[ScoredBatch] = []
        # A row in plain numbers is packed at once, as its probability, label and inputs. None of those is missing.
        self._packed = bytearray()
        self._pack = struct.Struct(f"{2 + len(self._features)}d").pack

    def add(self, batch: ScoredBatch) -> None:
        if batch.rows.has_arrays:
            self._batches.append(batch)
            self.room -= batch.rows.height + ROWS_PER_BATCH
        else:
            self._packed += self._pack(batch.probability, batch.label, *batch.inputs.values.values())
            self.room -= 1

    def _unpacked(self) -> SeenRows:
        probability, label, *columns = np.frombuffer(self._packed).reshape(-1, 2 + len(self._features)).T.copy()
        inputs = Inputs({}, {})
        for feature, column in zip(self._features, columns, strict=True):
            inputs.values[feature.column] = column.astype(np.intp) if feature.levels else column
            if feature.nullable and not feature.levels:
                inputs.absent[feature.column] = np.zeros(len(column))
        return SeenRows(inputs, probability, label == 1)

    def _joined(self) -> SeenRows:
        parts = [batch.inputs for batch in self._batches]
        values = {name: np.hstack([part.values[name] for part in parts]) for name in parts[0].values}
        absent = {name: np.hstack([part.absent[name] for part in parts]) for name in parts[0].absent}
        probability = np.hstack([batch.probability for batch in self._batches])
        return SeenRows(Inputs(values, absent), probability, np.hstack([batch.label for batch in self._batches]) == 1)

    def count(self) -> Counts:
        count = self.served.binning.count
        if self._packed and self._batches:
            return count(self._unpacked()) + count(self._joined())
        return count(self._unpacked() if self._packed else self._joined())
