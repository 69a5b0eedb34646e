"""Digests of the rows that a version was fitted to, by which two versions are known to share them."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from app.fitting.data import TrainingData
from app.numerics.arrays import Rows, evenly_spaced
from app.tables import cells
from app.tables.cells import normalised

FINGERPRINT_ROWS = 5_000
DIGEST_LENGTH = 16


class ColumnDigests(NamedTuple):
    """Digests of a feature's values, and of which neighbouring rows are tied in it."""

    values: str
    ties: str


class Fingerprint(NamedTuple):
    """What `fingerprint` wrote, read back."""

    outcomes: str
    columns: dict[str, ColumnDigests]

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        stored = json.loads(text)
        return cls(stored["outcomes"], {key: ColumnDigests(*pair) for key, pair in stored["columns"].items()})


def _digest(array: np.ndarray) -> str:
    return hashlib.sha256(array.tobytes()).hexdigest()[:DIGEST_LENGTH]


def fingerprint(data: TrainingData) -> str:
    """Digests of the fitted rows' outcomes and of each feature, the same whatever the format or the folds."""
    outcomes, rows = data.fitted.outcomes, np.arange(data.table_rows)[data.fitted.rows]
    first: Rows = slice(None)
    if outcomes.counts is not None:  # A row with a count can stand once in each fold.
        _, first = np.unique(rows, return_index=True)
    if outcomes.codes is None:
        digest = hashlib.sha256(np.packbits(outcomes.outcome[first]).tobytes())
    else:  # By name, so that their order makes no difference.
        ranks = np.argsort(np.argsort([cells.key(name) or "" for name in data.target.outcomes]))
        digest = hashlib.sha256(ranks[outcomes.codes[first]].astype(np.uint8).tobytes())
    if outcomes.mass is not None:
        digest.update(np.bincount(rows, outcomes.mass)[rows[first]].astype(np.float32).tobytes())
    columns = {}
    for feature in data.features:
        values = data.fitted.inputs.values[feature.column][first][evenly_spaced(data.rows_used, FINGERPRINT_ROWS)] + 0.0
        # Which neighbours are tied is the same whether a column is read as numbers or as levels.
        ties = np.packbits(values[1:] == values[:-1])
        columns[normalised(feature.column)] = ColumnDigests(_digest(values), _digest(ties))
    return json.dumps({"outcomes": digest.hexdigest(), "columns": columns})
