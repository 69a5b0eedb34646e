"""Outcomes that arrive after their predictions: taking in a table of them, and joining them for the monitor."""

from collections.abc import Sequence

import numpy as np

from app.errors import InvalidOption, TooLarge, UnknownColumn, listing, quote
from app.evaluation.membership import GroupReader, sources
from app.evaluation.outcomes import Membership
from app.evaluation.scores import Scores
from app.findings import Finding, info
from app.model.artifact import Artifact
from app.monitoring.traffic import JoinedOutcomes
from app.numerics.arrays import Bools, Floats, Ints
from app.options import parse_options
from app.prediction_log.chunks import MICROSECONDS, Chunk, Part, key_array, keys_of
from app.prediction_log.matching import PostedOutcomes, store_outcomes
from app.prediction_log.reader import LogAddress, LogReader, Selection, newest_first, open_reader, places
from app.prediction_log.schemas import MOST_UNMATCHED_LISTED, OutcomesOptions, PostedCounts
from app.prediction_log.spans import Span, last_microseconds
from app.registry.logged import LoggedColumns
from app.scoring.table_rows import read_ids, read_texts
from app.tables.cells import normalised
from app.tables.columns import Needs, Table
from app.tables.faults import Faults
from app.tables.frames import SeriesColumn
from app.tables.hints import likely_causes
from app.tables.numbers import learn_style, numbers_only
from app.tables.outcomes import THE_REST, Target, read_outcomes
from app.tables.times import read_times
from app.tables.upload import Upload
from app.tables.writing import as_series

COPIES_WHEN_JOINED = 4


def _outcome_values(table: Table, artifact: Artifact, options: OutcomesOptions, faults: Faults) -> Floats:
    """As a chunk holds them."""
    target = artifact.target
    column, missing = table[target.column], artifact.missing_codes.keys_in(target.column)
    if target.positive_above is not None:
        return numbers_only(column, learn_style(column, table, options.decimal), faults, missing)
    return read_outcomes(table, target, faults, missing, options.decimal)[0]


def _has_several_values(target: Target) -> bool:
    """On one side. A later version may part them otherwise, so the log keeps the one that was posted."""
    return len(target.positive_values) > 1 or len(target.negative_values) > 1 or THE_REST in target.negative_values


def _read_posted(
    table: Table, artifact: Artifact, options: OutcomesOptions, groups: list[str], now: int
) -> tuple[PostedOutcomes, Ints]:
    """The outcomes, and their rows. A row with no outcome needs neither an id nor a time."""
    faults = Faults()
    values = _outcome_values(table, artifact, options, faults)
    has_outcome = ~np.isnan(values) | faults.rows(table.height)
    ids = read_ids(table, options.id_column, faults)
    is_blank = np.array([not row_id or row_id.isspace() for row_id in ids], np.bool_)
    faults.add(table[options.id_column].name, "missing_value", is_blank, "An outcome needs the id of its prediction.")
    moments = read_times(table, options.time_column, options.time_format, faults) if options.time_column else None
    faults.only(has_outcome).raise_any()

    rows = np.flatnonzero(has_outcome)
    times = np.full(len(rows), now) if moments is None else last_microseconds(moments.take(rows))
    listed = rows.tolist()
    keys = key_array(keys_of([ids[row] or "" for row in listed]))
    kept = [*groups, artifact.target.column] if _has_several_values(artifact.target) else groups
    cells = {name: [texts[row] for row in listed] for name, texts in read_texts(table, kept).items()}
    return PostedOutcomes(artifact.target, keys, times, values[rows], cells), rows


def post_outcomes(address: LogAddress, upload: Upload, now: int) -> PostedCounts:
    """`now` is the time of the outcomes that have none of their own."""
    body = upload.open()
    options = parse_options(OutcomesOptions, upload.pairs, body.options)
    with open_reader(address) as reader:
        artifact = (reader.served(options.version) if options.version else reader.usual_version()).artifact
        named = [options.id_column, artifact.target.column, *filter(None, [options.time_column])]
        if len(set(map(normalised, named))) < len(named):
            raise InvalidOption("`id_column`, `time_column` and the model's target must be different columns.")
        logged = LoggedColumns(artifact)
        asked = logged.beside_features(options.groups)
        groups = logged.beside_features([*options.groups, *artifact.grouping.groups])
        needs = Needs([*named, *asked], [*named, *groups], decimal_comma=options.decimal == ",", names=options.columns)
        table = body.table(needs)
        del body
        with likely_causes(table):
            for name in asked:
                table[name]  # Raises if it is absent.
            posted, rows = _read_posted(table, artifact, options, groups, now)
        is_matched = store_outcomes(reader, posted) if len(rows) else np.zeros(0, np.bool_)
    return PostedCounts(
        matched=int(is_matched.sum()),
        unmatched=int((~is_matched).sum()),
        blank=table.height - len(rows),
        unmatched_rows=rows[~is_matched][:MOST_UNMATCHED_LISTED].tolist(),
    )


