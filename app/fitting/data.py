"""From a table and options to the rows, features and terms of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.errors import InvalidOption, NoRows, UnknownColumn, listing, quote, suggestion
from app.evaluation.membership import GroupReader, group_key
from app.evaluation.observations import Observations, read_observations, with_mean_one
from app.evaluation.outcomes import Membership, Outcomes
from app.evaluation.scores import Scores
from app.findings import Finding, by_cause, plural, warning
from app.fitting.column_types import Ignored, TypedColumn, ignored_columns, read_typed_column
from app.fitting.features import RARE_LEVEL, LearntFeature, learn_levels, learn_number, learn_terms, unseen_levels
from app.fitting.options import TrainOptions
from app.fitting.splits import RowSelection, Split, read_split_column, split_rows
from app.fitting.targets import baseline_outcome, check_every_outcome, learn_target_of
from app.model.artifact import Feature, Grouping, Term
from app.model.formula import Mention
from app.model.inputs import check_domain
from app.model.terms import DOMAINS, Inputs
from app.numerics.arrays import Bools, Floats, Ints, Rows
from app.numerics.threads import parallel
from app.tables.cells import normalised
from app.tables.columns import Column, Needs, Table
from app.tables.faults import Faults
from app.tables.levels import label_names
from app.tables.missing import MissingCodes, read_missing_codes
from app.tables.outcomes import Target

LONGEST_REASONS = 1000  # Characters, in an error.


@dataclass(frozen=True)
class Sample:
    """Rows ready to be fitted or scored."""

    inputs: Inputs
    outcomes: Outcomes
    rows: Rows  # Of the table.

    def __len__(self) -> int:
        return len(self.outcomes)

    def scored(self, score: Floats) -> Scores:
        return Scores.of(self.outcomes, score)

    def weighted_to(self, prevalence: float | None) -> "Sample":
        """The same rows, weighted so that this share of them is positive. Rows of one outcome cannot be."""
        outcomes = self.outcomes
        if prevalence is None or not outcomes.rarer_rows:
            return self
        negatives, positives = outcomes.mass_by_outcome()
        weights = np.where(outcomes.outcome, prevalence / positives, (1 - prevalence) / negatives)
        if outcomes.weights is not None:
            weights *= outcomes.weights
        return replace(self, outcomes=replace(outcomes, weights=with_mean_one(weights, outcomes.counts)))


@dataclass(frozen=True)
class TrainingData:
    """All that a method is given: the rows, and what was learnt from them without a look at the outcome."""

    target: Target
    features: list[Feature]
    terms: list[Term]
    grouping: Grouping
    missing_codes: MissingCodes
    monotone: dict[str, int]  # By feature: 1 if the risk may only rise with it, and -1 if it may only fall.
    fitted: Sample
    held_out: Sample | None
    table_rows: int
    rows_used: int
    findings: list[Finding]
    baseline: str | None = None  # For `multinomial`: the outcome that each other is set against.
    cluster_names: Sequence[str] = ()  # For `mixed`: the id of each cluster's code.


def training_needs(options: TrainOptions) -> Needs:
    """The columns to read, and which of them as text."""
    spelt = [*options.level_columns, *options.group_columns, *options.exclude]
    spelt += filter(None, [options.cluster, options.time_column])
    columns = [*options.role_columns, *options.named_features, *options.categorical]
    return Needs(columns, text=spelt, others=True, decimal_comma=options.decimal == ",", names=options.columns)


def _feature_columns(table: Table, options: TrainOptions) -> tuple[list[Column], list[tuple[Mention, ...]]]:
    """The columns that may become features, and the terms that are asked of them."""
    formula, names = options.parsed_formula, {normalised(column.name) for column in table.columns}
    for source, left_out in (
        ("`exclude`", options.exclude),
        ("The formula", formula.removed_columns if formula else []),
    ):
        if unknown := [name for name in left_out if normalised(name) not in names]:
            raise UnknownColumn(f"{source} names {quote(unknown[0])}, which is not a column.{table.hint(unknown[0])}")
    others = table.without([*options.role_columns, *options.exclude]) if options.infers_features else []
    if formula is None:
        columns = others or list(dict.fromkeys(table[name] for name in options.named_features))
        return columns, [(Mention(column.name),) for column in columns]
    others = [column for column in others if column.name]  # An unnamed one is an index, and no term could name it.
    terms = formula.expanded([column.name for column in others])
    return list(dict.fromkeys(table[mention.column] for term in terms for mention in term)), terms


def _typed_columns(
    table: Table, columns: list[Column], options: TrainOptions, missing: MissingCodes, counts: Floats | None
) -> list[TypedColumn]:
    named = set(map(normalised, options.named_features))
    categorical = {normalised(table[name].name) for name in options.level_columns}
    in_use = {normalised(column.name) for column in columns} | set(map(normalised, options.group_columns))
    if idle := set(map(normalised, options.categorical)) - in_use:
        raise InvalidOption(f"`categorical` names {listing(sorted(idle))}, which is neither a feature nor a group.")

    def read(column: Column) -> TypedColumn:
        return read_typed_column(
            column,
            table,
            named=normalised(column.name) in named,
            categorical=normalised(column.name) in categorical,
            missing=missing.keys_in(column.name),
            decimal=options.decimal,
            counts=counts,
        )

    return parallel(read, columns, table.height)


def _rows_to_use(
    typed_columns: list[TypedColumn], usable: Bools, options: TrainOptions, faults: Faults
) -> tuple[Bools, list[Finding]]:
    """Apply `missing`. An empty or constant column costs no rows, since it will be left out."""
    if options.missing == "impute":
        return usable, []
    used, columns = usable.copy(), []
    for typed in typed_columns:
        gaps = typed.missing & usable & ~typed.faults.rows(len(usable))
        if gaps.any() and not np.array_equal(gaps, usable):
            if options.missing == "error":
                faults.add(typed.name, "missing_value", gaps, "The value is missing. See the option `missing`.")
            elif typed.varies(usable):
                used &= ~gaps
                columns.append(typed.name)
    if not used.any():
        raise NoRows(f"Every row lacks a value in one of {listing(columns)}. Use missing=impute, or fewer features.")
    message = (
        f"Left out {plural(int(usable.sum() - used.sum()), 'row')} with a missing value in {listing(columns)}, which "
        "biases the fit unless they are like the rest. Use missing=impute to keep them."
    )
    return used, [warning("dropped_rows", message, columns)] if columns else []


def _add_cell_faults(typed_columns: list[TypedColumn], terms: list[tuple[Mention, ...]], faults: Faults) -> None:
    """Those found in reading each column, and the numbers that a term's function cannot take."""
    asked = {(normalised(mention.column), mention.kind) for term in terms for mention in term}
    for typed in typed_columns:
        faults.found += typed.faults.found
        for kind in DOMAINS:
            if typed.numbers is not None and (normalised(typed.name), kind) in asked:
                check_domain(typed.name, kind, typed.numbers, faults)


