"""Which rows are fitted, which are held out, and in which fold each lies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import numpy as np

from app.errors import InvalidOption, quote
from app.evaluation.observations import Observations
from app.findings import Finding, info, plural, warning
from app.fitting.copies import Copies, find_copies
from app.fitting.options import TrainOptions
from app.numerics.arrays import Bools, Floats, Ints, Rows, sum_by
from app.tables import cells
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.levels import read_levels
from app.tables.times import parse_moment, read_times

MOST_FOLDS = 100
MOST_EXPANDED = 5_000_000  # Up to this total, counts are dealt as single rows.
ROUNDING = 1e-9
HELD_OUT = {"1": 1, "yes": 1, "y": 1, "t": 1, "0": 0, "no": 0, "n": 0, "f": 0}


@dataclass(frozen=True)
class RowSelection:
    """Rows of the table. A row with a count can stand several times, with a share of that count in each fold."""

    rows: Ints
    counts: Floats | None
    folds: Ints | None = None

    def take(self, which: Bools) -> "RowSelection":
        return RowSelection(self.rows[which], None if self.counts is None else self.counts[which])


@dataclass(frozen=True)
class Split:
    """The rows that are fitted, with their folds, and the rows that are held out."""

    fitted: RowSelection
    held_out: RowSelection | None = None
    findings: list[Finding] = field(default_factory=list)
    originals: Ints | None = None  # For each row of the table, if some are copies of others.


def _pattern(size: int, shares: Floats) -> Ints:
    """A sequence of part numbers, every stretch of which holds the parts in about these shares."""
    if (shares == shares[0]).all():
        return np.asarray(np.tile(np.arange(len(shares)), size // len(shares) + 1)[:size])
    return np.asarray(np.diff(np.ceil(np.arange(size + 1) * shares[1] - ROUNDING)), np.intp)


def _rows_by_outcome(outcome: Bools | Ints) -> list[Bools]:
    """The highest label first."""
    return [outcome == label for label in range(max(int(outcome.max()), 1), -1, -1)]


def _deal_rows(outcome: Bools | Ints, shares: Floats, rng: np.random.Generator) -> Ints:
    pattern, parts, dealt = _pattern(len(outcome), shares), np.empty(len(outcome), np.int8), 0
    for rows in map(np.flatnonzero, _rows_by_outcome(outcome)):
        parts[rows] = rng.permutation(pattern[dealt : dealt + len(rows)])
        dealt += len(rows)
    return parts


def deal(
    outcome: Bools | Ints, counts: Floats | None, clusters: Ints | None, shares: Floats, seed: int
) -> RowSelection:
    """A seeded, stratified split. A cluster stays whole; a count is split as the rows that it stands for would be."""
    rng, rows = np.random.default_rng(seed), np.arange(len(outcome))
    if clusters is not None:
        _, codes = np.unique(clusters, return_inverse=True)
        mass = np.ones(len(outcome)) if counts is None else counts
        events, sizes = sum_by(codes, mass * outcome), sum_by(codes, mass)
        parts = np.empty(len(sizes), np.int8)
        parts[np.lexsort((rng.random(len(sizes)), -sizes, -events))] = _pattern(len(sizes), shares)
        return RowSelection(rows, counts, parts[codes])
    if counts is None:
        return RowSelection(rows, None, _deal_rows(outcome, shares, rng))
    if counts.sum() <= MOST_EXPANDED:
        expanded = np.repeat(rows, counts.astype(np.intp))
        places = expanded * len(shares) + _deal_rows(outcome[expanded], shares, rng)
        portions = sum_by(places, None, len(rows) * len(shares)).reshape(-1, len(shares))
    else:
        portions = rng.multinomial(counts.astype(np.int64), shares).astype(np.float64)
    rows, folds = np.nonzero(portions)
    return RowSelection(rows, portions[rows, folds], folds)


def rarer_units(outcome: Bools | Ints, counts: Floats | None, clusters: Ints | None) -> int:
    """How many independent units have the second commonest outcome: clusters if there are any, or else rows."""

    def units(rows: Bools) -> int:
        if clusters is not None:
            return len(np.unique(clusters[rows]))
        return int(np.count_nonzero(rows) if counts is None else counts @ rows)

    return sorted(map(units, _rows_by_outcome(outcome)))[-2]


def _moment_text(seconds: float) -> str:
    return (datetime(1970, 1, 1) + timedelta(seconds=seconds)).isoformat().removesuffix("T00:00:00")


def _later_rows(table: Table, name: str, test_from: str, used: Bools, options: TrainOptions, faults: Faults) -> Bools:
    """Which rows lie at `test_from` or after it. Some of those `used` must lie on each side."""
    seconds = read_times(table, name, options.time_format, faults).seconds
    later, times = seconds >= parse_moment(test_from), seconds[used]
    has_faults = np.isnan(times).any()  # They are reported first.
    if not has_faults and (later[used].all() or not later[used].any()):
        raise InvalidOption(
            f"`test_from` is {test_from}, which leaves no row to {'fit' if later[used].all() else 'hold out'}: the "
            f"usable rows of {quote(name)} run from {_moment_text(times.min())} to {_moment_text(times.max())}, in UTC."
        )
    return later


def read_split_column(table: Table, options: TrainOptions, used: Bools, faults: Faults) -> Ints | None:
    """Each row's fold, or 1 if it is held out, where a column says."""
    name = options.split_column
    if not name:
        return None
    if options.test_from is not None:
        return _later_rows(table, name, options.test_from, used, options, faults).astype(np.intp)
    column = table[name]
    levels = read_levels(column, faults, cells.MISSING_SPELLINGS)
    faults.add(column.name, "missing_value", levels.codes < 0, "Every row needs a value in this column.")
    if options.fold_column:
        return levels.codes
    held = np.array([*(HELD_OUT.get(key, -1) for key in levels.keys), 0], np.intp)[levels.codes]
    faults.add(column.name, "out_of_domain", held < 0, "is neither true nor false.", column)
    return held


