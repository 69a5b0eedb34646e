"""The predictions with a known outcome, sorted by score once, and the latest of them."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import numpy as np

from app.evaluation.scores import Scores
from app.monitoring.days import date_of_moment
from app.monitoring.design_effects import outcome_clustering_effect, weighting_effect
from app.monitoring.traffic import JoinedOutcomes
from app.numerics.arrays import Floats, Ints

FEWEST_LATEST = 200  # Rows in the shortest stretch that is judged by its ranking and its error rates.


def latest_starts(times: Floats, counts: Floats | None, fewest: int, step: float) -> Ints:
    """Where stretches start that run to the last row: all rows, and then ever fewer by the factor `step`.

    Rows of one moment stay together, since their order may have been chosen by their outcomes.
    """
    before = np.arange(len(times) + 1.0) if counts is None else np.append(0.0, np.cumsum(counts))
    total = before[-1]
    sizes = total / step ** np.arange(1 + max(int(np.log(total / fewest) / np.log(step)), 0))
    rows = np.searchsorted(before, total - sizes, side="right") - 1
    return np.unique(np.searchsorted(times, times[rows]))


@dataclass(frozen=True)
class Stretch:
    """The rows from some moment on, sorted by score."""

    scores: Scores
    since: date | None


class Known:
    """Some rows whose outcomes are known. There is at least one."""

    def __init__(self, outcomes: JoinedOutcomes, usual_clustering: float, least_clustering: float = 1.0) -> None:
        """Unless their clusters are given, the rows are taken to be clustered as those of training were."""
        self.by_time, self.times = outcomes.known, outcomes.times
        self.order = np.argsort(self.by_time.score)
        self.by_score = self.by_time.take(self.order)
        self.clustering_effect = max(outcome_clustering_effect(self.by_time) or usual_clustering, least_clustering)
        self.design_effect = self.clustering_effect * weighting_effect(self.by_time)

    @cached_property
    def stretches(self) -> list[Stretch]:
        """All rows, then the latest half, the latest quarter and so on."""
        if self.times is None:
            return [Stretch(self.by_score, None)]
        scores, places, stretches = self.by_score, self.order, []
        for start in latest_starts(self.times, self.by_time.counts, FEWEST_LATEST, 2).tolist():
            if start:
                kept = np.flatnonzero(places >= start)
                scores, places = scores.take(kept), places[kept]
            stretches.append(Stretch(scores, date_of_moment(self.times[start])))
        return stretches
