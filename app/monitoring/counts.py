"""Rows reduced to counts by bin. Training, live scoring and a posted table all count through `Binning`."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from app.model.artifact import Feature
from app.model.reasons import shares_by_column
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.model.values import Value
from app.monitoring.days import days_of
from app.monitoring.row_sums import PartSums, RowSums
from app.numerics.arrays import Bools, Floats, Ints, Rows, spans_of
from app.numerics.threads import parallel
from app.tables.levels import MISSING, band_names

UNSEEN = "(unseen)"  # A level that training never saw, or text where a number belongs.
ROWS_AT_ONCE = 2**15  # They stay in the processor's cache.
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

    def __len__(self) -> int:
        return len(self.probability)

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


CountsByDay = dict[int | None, Counts]  # By days since 1970 in UTC. Rows without times are under None.


class ScoreSums(NamedTuple):
    """The fields of `Counts` that are of the scored rows' scores."""

    flagged: Value
    probability_sum: Value
    contribution_sums: Floats
    score_bins: Floats


def contribution_sums(scorer: Scorer, inputs: Inputs, sums: RowSums) -> Floats:
    place = {column: at for at, column in enumerate(scorer.artifact.by_column)}
    totals = sums.zeros(len(place))
    for column, share in shares_by_column(scorer, inputs):
        totals[place[column]] += sums.of(share)
    return np.asarray(np.fmin(np.fmax(totals, -LARGEST_SUM), LARGEST_SUM))


def _feature_bins(feature: Feature, cuts: list[float], rows: SeenRows, sums: RowSums) -> Floats:
    name, values = feature.column, rows.inputs.values[feature.column]
    blank, unseen = rows.blank.get(name), rows.unseen.get(name)
    if feature.nullable:
        imputed = values == feature.levels.index(MISSING) if feature.levels else rows.inputs.absent[name] > 0
        blank = imputed if blank is None else blank | imputed
    unread = sums.zeros(len((MISSING, UNSEEN)))
    if blank is not None or unseen is not None:
        nowhere = np.zeros(len(values), np.bool_)
        unseen = nowhere if unseen is None else unseen
        blank = nowhere if blank is None else blank & ~unseen
        unread, read = np.array([sums.of(blank), sums.of(unseen)]), np.flatnonzero(~(blank | unseen))
        values, sums = values[read], sums.take(read)
    if feature.levels:
        own = sums.by_code(values, len(feature.levels))
        own = np.delete(own, feature.levels.index(MISSING), axis=0) if feature.nullable else own
    else:
        own = sums.by_band(values, cuts)
    return np.concatenate([own, unread])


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

    def _score_sums(self, rows: SeenRows, sums: RowSums) -> ScoreSums:
        return ScoreSums(
            flagged=sums.of(rows.is_flagged),
            probability_sum=sums.of(rows.probability),
            contribution_sums=contribution_sums(self._scorer, rows.inputs, sums),
            score_bins=sums.by_band(self._scorer.monitored_scores(rows.inputs, rows.probability), self.score_cuts),
        )

    @np.errstate(all="ignore")
    def _count_at_once(self, rows: SeenRows, sums: RowSums) -> Counts:
        pairs = zip(self.features, self.feature_cuts, strict=True)
        feature_bins = np.concatenate([_feature_bins(feature, cuts, rows, sums) for feature, cuts in pairs])
        is_scored = ~np.isnan(rows.probability)
        seen, scored = sums.of(np.ones(len(rows))), sums.of(is_scored)
        if not is_scored.all():
            kept = np.flatnonzero(is_scored)
            rows, sums = rows.take(kept), sums.take(kept)
        return Counts(seen, scored, *self._score_sums(rows, sums), feature_bins)

    def _count(self, rows: SeenRows, sums: RowSums, step: int) -> Counts:
        if len(rows) <= step:
            return self._count_at_once(rows, sums)
        blocks = [slice(start, start + step) for start in range(0, len(rows), step)]
        first, *others = parallel(lambda block: self._count_at_once(rows.take(block), sums.take(block)), blocks)
        return sum(others, first)

    def count(self, rows: SeenRows, mass: Floats | None = None) -> Counts:
        """`mass` is what each row adds to a total; by default, 1."""
        return self._count(rows, RowSums(mass), ROWS_AT_ONCE)

    def count_parts(self, rows: SeenRows, part: Ints, mass: Floats | None) -> list[Counts]:
        """`part` gives each row's, counted from 0."""
        sums = PartSums(mass, part, int(part.max()) + 1)
        # A block has at least as many rows as its result has bins, or adding the results up would take longest.
        stacked = self._count(rows, sums, max(ROWS_AT_ONCE, sums.parts * self.spans[-1].stop))
        return list(map(Counts, *(field.T for field in astuple(stacked))))

    def count_by_day(self, rows: SeenRows, times: Floats | None, mass: Floats | None = None) -> CountsByDay:
        """A row whose time could not be read is left out."""
        if times is None:
            return {None: self.count(rows, mass)}
        if (is_unread := np.isnan(times)).any():
            kept = np.flatnonzero(~is_unread)
            rows, times, mass = rows.take(kept), times[kept], None if mass is None else mass[kept]
        if not len(times):
            return {}
        days, part = np.unique_inverse(days_of(times))
        return dict(zip(days.tolist(), self.count_parts(rows, part, mass), strict=True))