def _given_parts(given: Ints, clusters: Ints | None, options: TrainOptions) -> Ints:
    name = quote(options.split_column)
    parts = (np.cumsum(np.bincount(given) > 0) - 1)[given]
    if not 2 <= parts.max() + 1 <= MOST_FOLDS:
        raise InvalidOption(f"{name} divides the rows into {parts.max() + 1} parts; it must make 2 to {MOST_FOLDS}.")
    if options.test_from is not None:  # In use too, a model meets customers whose past it has learnt from.
        return parts
    if clusters is not None and len(np.unique(clusters * MOST_FOLDS + parts)) > len(np.unique(clusters)):
        raise InvalidOption(f"{name} divides a cluster, whose rows would then help to predict each other.")
    return parts


def _returning_clusters(split: Split, clusters: Ints | None, options: TrainOptions) -> list[Finding]:
    """A note if clusters have rows on both sides of `test_from`."""
    if options.test_from is None or options.cluster is None or clusters is None or split.held_out is None:
        return []
    later = np.unique(clusters[split.held_out.rows])
    returning = int(np.isin(later, clusters[split.fitted.rows]).sum())
    message = (
        f"Of the {plural(len(later), 'cluster')} of {quote(options.cluster)} from {options.test_from} on, "
        f"{returning:,} also had rows before, which were fitted. So the evaluation is of new and returning ones "
        "together, as in use. To judge the model on new ones alone, validate without `test_from`."
    )
    return [info("returning_clusters", message, [options.cluster])] if returning else []


def _copied_rows(copies: Copies, options: TrainOptions) -> Finding:
    if given := options.split_column or options.cluster:
        validation = (
            f"{quote(given)} gives the split; if it parts a row from its copies, the validation flatters the model. "
        )
    elif options.validation == "none":
        validation = ""
    else:
        validation = "Copies were kept together in validation, so that no row helps to predict itself. "
    if options.prevalence is None:
        harm = (
            "The intervals are too narrow, and if one outcome was copied its probabilities are too high. Remove the "
            "copies, and lower `threshold` to flag more rows."
        )
    else:
        harm = "`prevalence` corrects the base rate, but the intervals are too narrow. Remove the copies."
    message = (
        f"{plural(copies.count, 'row')} repeat another in every feature and in the outcome, far more often than chance "
        f"allows. {validation}{harm} If they are visits of one person or site, name that in `cluster`."
    )
    return warning("copied_rows", message, [options.outcome_column])


