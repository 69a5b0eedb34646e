"""Reading a posted table's scores, outcomes and groups, for every workflow that judges scores on new rows."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from app.errors import InvalidOption, listing, quote
from app.evaluation.membership import GroupReader, group_key, sources
from app.evaluation.observations import read_observations, with_mean_one
from app.evaluation.options import PostedOptions
from app.evaluation.outcomes import Membership, Outcomes
from app.findings import Finding, info, plural, warning
from app.model.artifact import Grouping
from app.numerics.arrays import Bools, Floats, Rows
from app.tables.cells import normalised
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.missing import MissingCodes
from app.tables.outcomes import Target
from app.workflows.score_sources import ScoreSource

OutcomesT = TypeVar("OutcomesT", bound=Outcomes)


def table_needs(options: PostedOptions, source: ScoreSource) -> Needs:
    own, target = source.needs, source.target_column
    usual_groups = [column for group in source.grouping.groups for column in sources(group)]
    return replace(
        own,
        columns=[*own.columns, target, *options.mass_columns, *options.group_columns],
        text=[*own.text, target, *options.group_columns, *usual_groups, *filter(None, [options.cluster])],
        decimal_comma=own.decimal_comma or options.decimal == ",",
        names=options.columns,
    )


class PostedGroups(NamedTuple):
    """The groups of a table's rows, and the grouping that would read another table alike."""

    members: tuple[Membership, ...]
    grouping: Grouping
    findings: list[Finding]


def read_grouping(
    table: Table,
    options: PostedOptions,
    kept: Grouping,
    faults: Faults,
    missing: MissingCodes,
    counts: Floats | None,
) -> PostedGroups:
    """The groups asked for, or else those of the model's that the table has."""
    groups, findings = options.groups, []
    if not options.given("groups"):
        groups = [group for group in kept.groups if all(table.find(column) for column in sources(group))]
        if absent := [group for group in kept.groups if group not in groups]:
            message = f"The model reports by {listing(absent)}, which the table lacks. Add it to see its error rates."
            findings.append(info("group_absent", message, absent))
    columns = {normalised(column) for group in groups for column in sources(group)}
    idle = [name for name in [*options.cuts, *options.categorical] if normalised(name) not in columns]
    if idle := idle or [name for name in options.reference if group_key(name) not in map(group_key, groups)]:
        raise InvalidOption(f"`cuts`, `categorical` or `reference` names {quote(idle[0])}, which is not in `groups`.")
    uncut = set(map(normalised, options.categorical))
    if both := [name for name in options.cuts if normalised(name) in uncut]:
        raise InvalidOption(f"{quote(both[0])} is in both `cuts` and `categorical`. Leave it out of one.")
    reader = GroupReader(
        table,
        faults,
        {name: points for name, points in kept.cuts.items() if normalised(name) not in uncut} | options.cuts,
        missing,
        categorical=[*kept.categorical, *options.categorical],
        decimal=options.decimal,
        counts=counts,
    )
    members = reader.read_all(groups, options.reference, kept.reference)
    chosen = {group.column: group.reference for group in members if group.reference is not None}
    grouping = Grouping(
        groups=[group.column for group in members] if options.given("groups") else kept.groups,
        cuts=reader.cuts,
        reference=chosen if options.given("groups") else kept.reference | chosen,
        categorical=sorted(reader.categorical),
    )
    return PostedGroups(members, grouping, findings + reader.findings)


def rows_to_use(usable: Bools, faults: Faults, options: PostedOptions) -> tuple[Bools, list[Finding]]:
    faults = faults.only(usable)
    used = usable & ~faults.rows(len(usable))
    if options.on_error == "fail" or not used.any():
        faults.raise_any()
    if not faults.found:
        return used, []
    # A finding can end up in a report, so it quotes no cell.
    message = (
        f"Left out {plural(int(usable.sum() - used.sum()), 'row')} that could not be read, which biases the figures "
        "unless they are like the rest. Use on_error=fail to list them."
    )
    return used, [warning("dropped_rows", message, (fault.column for fault in faults.found))]


def rows_marked(marks: Bools) -> Rows:
    """The index that takes them quickest. All rows are taken with no copy."""
    return slice(None) if marks.all() else np.flatnonzero(marks)


def take_reweighted(outcomes: OutcomesT, rows: Rows) -> OutcomesT:
    """Some rows, whose weights have a mean of 1 again."""
    some = outcomes.take(rows)
    return replace(some, weights=with_mean_one(some.weights, some.counts) if len(some) else None)


class ScoredRows(NamedTuple):
    """The usable rows of a table. With several outcomes, `scores` is (outcomes, rows)."""

    outcomes: Outcomes
    scores: Floats
    target: Target
    findings: list[Finding]


def read_scored_rows(table: Table, source: ScoreSource, options: PostedOptions) -> ScoredRows:
    faults, missing = Faults(), source.missing_codes(table)
    table.find_distinct([source.target_column, *options.group_columns])
    target, redefined = source.target(table, missing)
    seen = read_observations(table, target, options, faults, missing)
    scores, doubts = source.scores(table, missing, faults)
    groups, _, grouping = read_grouping(table, options, source.grouping, faults, missing, seen.counts)
    used, dropped = rows_to_use(seen.usable, faults, options)
    rows, findings = rows_marked(used), grouping + table.findings + redefined + seen.findings + dropped + doubts
    return ScoredRows(take_reweighted(seen.with_groups(groups), rows), scores[..., rows], target, findings)
