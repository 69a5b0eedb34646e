"""Whether a decision settled which rows got an outcome, as when only accepted loans can default."""

from typing import NamedTuple

from app.evaluation.groups import fisher_p
from app.findings import percent
from app.numerics.arrays import Bools, Floats, sum_by

FAR_MORE_OFTEN = 2  # Times.
ONE_LOOK = 0.01  # The level of the test, where it is made only once.


class Side(NamedTuple):
    """The rows on one side of the threshold."""

    known: int
    unknown: int

    @property
    def rows(self) -> int:
        return self.known + self.unknown


def known_selectively(flagged: Side, others: Side, alpha: float) -> str | None:
    """A sentence that gives both shares, if outcomes are known far more often on one side."""
    if not flagged.rows or not others.rows:
        return None
    of_flagged, of_others = flagged.known / flagged.rows, others.known / others.rows
    is_large = max(of_flagged, of_others) >= FAR_MORE_OFTEN * min(of_flagged, of_others)
    if not is_large or fisher_p((flagged.known, others.known), (flagged.rows, others.rows)) >= alpha:
        return None
    return f"The outcome is known for {percent(of_flagged)} of the flagged rows, but {percent(of_others)} of the rest."


def selective_outcomes(is_flagged: Bools, is_known: Bools, counts: Floats | None) -> str | None:
    """The same, from the rows of one table."""
    others, flagged = sum_by(2 * is_flagged + ~is_known, counts, 4).astype(int).reshape(2, 2).tolist()
    return known_selectively(Side(*flagged), Side(*others), ONE_LOOK)
