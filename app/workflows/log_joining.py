"""Logged predictions with their outcomes, for the monitor."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.errors import TooLarge, UnknownColumn, listing, quote
from app.evaluation.membership import GroupReader, sources
from app.evaluation.outcomes import Membership
from app.evaluation.scores import Scores
from app.findings import Finding, info
from app.model.artifact import Artifact
from app.monitoring.questions import question_scores
from app.monitoring.traffic import JoinedOutcomes
from app.numerics.arrays import Bools, Floats, Ints
from app.prediction_log.chunks import NUMBER, Chunk, Part
from app.prediction_log.reader import LogAddress, LogReader, Selection, newest_first, open_reader, places
from app.prediction_log.spans import MICROSECONDS, Span
from app.registry.logged import LoggedColumns
from app.scoring.batch import score_outcomes
from app.tables.cells import normalised
from app.tables.columns import Table
from app.tables.faults import Faults
from app.tables.frames import SeriesColumn
from app.tables.writing import as_series
from app.workflows.log_rescoring import decoded_rows, logged_cluster_cells
from app.workflows.monitor_question import Monitored, MonitoredQuestion

COPIES_WHEN_JOINED = 4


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


class _Answers(NamedTuple):
    """Logged rows, as the yes/no model that is monitored sees them."""

    scores: Scores
    is_flagged: Bools
    probabilities: Floats | None = None  # With several outcomes.


def _as_told(chunk: Chunk, labels: Ints) -> _Answers:
    decisions = chunk.decision_array()
    probability = decisions["probability"]
    return _Answers(Scores(labels == 1, score=probability), probability >= decisions["threshold"])


def _as_asked(question: MonitoredQuestion, chunk: Chunk, labels: Ints) -> _Answers:
    """Whatever each row was asked then, it is asked the monitor's question now."""
    probabilities = score_outcomes(question.whole, decoded_rows(question.whole, chunk)).probabilities
    assert probabilities is not None
    score = question_scores(probabilities, question.positive)
    scores = Scores(np.isin(labels, question.positive), codes=labels, score=score)
    return _Answers(scores, score >= question.served.artifact.threshold, probabilities)


def _join(
    reader: LogReader, subject: Monitored, span: Span, asked: Sequence[str] | None
) -> tuple[JoinedOutcomes, list[Finding]]:
    served = subject.whole
    artifact, version, columns = served.artifact, served.version, served.logged_columns
    groups = artifact.grouping.groups if asked is None else asked
    wanted = {normalised(column) for group in groups for column in sources(group)}
    inputs = artifact.by_column if served.has_several_outcomes else filter(None, [columns.cluster])
    parts: list[Part] = ["outcomes", *_parts_with(columns, wanted | set(map(normalised, inputs)))]
    chunk = Chunk.joined(reader.read_all(Selection(span, version), parts, COPIES_WHEN_JOINED).pop(version, []))
    states, decisions = reader.outcome_states(chunk, artifact.target), chunk.decision_array()
    known = np.flatnonzero(states.is_known)
    known = known[newest_first(places(chunk)[known])[::-1]]
    members: tuple[Membership, ...] = ()
    findings: list[Finding] = []
    if len(known) and groups:
        table = _group_table(columns, chunk, wanted, known)
        members, findings = _memberships(table, artifact, groups, are_asked_for=asked is not None)
    if isinstance(subject, MonitoredQuestion) and chunk.height:
        reader.check_memory(COPIES_WHEN_JOINED * (chunk.size + NUMBER.itemsize * len(served.outcomes) * chunk.height))
        answers = _as_asked(subject, chunk, states.labels)
    else:
        answers = _as_told(chunk, states.labels)
    is_unknown: Bools = ~states.is_known & ~states.is_pending
    cluster_ids = logged_cluster_cells(served, chunk)
    joined = JoinedOutcomes(
        known=replace(answers.scores.take(known), groups=members),
        times=decisions["at"][known] / MICROSECONDS,
        pending=int(states.is_pending.sum()),
        unknown=int(is_unknown.sum()),
        unknown_flagged=int((is_unknown & answers.is_flagged).sum()),
        probabilities=None if answers.probabilities is None else answers.probabilities[:, known],
        cluster_ids=None if cluster_ids is None else [cluster_ids[row] for row in known.tolist()],
    )
    return joined, findings


def joined_outcomes(
    address: LogAddress, subject: Monitored, span: Span, groups: Sequence[str] | None
) -> tuple[JoinedOutcomes, list[Finding]]:
    """Of one version's logged predictions, by these groups or else by its own."""
    with open_reader(address) as reader:
        return _join(reader, subject, span, groups)