def _counts_in_use(counts: Floats | None, used: Bools) -> Floats | None:
    """With 0 for each row that is left out."""
    return counts if used.all() else np.where(used, 1.0 if counts is None else counts, 0.0)


def _groups(
    table: Table, options: TrainOptions, missing: MissingCodes, counts: Floats | None, faults: Faults
) -> tuple[tuple[Membership, ...], Grouping, list[Finding]]:
    columns = set(map(normalised, options.group_columns))
    if idle := [name for name in options.cuts if normalised(name) not in columns]:
        raise InvalidOption(f"`cuts` names {quote(idle[0])}, which is not in `groups`.")
    categorical = [name for name in options.level_columns if normalised(name) in columns]
    reader = GroupReader(
        table, faults, options.cuts, missing, categorical=categorical, decimal=options.decimal, counts=counts
    )
    groups = reader.read_all(options.groups, options.reference, {})
    grouping = Grouping(
        groups=[group.column for group in groups],
        cuts=reader.cuts,
        reference={group.column: group.reference for group in groups if group.reference is not None},
        categorical=categorical,
    )
    return groups, grouping, reader.findings


def _learn(
    typed_columns: list[TypedColumn], split: Split, used: Bools, options: TrainOptions
) -> tuple[list[LearntFeature], list[Finding]]:
    references = {normalised(name): level for name, level in options.reference.items()}
    rows, counts = _rows_of(split.fitted, len(used)), split.fitted.counts
    learns_terms = options.fit_method.learns_terms

    def learn(typed: TypedColumn) -> LearntFeature | None:
        if options.missing == "drop" and not typed.varies(used):
            return None
        if typed.levels is None:
            return learn_number(
                typed, rows, counts, nullable=bool((typed.missing & used).any()), learns_terms=learns_terms
            )
        reference = references.get(normalised(typed.name))
        return learn_levels(typed.name, typed.levels, rows, counts, options.min_level_count, reference)

    learnt: list[LearntFeature] = []
    ignored, notes = [], []
    for typed, found in zip(typed_columns, parallel(learn, typed_columns, len(used)), strict=True):
        if found is None:
            ignored.append((typed.name, Ignored.EMPTY if typed.missing[rows].all() else Ignored.CONSTANT))
        else:
            learnt.append(found)
            notes += typed.notes + found.notes
            if split.held_out is not None and typed.levels is not None:
                notes += unseen_levels(typed.levels, found.feature, rows, split.held_out.rows)
    groups = set(map(group_key, options.groups))
    categorical = {normalised(item.feature.column) for item in learnt if item.feature.levels}
    for name in (name for name in options.references_beside_target if group_key(name) not in groups):
        if group_key(name) not in categorical:
            raise InvalidOption(f"`reference` names {quote(name)}, which is neither a categorical feature nor a group.")
        if learns_terms:
            raise InvalidOption(
                f"`reference` has no effect on {quote(name)}: under this method no level is a baseline."
            )
    if learns_terms:  # Such a method shrinks or merges rare levels by itself.
        notes = [note for note in notes if note.cause is not RARE_LEVEL]
    return learnt, ignored_columns(ignored) + by_cause(notes)


