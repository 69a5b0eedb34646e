"""The input columns that raise a row's risk above the training average, as a decline letter names them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.model.values import Value
from app.numerics.arrays import Floats, Ints

NO_REASON = -1
ROUNDING = 1e-9  # Of log-odds. A column that adds less than this is at its average.


class Reasons(NamedTuple):
    """The arrays are (ranks, rows), largest first. A row with fewer reasons ends in NO_REASON and NaN."""

    columns: list[str]
    which: Ints  # Positions among `columns`.
    log_odds: Floats

    def by_row(self) -> Iterator[list[tuple[str, float]]]:
        for places, sizes in zip(self.which.T.tolist(), self.log_odds.T.tolist(), strict=True):
            yield [(self.columns[at], size) for at, size in zip(places, sizes, strict=True) if at != NO_REASON]


def shares_by_column(scorer: Scorer, inputs: Inputs) -> Iterator[tuple[str, Value]]:
    """Each term's part of the log-odds, from its training mean, split equally among its columns."""
    for term in scorer.terms:
        part = term(inputs) - term.mean
        share = part if len(term.columns) == 1 else part / len(term.columns)
        for column in term.columns:
            yield column, share


def _parts_by_column(scorer: Scorer, inputs: Inputs) -> dict[str, Value]:
    parts: dict[str, Value] = {}
    for column, share in shares_by_column(scorer, inputs):
        parts[column] = parts[column] + share if column in parts else share
    return parts


def reasons_of_row(scorer: Scorer, inputs: Inputs, most: int) -> list[tuple[str, float]]:
    """As `strongest_reasons`, for one row in plain numbers."""
    parts = _parts_by_column(scorer, inputs)
    largest = sorted(parts, key=parts.__getitem__, reverse=True)[:most]
    return [(column, parts[column]) for column in largest if parts[column] > ROUNDING]


def strongest_reasons(scorer: Scorer, inputs: Inputs, log_odds: Value, most: int) -> Reasons:
    """Ties go to the column that comes first in the model. A row without log-odds has no reasons."""
    parts = _parts_by_column(scorer, inputs)
    sizes = np.empty((len(parts), np.size(log_odds)))
    for at, part in enumerate(parts.values()):
        sizes[at] = part
    which = np.argsort(-sizes, axis=0, kind="stable")[:most]
    sizes = sizes[which, np.arange(sizes.shape[1])]
    is_reason = (sizes > ROUNDING) & np.isfinite(log_odds)
    return Reasons(list(parts), np.where(is_reason, which, NO_REASON), np.where(is_reason, sizes, np.nan))
