"""Curves, and the counts at up to about 200 thresholds, in the caller's own units."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from app.evaluation import schemas
from app.evaluation.confusion import RATES, count_confusion, count_confusions
from app.evaluation.metrics import Cutoff
from app.evaluation.privacy import MovingRows, count_held, held_still, moving_rows
from app.evaluation.scores import Scores
from app.evaluation.stops import are_whole_numbers, round_steps, stops
from app.numerics.arrays import Floats
from app.numerics.intervals import wilson

MOST_STOPS = 200
FEWEST_STOPS = 40
# Stops times levels. Hundreds of levels get fewer stops, which keeps the answer and the report to a few megabytes.
MOST_LEVEL_COUNTS = 25_000
STOPS_UNDER_ALL_SCORES = 20
DENSITY_BINS = 50
MOST_CALIBRATION_BINS = 10
ROWS_PER_CALIBRATION_BIN = 10


def _as_posted(score: float, cutoff: Cutoff) -> float:
    """Undoes the negation of scores whose low end means positive. Subtracting from zero never gives -0.0."""
    return 0.0 - score if cutoff.direction == "lower" else score


def _grid(scores: Scores, level_count: int, cutoff: Cutoff) -> list[float]:
    most = int(np.clip(MOST_LEVEL_COUNTS // max(level_count, 1), FEWEST_STOPS, MOST_STOPS))
    grid = stops(scores, most)
    if cutoff.probabilities:
        # The decision curve starts from 0, however high the lowest score is.
        under_all = [stop for stop in round_steps(0, 1, STOPS_UNDER_ALL_SCORES) if stop < grid[0]]
        grid = [*under_all, *(stop for stop in grid if stop <= 1)]
    return sorted({*grid, cutoff.threshold})


def _trace(column: str, level: str, rows: Scores, grid: list[float], z: float) -> list[schemas.LevelAtThreshold]:
    """One level at each stop. Stops with none of its rows between them share their counts."""
    _, firsts, places = np.unique(np.searchsorted(rows.score, grid), return_index=True, return_inverse=True)
    held = count_held(rows)
    distinct = [
        schemas.LevelAtThreshold(
            column=column,
            level=level,
            confusion=counts.confusion,
            false_positive_rate=wilson(counts.rate("false_positive_rate"), z),
            false_negative_rate=wilson(counts.rate("false_negative_rate"), z),
            held=held,
        )
        for counts in count_confusions(rows, [grid[at] for at in firsts])
    ]
    return [distinct[place] for place in places]


def _thresholds(scores: Scores, moving: MovingRows, grid: list[float], cutoff: Cutoff) -> list[schemas.AtThreshold]:
    traces = []
    for members, moving_in_group in zip(scores.groups, moving.by_group, strict=True):
        rows = held_still(replace(scores, groups=(members,)), moving_in_group, cutoff.threshold)
        traces += [
            _trace(members.column, members.levels[code], part, grid, cutoff.z)
            for code, part in rows.split(rows.groups[0].codes)
            if np.isfinite(part.score).any()
        ]
    overall = held_still(_bare(scores), moving.overall, cutoff.threshold)
    held = count_held(overall)
    points = [
        schemas.AtThreshold(
            threshold=_as_posted(grid[at], cutoff),
            confusion=counts.confusion,
            rates={rate: counts.share(rate) for rate in RATES},
            held=held,
            groups=[trace[at] for trace in traces],
        )
        for at, counts in enumerate(count_confusions(overall, grid))
    ]
    return sorted(points, key=lambda point: point.threshold)


def _bare(scores: Scores) -> Scores:
    """Without the groups, folds and clusters, which the overall counts do not need."""
    return Scores(scores.outcome, scores.counts, scores.weights, score=scores.score)


def calibration_bins(scores: Scores, z: float) -> list[schemas.CalibrationBin]:
    """Up to ten bins of about equal size, each of about ten rows or more. Tied scores share a bin."""
    count = int(np.clip(scores.n // ROWS_PER_CALIBRATION_BIN, 1, MOST_CALIBRATION_BINS))
    rows = np.arange(1, len(scores) + 1) if scores.counts is None else np.cumsum(scores.counts)
    cuts = scores.score[np.searchsorted(rows, np.arange(1, count) * scores.n / count)]
    edges = np.unique([0, *np.searchsorted(scores.score, cuts, side="right"), len(scores)])
    parts = [scores.take(slice(start, end)) for start, end in pairwise(edges)]
    return [
        schemas.CalibrationBin(
            n=part.n,
            predicted=float(np.average(part.score, weights=part.mass)),
            observed=wilson(count_confusion(part, 0.0).rate("prevalence"), z),
        )
        for part in parts
    ]


def _heights(score: Floats, mass: Floats, edges: Floats) -> list[float]:
    """The heights of a histogram whose area is 1."""
    shares, _ = np.histogram(score, edges, weights=mass / mass.sum())
    return list((shares / np.diff(edges)).tolist())


def _density(scores: Scores, cutoff: Cutoff) -> list[schemas.DensityBin]:
    runs = scores.runs
    low, high = float(runs.score[0]), float(runs.score[-1])
    if high - low <= DENSITY_BINS and are_whole_numbers(scores):
        edges = np.arange(low - 0.5, high + 1)
    else:
        edges = np.array(round_steps(low, high, DENSITY_BINS))
    positive, negative = (
        _heights(runs.score, side, edges) if side.any() else [None] * (len(edges) - 1)
        for side in (runs.positive, runs.negative)
    )
    posted = [_as_posted(edge, cutoff) for edge in edges.tolist()]
    bins = [
        schemas.DensityBin(low=min(ends), high=max(ends), positive=yes, negative=no)
        for ends, yes, no in zip(pairwise(posted), positive, negative, strict=True)
    ]
    return sorted(bins, key=lambda part: part.low)


def curves(scores: Scores, cutoff: Cutoff) -> dict[str, Any]:
    """The fields that `curves=true` adds to an evaluation."""
    moving = moving_rows(scores)
    # Rows held still would bend the ends of a curve, so the curves and their stops are those of the other rows.
    drawn = scores if moving.overall.all() else replace(scores, groups=()).take(np.flatnonzero(moving.overall))
    grid = _grid(drawn, sum(len(members.levels) for members in scores.groups), cutoff)
    points = [
        (_as_posted(t, cutoff), counts) for t, counts in zip(grid, count_confusions(_bare(drawn), grid), strict=True)
    ]
    strictest_first = [(threshold, counts.share) for threshold, counts in reversed(points)]
    roc = [
        schemas.RocPoint(threshold=t, false_positive_rate=share("false_positive_rate"), recall=share("recall"))
        for t, share in strictest_first
    ]
    return {
        "roc": [schemas.RocPoint(threshold=None, false_positive_rate=0, recall=0), *roc],
        "precision_recall": [
            schemas.PrecisionRecallPoint(threshold=t, recall=share("recall"), precision=share("precision"))
            for t, share in strictest_first
            if share("precision") is not None
        ],
        "calibration": calibration_bins(drawn, cutoff.z) if cutoff.probabilities else [],
        "score_density": _density(drawn, cutoff),
        "net_benefit": [
            schemas.NetBenefitPoint.of(t, counts.confusion)
            for t, counts in points
            if cutoff.probabilities and 0 < t < 1
        ],
        "thresholds": _thresholds(scores, moving, grid, cutoff),
    }