def _rows_of(selection: RowSelection, height: int) -> Rows:
    """A slice where it can be, which copies nothing."""
    has_repeats = selection.counts is not None and not np.diff(selection.rows).all()
    return slice(None) if len(selection.rows) == height and not has_repeats else selection.rows


def sample_of(
    selection: RowSelection,
    inputs: Inputs,
    observations: Observations,
    groups: tuple[Membership, ...],
    copies: Ints | None,
) -> Sample:
    rows = _rows_of(selection, len(observations.outcome))
    outcomes = observations.with_groups(groups).take(rows)
    outcomes = replace(
        outcomes,
        counts=selection.counts,
        weights=with_mean_one(outcomes.weights, selection.counts),
        folds=selection.folds,
    )
    if copies is not None:
        outcomes = replace(outcomes, originals=copies[rows])
    return Sample(inputs.take(rows), outcomes, rows)


def _monotone(features: list[Feature], options: TrainOptions) -> dict[str, int]:
    by_name = {normalised(feature.column): feature for feature in features}
    directions: dict[str, int] = {}
    for name, direction in options.monotone.items():
        if (feature := by_name.get(normalised(name))) is None:
            hint = suggestion(name, [feature.column for feature in features if not feature.levels])
            raise InvalidOption(f"`monotone` names {quote(name)}, which is not a feature of this model.{hint}")
        if feature.levels:
            raise InvalidOption(f"`monotone` is for numbers, and {quote(name)} is read as levels, which have no order.")
        if feature.column in directions:
            raise InvalidOption(f"`monotone` names {quote(feature.column)} twice.")
        directions[feature.column] = 1 if direction == "up" else -1
    return directions


def prepare(table: Table, options: TrainOptions) -> TrainingData:
    """Read the outcomes, type the columns, split the rows, and learn the features and terms from those fitted."""
    faults, missing = Faults(), read_missing_codes(options.missing_values, table)
    target = learn_target_of(table, options, missing)
    observations = read_observations(table, target, options, faults, missing)
    columns, mentions = _feature_columns(table, options)
    everything = _typed_columns(table, columns, options, missing, observations.counts)
    typed_columns = [typed for typed in everything if not typed.ignored]
    findings = table.findings + observations.findings
    findings += ignored_columns(
        [(c.name, c.ignored) for c in everything if c.ignored], has_cluster=bool(options.cluster)
    )
    used, dropped = _rows_to_use(typed_columns, observations.usable, options, faults)
    given_split = read_split_column(table, options, used, faults)

    _add_cell_faults(typed_columns, mentions, faults)
    groups, grouping, banded = _groups(table, options, missing, _counts_in_use(observations.counts, used), faults)
    faults.only(used).raise_any()
    check_every_outcome(observations.labels[used], target)

    split = split_rows(observations, [typed.values for typed in typed_columns], used, given_split, options)
    learnt, learning = _learn(typed_columns, split, used, options)
    findings += dropped + banded + learning + split.findings
    if not learnt:
        reasons = " ".join(finding.message for finding in findings if finding.code == "ignored_column")
        raise InvalidOption(f"No column can serve as a feature. {reasons[:LONGEST_REASONS]}".strip())
    inputs = Inputs(
        {item.feature.column: item.values for item in learnt},
        {item.feature.column: item.absent for item in learnt if item.absent is not None},
    )
    fitted = sample_of(split.fitted, inputs, observations, groups, split.originals)
    random_cluster = options.cluster if options.fit_method.has_random_intercept else None
    return TrainingData(
        target=target,
        features=[item.feature for item in learnt],
        terms=learn_terms(mentions, learnt, fitted.inputs, split.fitted.counts),
        grouping=grouping,
        missing_codes=missing,
        monotone=_monotone([item.feature for item in learnt], options),
        fitted=fitted,
        held_out=None if split.held_out is None else sample_of(split.held_out, inputs, observations, groups, None),
        table_rows=table.height,
        rows_used=1 + int(np.count_nonzero(np.diff(split.fitted.rows))),
        findings=findings,
        baseline=baseline_outcome(target, options),
        cluster_names=label_names(table[random_cluster]) if random_cluster else (),
    )
