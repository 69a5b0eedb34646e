"""Fitting a scorecard to some of the rows. All that sees the outcome is here, so a fold repeats all of it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.evaluation.outcomes import Outcomes
from app.fitting.data import TrainingData
from app.fitting.design_effect import effective_mass
from app.fitting.scorecard.binning import Evidence, column_evidence
from app.fitting.scorecard.points import base_log_odds, calibrated_base, point_unit, whole_points
from app.fitting.scorecard.prebins import Prebins, prebin
from app.model.points import PointScale
from app.numerics.arrays import TINY, Floats, Ints, sample_by_outcome, sum_by
from app.numerics.nonnegative import nonnegative_slopes
from app.numerics.threads import parallel
from app.tables.limits import Limits

WEIGHING_ROWS = 100_000  # The columns' weights are learnt from at most this many; the bins and the base from all.
FALSE_DISCOVERY_RATE = 0.25  # The share of noise that the screen may let through to the fit.
RIDGE = 2.0  # The prior precision of a weight, which would be 1 for a column that shares nothing with the others.
BYTES_PER_CELL = 16  # Of the weighing rows' evidence, which is held twice.


class ColumnFit(NamedTuple):
    """One column's part in a card. Arrays have an entry for each pre-bin."""

    prebins: Prebins
    shares: Floats  # Of the rows.
    log_odds: Floats  # Before rounding.
    points: Ints

    @property
    def earns_points(self) -> bool:
        return bool(np.ptp(self.points))


@dataclass(frozen=True)
class CardFit:
    """A card in terms of pre-bins, with every column, whether or not it earns points."""

    scale: PointScale
    base: int
    columns: list[ColumnFit]

    def log_odds(self, rows: Ints) -> Floats:
        return base_log_odds(self.scale, self.base) + point_unit(self.scale) * _total_points(self.columns, rows)


class _Binned(NamedTuple):
    """One column after binning, with the share of the rows in each pre-bin."""

    prebins: Prebins
    shares: Floats
    evidence: list[Evidence]


def _total_points(columns: list[ColumnFit], rows: Ints) -> Ints:
    totals = np.zeros(len(rows), np.int64)
    for column in columns:
        if column.points.any():
            totals += column.points[column.prebins.codes[rows]]
    return totals


def _screened(binned: list[_Binned]) -> list[tuple[int, Evidence]]:
    """The evidence that passes Benjamini and Hochberg's screen, each with its column's position.

    The screen is mild where many columns tell something, and strict where few do.
    """
    parts = [(at, evidence) for at, column in enumerate(binned) for evidence in column.evidence]
    chances = np.sort([evidence.chance for _, evidence in parts])
    bounds = FALSE_DISCOVERY_RATE * np.arange(1, len(parts) + 1) / max(len(parts), 1)
    most = bounds[chances <= bounds].max(initial=0)
    return [(at, evidence) for at, evidence in parts if evidence.chance <= most]


class _Weighing:
    """The rows on which the columns are weighed against each other. A sample's stand for all of their outcome."""

    def __init__(self, rows: Ints, outcomes: Outcomes, mass: Floats) -> None:
        sample = sample_by_outcome(outcomes.outcome, WEIGHING_ROWS)
        self.rows, self.outcome = rows[sample], outcomes.outcome[sample]
        sides = self.outcome.astype(np.intp)
        scaling = sum_by(outcomes.outcome.astype(np.intp), mass) / sum_by(sides, mass[sample])
        self.mass = mass[sample] * scaling[sides]

    def by_row(self, prebins: Prebins, values: Floats) -> Floats:
        return np.asarray(values[prebins.codes[self.rows]])

    def log_odds(self, binned: list[_Binned]) -> list[Floats]:
        """Of each column's pre-bins, by a logistic fit to the evidence.

        No weight is negative, so points keep the order of the evidence. Each weight pays for its evidence's optimism,
        as in Mallows's Cp, which shrinks it, and leaves out a column that adds nothing to the others.
        """
        parts = _screened(binned)
        fitted = [np.zeros(column.prebins.size) for column in binned]
        if not parts:
            return fitted
        columns = np.array([self.by_row(binned[at].prebins, evidence.log_odds) for at, evidence in parts])
        optimism = np.array([evidence.optimism for _, evidence in parts])
        weights = nonnegative_slopes(columns, self.outcome, self.mass, optimism, RIDGE)
        for (at, evidence), weight in zip(parts, weights, strict=True):
            fitted[at] += weight * evidence.log_odds
        return fitted

    def rounded(self, scale: PointScale, binned: list[_Binned], log_odds: list[Floats]) -> list[ColumnFit]:
        """Strongest column first, each stretched by up to a point to make up for what rounding has cost so far.

        On a coarse scale, columns that are alike could otherwise all round to nothing.
        """
        fits, lost, shares = {}, np.zeros(len(self.rows)), self.mass / self.mass.sum()
        for at in np.argsort([-column.shares @ own**2 for column, own in zip(binned, log_odds, strict=True)]):
            column, own = binned[at], log_odds[at]
            points: Ints = np.zeros(len(own), np.int64)
            if np.ptp(own):
                by_row = self.by_row(column.prebins, own)
                centred, one_point = by_row - shares @ by_row, abs(point_unit(scale)) / np.ptp(own)
                slope = shares @ (centred * lost) / max(shares @ centred**2, TINY)
                stretch = max(1 + np.clip(slope, -one_point, one_point), 0)
                points = whole_points(scale, stretch * own, column.shares)
                lost += by_row - points[column.prebins.codes[self.rows]] * point_unit(scale)
            if not np.ptp(points):  # Points that every row gets belong to the base.
                points = np.zeros_like(points)
            fits[at] = ColumnFit(column.prebins, column.shares, own, points)
        return [fits[at] for at in range(len(binned))]


class CardProblem:
    """The pre-bins that a card of these data may merge."""

    def __init__(self, data: TrainingData, scale: PointScale, limits: Limits) -> None:
        sample, width = data.fitted, sum(1 + feature.nullable for feature in data.features)
        limits.check_memory(len(sample) * len(data.features) + BYTES_PER_CELL * width * min(len(sample), WEIGHING_ROWS))
        self._outcomes, self._monotone, self._scale = sample.outcomes, data.monotone, scale
        self._prebins = parallel(
            lambda feature: prebin(feature, sample.inputs, sample.outcomes.counts), data.features, len(sample)
        )

    def fit(self, rows: Ints) -> CardFit:
        outcomes = self._outcomes.take(rows)
        mass = effective_mass(outcomes)

        def bin_column(prebins: Prebins) -> _Binned:
            cells = 2 * prebins.codes[rows].astype(np.intp) + outcomes.outcome
            negatives, positives = sum_by(cells, mass, 2 * prebins.size).reshape(-1, 2).T
            evidence = column_evidence(prebins, positives, negatives, self._monotone.get(prebins.feature.column, 0))
            return _Binned(prebins, (positives + negatives) / (positives + negatives).sum(), evidence)

        binned, weighing = parallel(bin_column, self._prebins, len(rows)), _Weighing(rows, outcomes, mass)
        columns = weighing.rounded(self._scale, binned, weighing.log_odds(binned))
        return CardFit(self._scale, calibrated_base(self._scale, _total_points(columns, rows), outcomes), columns)
