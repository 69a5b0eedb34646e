"""Curves, thinned to about 200 points."""

from itertools import pairwise
from typing import Any

import numpy as np

from app.evaluation import schemas
from app.evaluation.groups import reference_of
from app.evaluation.metrics import Terms
from app.evaluation.scores import Membership, Scores
from app.evaluation.tally import RATES, Tally, tallies, tally
from app.numerics.intervals import wilson

POINTS = 200
LEVELS_TRACED = 24
DENSITY_BINS = 40


def _shortest_between(low: float, high: float) -> float:
    """The roundest number above `low` and up to `high`. It flags the same rows as `high`, and is nobody's score."""
    middle = low / 2 + high / 2
    return next((r for digits in range(1, 17) if low < (r := float(f"{middle:.{digits}g}")) < high), high)


def _grid(scores: Scores, threshold: float) -> list[float]:
    """Spread evenly along the ROC curve, so that the scores of a rare outcome get their share of the points."""
    runs = scores.runs
    progress = sum(np.cumsum(side) / side.sum() for side in (runs.positive, runs.negative) if side.any())
    assert isinstance(progress, np.ndarray)
    ends = np.arange(len(progress))
    if len(ends) > POINTS:
        ends = np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], POINTS, endpoint=False)))
    inner = [_shortest_between(*runs.score[at : at + 2].tolist()) for at in ends if at + 1 < len(runs.score)]
    return sorted({0.0 if scores.are_probabilities else float(runs.score[0]), threshold, *inner})


def _traceable(members: Membership, scores: Scores) -> list[int]:
    """The levels to trace. None is tiny, and neither is what they leave of the table or of a coarser group's level."""
    sizes = np.bincount(members.codes, scores.counts, len(members.levels))
    reference = members.levels.index(reference_of(members, scores))
    ranked = sorted(
        np.flatnonzero(sizes >= schemas.FEWEST_ROWS).tolist(), key=lambda code: (code != reference, -sizes[code])
    )
    chosen, partitions = ranked[:LEVELS_TRACED], [np.zeros(len(sizes), np.intp)]
    for coarser in scores.groups:
        if set(coarser.sources) < set(members.sources):
            partitions.append(np.zeros(len(sizes), np.intp))
            partitions[-1][members.codes] = coarser.codes

    def is_exposing(code: int) -> bool:
        hidden = sizes.copy()
        hidden[chosen] = 0
        return any(0 < hidden[parent == parent[code]].sum() < schemas.FEWEST_ROWS for parent in partitions)

    while exposing := [code for code in chosen if is_exposing(code)]:
        chosen.remove(exposing[-1])
    return chosen


def _levels_traced(scores: Scores, grid: list[float], z: float) -> list[list[schemas.LevelAtThreshold]]:
    traced: list[list[schemas.LevelAtThreshold]] = [[] for _ in grid]
    for members in scores.groups:
        chosen = _traceable(members, scores)
        parts = {members.levels[code]: part for code, part in scores.split(members.codes) if code in chosen}
        for name in parts:
            for point, counts in zip(traced, tallies(parts[name], grid), strict=True):
                point.append(
                    schemas.LevelAtThreshold(
                        column=members.column,
                        level=name,
                        confusion=counts.confusion,
                        false_positive_rate=wilson(counts.rate("false_positive_rate"), z),
                        false_negative_rate=wilson(counts.rate("false_negative_rate"), z),
                    )
                )
    return traced


def _calibration(scores: Scores, z: float) -> list[schemas.CalibrationBin]:
    """Up to ten bins of about equal size, each of about ten rows or more. Tied scores share a bin."""
    count = int(np.clip(scores.n // 10, 1, 10))
    rows = np.arange(1, len(scores) + 1) if scores.counts is None else np.cumsum(scores.counts)
    cuts = scores.score[np.searchsorted(rows, np.arange(1, count) * scores.n / count)]
    edges = np.unique([0, *np.searchsorted(scores.score, cuts, side="right"), len(scores)])
    parts = [scores.take(slice(start, end)) for start, end in pairwise(edges)]
    return [
        schemas.CalibrationBin(
            n=part.n,
            predicted=float(np.average(part.score, weights=part.mass)),
            observed=wilson(tally(part, 0.0).rate("prevalence"), z),
        )
        for part in parts
    ]


def _density(scores: Scores) -> list[schemas.DensityBin]:
    runs = scores.runs
    low, high = float(runs.score[0]), float(runs.score[-1])
    if scores.are_probabilities:
        edges = np.linspace(
            0, next(top for top in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if high <= top), DENSITY_BINS + 1
        )
    elif high - low <= DENSITY_BINS and not (runs.score % 1).any() and abs(high) < 1e15:
        edges = np.arange(low - 0.5, high + 1)
    else:
        margin = 1e-6 * max(abs(low), abs(high), 1e-290)
        edges = np.linspace(low - margin, high + margin, DENSITY_BINS + 1)
    positive, negative = (
        (np.histogram(runs.score, edges, weights=side / side.sum())[0] / np.diff(edges)).tolist()
        if side.any()
        else [None] * (len(edges) - 1)
        for side in (runs.positive, runs.negative)
    )
    return [
        schemas.DensityBin(low=start, high=end, positive=yes, negative=no)
        for (start, end), yes, no in zip(pairwise(edges.tolist()), positive, negative, strict=True)
    ]


def _net_benefit(threshold: float, counts: Tally) -> schemas.NetBenefitPoint:
    tn, fn, fp, tp = counts.cells
    odds, total = threshold / (1 - threshold), sum(counts.cells)
    return schemas.NetBenefitPoint(
        threshold=threshold, model=(tp - fp * odds) / total, treat_all=(tp + fn - (fp + tn) * odds) / total
    )


def curves(scores: Scores, terms: Terms) -> dict[str, Any]:
    """The fields that `curves=true` adds to an evaluation."""
    grid = _grid(scores, terms.threshold)
    plain = Scores(scores.score, scores.outcome, scores.counts, scores.weights)
    points = list(zip(grid, tallies(plain, grid), strict=True))
    falling = [(threshold, counts.share) for threshold, counts in reversed(points)]
    roc = [
        schemas.RocPoint(threshold=t, false_positive_rate=s("false_positive_rate"), recall=s("recall"))
        for t, s in falling
    ]
    return {
        "roc": [schemas.RocPoint(threshold=None, false_positive_rate=0, recall=0), *roc],
        "precision_recall": [
            schemas.PrecisionRecallPoint(threshold=t, recall=share("recall"), precision=share("precision"))
            for t, share in falling
            if share("precision") is not None
        ],
        "calibration": _calibration(scores, terms.z) if terms.probabilities else [],
        "score_density": _density(scores),
        "net_benefit": [_net_benefit(t, counts) for t, counts in points if terms.probabilities and 0 < t < 1],
        "thresholds": [
            schemas.AtThreshold(
                threshold=t,
                confusion=counts.confusion,
                rates={rate: counts.share(rate) for rate in RATES},
                groups=levels,
            )
            for (t, counts), levels in zip(points, _levels_traced(scores, grid, terms.z), strict=True)
        ],
    }
