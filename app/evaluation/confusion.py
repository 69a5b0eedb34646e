"""The confusion matrix, and each rate with the number of independent rows that it is worth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.evaluation.schemas import Confusion
from app.evaluation.scores import Scores
from app.numerics.arrays import TINY, Floats, sum_by
from app.numerics.intervals import Proportion

TN, FN, FP, TP = range(4)
_ALL = (TN, FN, FP, TP)


class RateCells(NamedTuple):
    """The cells of the confusion matrix that a rate adds up."""

    numerator: tuple[int, ...]
    denominator: tuple[int, ...]


RATES = {
    "accuracy": RateCells((TP, TN), _ALL),
    "recall": RateCells((TP,), (TP, FN)),
    "specificity": RateCells((TN,), (TN, FP)),
    "precision": RateCells((TP,), (TP, FP)),
    "negative_predictive_value": RateCells((TN,), (TN, FN)),
    "false_positive_rate": RateCells((FP,), (FP, TN)),
    "false_negative_rate": RateCells((FN,), (FN, TP)),
    "false_discovery_rate": RateCells((FP,), (FP, TP)),
    "false_omission_rate": RateCells((FN,), (FN, TN)),
    "selection_rate": RateCells((TP, FP), _ALL),
    "non_selection_rate": RateCells((TN, FN), _ALL),
    "prevalence": RateCells((TP, FN), _ALL),
}


@dataclass(frozen=True)
class ConfusionCounts:
    """The confusion matrix at one threshold, with the sums that the intervals of its rates need."""

    cells: list[float]  # The mass in TN, FN, FP and TP.
    squares: list[float] | None  # With weights: the sums of their squares.
    by_cluster: Floats | None  # With clusters: (4, clusters).

    @property
    def confusion(self) -> Confusion:
        tn, fn, fp, tp = self.cells if self.squares else map(round, self.cells)
        return Confusion(tp=tp, fp=fp, fn=fn, tn=tn)

    def share(self, rate: str) -> float | None:
        above, below = (sum(self.cells[cell] for cell in side) for side in RATES[rate])
        return above / below if below else None

    def clusters(self, rate: str) -> int | None:
        """How many clusters have a row in the rate's denominator."""
        return (
            None if self.by_cluster is None else int(self.by_cluster[list(RATES[rate].denominator)].any(axis=0).sum())
        )

    def rate(self, rate: str) -> Proportion | None:
        """The size is the denominator; Kish's effective one with weights; and less again by a cluster design effect."""
        value = self.share(rate)
        if value is None:
            return None
        above, below = RATES[rate]
        total = sum(self.cells[cell] for cell in below)
        size = total if self.squares is None else total**2 / max(sum(self.squares[cell] for cell in below), TINY)
        if self.by_cluster is not None:
            hits, tries = (self.by_cluster[list(side)].sum(axis=0) for side in (above, below))
            count, spread = np.count_nonzero(tries), float(np.square(hits - value * tries).sum())
            if count < 2 or value in (0, 1):
                # There is no spread to go by, so a cluster's rows are taken to be alike.
                size = min(size, total**2 / float(tries @ tries))
            elif spread:
                size = min(size, value * (1 - value) * total**2 * (count - 1) / (count * spread))
        return Proportion(value, size)


def count_confusions(scores: Scores, thresholds: Sequence[float]) -> Iterator[ConfusionCounts]:
    """The counts at each threshold. Thresholds must rise."""
    squared = None if scores.weights is None or scores.mass is None else scores.mass * scores.weights
    clusters = None if scores.clusters is None else np.unique_inverse(scores.clusters).inverse_indices
    count = 0 if clusters is None else int(clusters.max()) + 1

    def sums(rows: slice) -> Floats:
        """For each outcome: its mass, its squared weights, and its mass in each cluster."""
        outcome, found = scores.outcome[rows], np.zeros((2, 2 + count))
        if scores.mass is None:
            found[1, 0] = np.count_nonzero(outcome)
            found[0, 0] = len(outcome) - found[1, 0]
        else:
            found[:, 0] = sum_by(outcome.view(np.uint8), scores.mass[rows], 2)
        if squared is not None:
            found[:, 1] = sum_by(outcome.view(np.uint8), squared[rows], 2)
        if clusters is not None:
            mass = None if scores.mass is None else scores.mass[rows]
            found[:, 2:] = sum_by(clusters[rows] + count * outcome, mass, 2 * count).reshape(2, count)
        return found

    # Summing the same pieces in the same order makes an empty cell exactly zero.
    edges = [0, *np.searchsorted(scores.score, thresholds).tolist(), len(scores)]
    pieces = [slice(start, end) for start, end in pairwise(edges)]
    total, below = sum(map(sums, pieces)), np.zeros((2, 2 + count))
    for piece in pieces[:-1]:
        below = below + sums(piece)
        both = np.concatenate([below, total - below])
        yield ConfusionCounts(
            both[:, 0].tolist(), None if squared is None else both[:, 1].tolist(), both[:, 2:] if count else None
        )


def count_confusion(scores: Scores, threshold: float) -> ConfusionCounts:
    """The threshold is of no account if the scores bring their own labels."""
    if scores.flagged is not None:
        scores, threshold = replace(scores, score=scores.flagged.astype(np.float64), groups=()).in_order(), 1.0
    return next(count_confusions(scores, [threshold]))