def split_rows(
    observations: Observations,
    features: Sequence[Floats | Ints],
    used: Bools,
    given: Ints | None,
    options: TrainOptions,
) -> Split:
    """`features` holds their values in every row of the table, by which copied rows are found."""
    rows: Rows = slice(None) if used.all() else used
    counts = None if observations.counts is None else observations.counts[rows]
    copies = (
        find_copies([values[rows] for values in features], observations.outcome[rows], counts) if features else None
    )
    if copies is not None and observations.clusters is not None:
        pairs = np.unique(np.column_stack([copies.original, observations.clusters[rows]]), axis=0)
        if len(pairs) == len(np.unique(copies.original)):  # They are a cluster's own repeats, which is allowed for.
            copies = None
    if copies is None:
        return _split(observations, used, given, None, options)
    originals = np.zeros(len(used), np.intp)
    originals[rows] = copies.original
    split = _split(observations, used, given, originals, options)
    return replace(split, findings=[_copied_rows(copies, options), *split.findings], originals=originals)


def _check_learnable(outcome: Bools | Ints, parts: Ints, *, is_holdout: bool) -> None:
    """The stored fit needs every outcome. The fit of a fold makes do with two."""
    labels = max(int(outcome.max()) + 1, 2)
    by_part = np.bincount(outcome * MOST_FOLDS + parts, minlength=labels * MOST_FOLDS).reshape(labels, -1)
    are_all_fitted = by_part[:, 0].all()
    in_several_folds = np.count_nonzero(by_part, axis=1) >= 2
    if not (are_all_fitted if is_holdout else in_several_folds.sum() >= 2):
        raise InvalidOption("The split sets aside every row of one outcome, which leaves none to learn from.")


def _split(
    observations: Observations, used: Bools, given: Ints | None, originals: Ints | None, options: TrainOptions
) -> Split:
    rows = np.flatnonzero(used)
    outcome = observations.labels[rows]
    counts = None if observations.counts is None else observations.counts[rows]
    clusters = None if observations.clusters is None else observations.clusters[rows]
    inseparable = originals[rows] if clusters is None and originals is not None else clusters
    is_holdout = options.validation == "holdout"
    least = 2 if is_holdout else options.folds
    if options.validation == "none" or (given is None and rarer_units(outcome, counts, inseparable) < least):
        units = "clusters" if clusters is not None else "rows" if originals is None else "different rows"
        cause, remedy = f"Fewer than {least} {units} have the rarer outcome", "Collect more rows, or lower `folds`."
        if options.validation == "none":
            cause, remedy = "Validation is off", "Leave `validation` at its default."
        message = f"{cause}, so the evaluation is of the training rows, which flatters the model. {remedy}"
        return Split(RowSelection(rows, counts), findings=[warning("not_validated", message, [options.outcome_column])])

    if given is not None:
        dealt = RowSelection(rows, counts, _given_parts(given[rows], clusters, options))
    else:
        shares = [1 - options.test_size, options.test_size] if is_holdout else [1 / options.folds] * options.folds
        dealt = deal(outcome, counts, inseparable, np.array(shares), options.seed)
        outcome, dealt = outcome[dealt.rows], RowSelection(rows[dealt.rows], dealt.counts, dealt.folds)
    assert dealt.folds is not None
    split = Split(dealt.take(dealt.folds == 0), dealt.take(dealt.folds == 1)) if is_holdout else Split(dealt)
    _check_learnable(outcome, dealt.folds, is_holdout=is_holdout)
    if split.held_out is not None and not len(split.held_out.rows):
        raise InvalidOption("`test_size` is too small to hold out any row.")
    return replace(split, findings=_returning_clusters(split, observations.clusters, options))