def _parts_with(columns: LoggedColumns, wanted: set[str]) -> list[Part]:
    """Those that hold the columns of these normalised names."""
    numbers, levels = set(map(normalised, columns.numbers)), set(map(normalised, columns.levels))
    holders: dict[Part, set[str]] = {"numbers": numbers, "levels": levels, "groups": wanted - numbers - levels}
    return [part for part, names in holders.items() if wanted & names]


def _group_table(columns: LoggedColumns, chunk: Chunk, wanted: set[str], rows: Ints) -> Table:
    found = chunk.groups_by_name() | chunk.numbers_by_name(columns) | chunk.levels_by_name(columns)
    kept = {name: as_series(cells) for name, cells in found.items() if normalised(name) in wanted}
    return Table([SeriesColumn(name, series.gather(rows)) for name, series in kept.items()], len(rows))


def _has_too_many_levels(reader: GroupReader, group: str) -> bool:
    """Scoring takes any cell in a group column, and a broken feed is no reason for the monitor to fail."""
    try:
        reader.read(group, None, None)
    except TooLarge:
        return True
    return False


def _memberships(
    table: Table, artifact: Artifact, groups: Sequence[str], *, are_asked_for: bool
) -> tuple[tuple[Membership, ...], list[Finding]]:
    present = [group for group in groups if all(table.find(column) for column in sources(group))]
    findings = []
    if absent := [group for group in groups if group not in present]:
        if are_asked_for:
            raise UnknownColumn(
                f"The log has no {quote(absent[0])}. It keeps the features, the version's group columns, and those "
                "that outcomes bring under `groups`."
            )
        message = (
            f"The model reports by {listing(absent)}, which no logged row has. Send it with the predictions or with "
            "their outcomes, to see its error rates."
        )
        findings.append(info("group_absent", message, absent))
    usual = artifact.grouping
    reader = GroupReader(table, Faults(), usual.cuts, artifact.missing_codes, categorical=usual.categorical)
    if not are_asked_for and (crowded := [group for group in present if _has_too_many_levels(reader, group)]):
        present = [group for group in present if group not in crowded]
        message = (
            f"The logged rows have too many different values of {listing(crowded)} to report by. Check their feed."
        )
        findings.append(info("group_absent", message, crowded))
    members = reader.read_all(present, {}, usual.reference)
    return members, findings + reader.findings


def _join(
    reader: LogReader, version: int, span: Span, asked: Sequence[str] | None
) -> tuple[JoinedOutcomes, list[Finding]]:
    artifact = reader.served(version).artifact
    groups, columns = artifact.grouping.groups if asked is None else asked, LoggedColumns(artifact)
    wanted = {normalised(column) for group in groups for column in sources(group)}
    parts: list[Part] = ["outcomes", *_parts_with(columns, wanted)]
    chunk = Chunk.joined(reader.read_all(Selection(span, version), parts, COPIES_WHEN_JOINED).pop(version, []))
    states, decisions = reader.outcome_states(chunk, artifact.target), chunk.decision_array()
    known = np.flatnonzero(states.is_known)
    known = known[newest_first(places(chunk)[known])[::-1]]
    members: tuple[Membership, ...] = ()
    findings: list[Finding] = []
    if len(known) and groups:
        table = _group_table(columns, chunk, wanted, known)
        members, findings = _memberships(table, artifact, groups, are_asked_for=asked is not None)
    is_unknown: Bools = ~states.is_known & ~states.is_pending
    joined = JoinedOutcomes(
        known=Scores(states.labels[known] == 1, groups=members, score=decisions["probability"][known]),
        times=decisions["at"][known] / MICROSECONDS,
        pending=int(states.is_pending.sum()),
        unknown=int(is_unknown.sum()),
        unknown_flagged=int((is_unknown & (decisions["probability"] >= decisions["threshold"])).sum()),
    )
    return joined, findings


def joined_outcomes(
    address: LogAddress, version: int, span: Span, groups: Sequence[str] | None
) -> tuple[JoinedOutcomes, list[Finding]]:
    """Of one version's logged predictions, by these groups or else by its own."""
    with open_reader(address) as reader:
        return _join(reader, version, span, groups)
