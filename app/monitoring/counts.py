"""Rows reduced to counts by bin. Training, live scoring and a posted table all count through `Binning.count`."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from app.model.artifact import Feature
from app.model.reasons import contributions_by_column
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.model.values import Value
from app.numerics.arrays import Bools, Floats, Rows, sum_by
from app.tables.levels import MISSING, band_names

UNSEEN = "(unseen)"  # A level that training never saw, or text where a number belongs.
FEWEST_FOR_PASSES = 1000
SCORE_DIGITS = range(4, 17)
TOTALS = 4  # The fields of `Counts` that are single numbers.
LARGEST_SUM = 1e200  # So that sums stay finite, however many are added.


class SeenRows(Struct):
    """Rows that were sent for scoring, in arrays."""

    inputs: Inputs
    probability: Floats  # NaN in a row that got no score.
    is_flagged: Bools
    # By column, the rows whose input is a stand-in for a cell that the model could not take.
    blank: dict[str, Bools] = {}
    unseen: dict[str, Bools] = {}

    def take(self, rows: Rows) -> "SeenRows":
        blank, unseen = ({name: marks[rows] for name, marks in part.items()} for part in (self.blank, self.unseen))
        return SeenRows(self.inputs.take(rows), self.probability[rows], self.is_flagged[rows], blank, unseen)


class Counts(Struct):
    """Totals over some rows, which add up over batches and days."""

    seen: float  # All rows. The features' bins hold these.
    scored: float  # Those that got a score. The score's bins and the sums hold these.
    flagged: Value  # This and the next are single numbers, except under an `OutcomesBinning`.
    probability_sum: Value
    contribution_sums: Floats  # For each feature, in log-odds.
    score_bins: Floats
    feature_bins: Floats  # Each feature's in turn; `Binning.spans` parts them.

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*(own + added for own, added in zip(astuple(self), astuple(other), strict=True)))

    def pack(self) -> bytes:
        return np.hstack(astuple(self)).astype("<f8").tobytes()


class ScoreSums(NamedTuple):
    """The fields of `Counts` that are of the scored rows' scores."""

    flagged: Value
    probability_sum: Value
    contribution_sums: Floats
    score_bins: Floats


def spans_of(sizes: Iterable[int]) -> list[slice]:
    """Where parts of these sizes lie, one after another."""
    return [slice(start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def contribution_sums(scorer: Scorer, inputs: Inputs, mass: Floats) -> Floats:
    parts = contributions_by_column(scorer, inputs, mass)
    sums = np.array([parts.get(name, 0.0) for name in scorer.artifact.by_column])
    return np.asarray(np.fmin(np.fmax(sums, -LARGEST_SUM), LARGEST_SUM))


def total(marks: Bools, mass: Floats | None) -> float:
    return float(np.count_nonzero(marks) if mass is None else mass @ marks)


def by_band(values: Floats, cuts: list[float], mass: Floats | None) -> Floats:
    """For many values, a pass for each cut is several times quicker than a search for each value."""
    if len(values) < FEWEST_FOR_PASSES:
        return sum_by(np.searchsorted(cuts, values, side="right"), mass, len(cuts) + 1)
    at_or_above = [len(values) if mass is None else mass.sum(), *(total(values >= cut, mass) for cut in cuts), 0.0]
    return np.maximum(-np.diff(at_or_above), 0.0)


def _of_rows(mass: Floats | None, rows: Rows) -> Floats | None:
    return None if mass is None else mass[rows]


class Binning:
    """A version's bins. A feature has its bands or levels, then `(missing)` and `(unseen)`."""

    def __init__(self, scorer: Scorer, score_cuts: list[float], feature_cuts: Sequence[list[float]]) -> None:
        self._scorer, self.features = scorer, scorer.artifact.features
        self.score_cuts, self.feature_cuts = score_cuts, feature_cuts
        pairs = zip(self.features, feature_cuts, strict=True)
        sizes = (len(feature.levels) - feature.nullable if feature.levels else len(cuts) + 1 for feature, cuts in pairs)
        # Where each feature's bins lie in `Counts.feature_bins`, and each score's in `Counts.score_bins`.
        self.spans = spans_of(size + len((MISSING, UNSEEN)) for size in sizes)
        self.score_spans = spans_of([len(score_cuts) + 1])
        self.cells_per_row = len(self.features)  # A measure of the work of counting.

    @cached_property
    def score_names(self) -> list[str]:
        """With no more digits than tell the cuts apart."""
        rounded = ([float(f"{cut:.{digits}g}") for cut in self.score_cuts] for digits in SCORE_DIGITS)
        return band_names(next((cuts for cuts in rounded if len(set(cuts)) == len(cuts)), self.score_cuts))

    @cached_property
    def names(self) -> list[list[str]]:
        """Of each feature's bins."""
        names = []
        for feature, cuts in zip(self.features, self.feature_cuts, strict=True):
            own = [level for level in feature.levels if level != MISSING] if feature.levels else band_names(cuts)
            names.append([*own, MISSING, UNSEEN])
        return names

    @classmethod
    def of(cls, scorer: Scorer) -> "Binning":
        """Those that training froze. A version without any has one band for each number, and still counts the rest."""
        reference = scorer.artifact.reference
        if reference is None:
            return cls(scorer, [], [[] for _ in scorer.artifact.features])
        return cls(scorer, reference.score.cuts if reference.score else [], [bins.cuts for bins in reference.features])

    def unpack(self, packed: bytes) -> Counts:
        numbers = np.frombuffer(packed, "<f8")
        ends = np.cumsum([TOTALS, len(self.features), len(self.score_names)])
        totals, contributions, score_bins, feature_bins = np.split(numbers, ends)
        seen, scored, flagged, probability_sum = totals.tolist()
        return Counts(seen, scored, flagged, probability_sum, contributions, score_bins, feature_bins)

    def no_rows(self) -> Counts:
        sizes = len(self.features), len(self.score_names), self.spans[-1].stop
        return Counts(0.0, 0.0, 0.0, 0.0, *map(np.zeros, sizes))

    def _feature_bins(self, feature: Feature, cuts: list[float], rows: SeenRows, mass: Floats | None) -> Floats:
        name, values = feature.column, rows.inputs.values[feature.column]
        blank, unseen = rows.blank.get(name), rows.unseen.get(name)
        if feature.nullable:
            imputed = values == feature.levels.index(MISSING) if feature.levels else rows.inputs.absent[name] > 0
            blank = imputed if blank is None else blank | imputed
        others = [0.0, 0.0]
        if blank is not None or unseen is not None:
            nowhere = np.zeros(len(values), np.bool_)
            unseen = nowhere if unseen is None else unseen
            blank = nowhere if blank is None else blank & ~unseen
            others, read = [total(blank, mass), total(unseen, mass)], ~(blank | unseen)
            values, mass = values[read], _of_rows(mass, read)
        if feature.levels:
            own = sum_by(values, mass, len(feature.levels))
            own = np.delete(own, feature.levels.index(MISSING)) if feature.nullable else own
        else:
            own = by_band(values, cuts, mass)
        return np.concatenate([own, others])

    def _score_sums(self, rows: SeenRows, mass: Floats | None, each: Floats) -> ScoreSums:
        """`each` is the mass, or ones."""
        return ScoreSums(
            flagged=total(rows.is_flagged, mass),
            probability_sum=float(each @ rows.probability),
            contribution_sums=contribution_sums(self._scorer, rows.inputs, each),
            score_bins=by_band(self._scorer.monitored_scores(rows.inputs, rows.probability), self.score_cuts, mass),
        )

    @np.errstate(all="ignore")
    def count(self, rows: SeenRows, mass: Floats | None = None) -> Counts:
        """`mass` is what each row adds to a total; by default, 1."""
        pairs = zip(self.features, self.feature_cuts, strict=True)
        feature_bins = np.concatenate([self._feature_bins(feature, cuts, rows, mass) for feature, cuts in pairs])
        seen, is_scored = len(rows.probability) if mass is None else mass.sum(), ~np.isnan(rows.probability)
        if not is_scored.all():
            rows, mass = rows.take(is_scored), _of_rows(mass, is_scored)
        each = np.ones(len(rows.probability)) if mass is None else mass
        return Counts(float(seen), float(each.sum()), *self._score_sums(rows, mass, each), feature_bins)
