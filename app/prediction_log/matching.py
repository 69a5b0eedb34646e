"""Giving posted outcomes to the predictions that they belong to."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, or_

from app.numerics.arrays import Bools, Floats, Ints
from app.prediction_log import storage
from app.prediction_log.chunks import NUMBER, Chunk, Part, from_lines, key_array, to_lines
from app.prediction_log.reader import LogReader, Selection
from app.prediction_log.revising import Revision
from app.prediction_log.spans import MICROSECONDS_A_DAY, Span
from app.registry.logged import LoggedColumns
from app.registry.tables import log_chunks
from app.tables.cells import normalised
from app.tables.outcomes import Target

Int64s = NDArray[np.int64]
FEW_IDS = 2  # The database searches for this many itself. For more, it is quicker to fetch the keys once.
NO_OUTCOME_ROW = -1


@dataclass(frozen=True)
class PostedOutcomes:
    """Each array and list has an entry for each outcome."""

    target: Target
    keys: Int64s  # Of the ids.
    times: Int64s  # The last microsecond at which a prediction is in time for it.
    values: Floats  # As a chunk holds them.
    groups: dict[str, list[str | None]]  # And the target's own cells, if its two sides do not tell them.


class _Candidates(NamedTuple):
    """Predictions whose id has a posted outcome."""

    keys: Int64s
    at: Int64s
    serials: Int64s
    chunks: Int64s  # Their numbers.


class Matches(NamedTuple):
    outcome_of: Ints  # For each prediction: the row of its outcome, or `NO_OUTCOME_ROW`.
    is_matched: Bools  # For each outcome.


def _find(ordered: Int64s, wanted: Int64s) -> tuple[Ints, Bools]:
    """Where each wanted number is among some that are in order, and whether it is there at all."""
    at = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return at, ordered[at] == wanted


def match(keys: Int64s, at: Int64s, serials: Int64s, posted: PostedOutcomes, horizon: int) -> Matches:
    """An outcome goes to its id's latest prediction up to its time, and to the others within the horizon before that.

    Of several outcomes for one prediction, the one with the latest time stands, and then the last row.
    """
    count = len(keys)
    all_keys, all_times = np.concatenate([keys, posted.keys]), np.concatenate([at, posted.times])
    # One line of events for each id: at the same time, predictions come first, and outcomes keep their order.
    ties = np.concatenate([serials, np.iinfo(np.int64).max - np.arange(len(posted.keys), 0, -1)])
    order = np.lexsort((ties, all_times, all_keys))
    is_prediction = order < count
    predictions, outcomes = order[is_prediction], order[~is_prediction] - count

    # Each outcome covers a run of the ordered predictions, which ends at the last one before it.
    end = np.cumsum(is_prediction)[~is_prediction]
    has_match = (end > 0) & (keys[predictions][end - 1] == posted.keys[outcomes])
    outcomes, end = outcomes[has_match], end[has_match]
    start = end - 1
    if horizon:
        earliest = posted.times[outcomes] - horizon
        start = _first_since(keys[predictions], at[predictions], start, earliest)

    # Neither the starts nor the ends ever fall, so a prediction's last outcome is the last whose run starts by it.
    outcome_of, is_matched = np.full(count, NO_OUTCOME_ROW), np.zeros(len(posted.keys), np.bool_)
    if len(outcomes):
        last = np.searchsorted(start, np.arange(count), side="right") - 1
        is_covered = (last >= 0) & (np.arange(count) < end[last])
        outcome_of[predictions[is_covered]] = outcomes[last[is_covered]]
        is_matched[outcomes] = True
    return Matches(outcome_of, is_matched)


def _first_since(keys: Int64s, at: Int64s, latest: Ints, earliest: Int64s) -> Ints:
    """By bisection: for each `latest` prediction, its id's first one since `earliest`, or else that one itself."""
    low, high = np.searchsorted(keys, keys[latest]), latest
    while (low < high).any():
        middle = (low + high) // 2
        is_too_early = (at[middle] < earliest) & (low < high)
        low, high = np.where(is_too_early, middle + 1, low), np.where(is_too_early, high, middle)
    return high


def _candidates(connection: Connection, reader: LogReader, posted: PostedOutcomes) -> _Candidates | None:
    """Among the predictions of the versions that predict the posted target."""
    wanted, span = np.unique(posted.keys), reader.kept(Span(until=int(posted.times.max())))
    search = []
    if len(wanted) <= FEW_IDS:
        search.append(or_(*(storage.holding(connection.dialect, key.tobytes()) for key in wanted[:, None])))
    heads = reader.heads(connection, Selection(span), *search)
    versions = _predicting(reader, {head.version for head in heads}, posted.target)
    numbers = [head.number for head in heads if head.version in versions]
    rows_of = {}
    for number, chunk in storage.read(connection, numbers, ()):
        if (is_wanted := _find(wanted, key_array(chunk.keys))[1]).any():
            rows_of[number] = np.flatnonzero(is_wanted)
    found = []
    for number, chunk in storage.read(connection, list(rows_of), ["decisions"]):
        decisions = chunk.decision_array()
        rows = rows_of[number][decisions["at"][rows_of[number]] >= span.since]
        keys, own = key_array(chunk.keys)[rows], decisions[rows]
        found.append(_Candidates(keys, own["at"], own["serial"], np.full(len(rows), number)))
    candidates = _Candidates(*map(np.concatenate, zip(*found, strict=True))) if found else None
    return candidates if candidates is not None and len(candidates.keys) else None


def _predicting(reader: LogReader, versions: Collection[int], target: Target) -> set[int]:
    return {version for version in versions if reader.served(version).artifact.target.is_same_outcome(target)}


def _with_groups(chunk: Chunk, rows: Ints, outcome_rows: Ints, posted: PostedOutcomes, columns: LoggedColumns) -> bytes:
    """A posted cell replaces the one that was logged, however its column was spelt, unless it is blank.

    A mixed model's cluster stays as it was sent, or absent, since the row was scored by it.
    """
    groups = from_lines(chunk.groups)
    names = set().union(*groups)
    for name, cells in posted.groups.items():
        if columns.is_cluster(name):
            continue
        other_spellings = [other for other in names if other != name and normalised(other) == normalised(name)]
        for row, outcome_row in zip(rows.tolist(), outcome_rows.tolist(), strict=True):
            if (cell := cells[outcome_row]) and not cell.isspace():
                groups[row][name] = cell
                for other in other_spellings:
                    groups[row].pop(other, None)
    return to_lines(groups)


def store_outcomes(reader: LogReader, posted: PostedOutcomes) -> Bools:
    """Gives which of them matched a prediction. Those are durable once this returns."""
    revision = Revision(reader.database, reader.log.token, erases=False)
    candidates = reader.database.read(lambda connection: _candidates(connection, reader, posted))
    if candidates is None:
        return np.zeros(len(posted.keys), np.bool_)
    horizon = reader.log.horizon_days * MICROSECONDS_A_DAY
    matches = match(candidates.keys, candidates.at, candidates.serials, posted, horizon)
    chosen = matches.outcome_of != NO_OUTCOME_ROW
    identities = (candidates.keys ^ candidates.serials)[chosen]
    order = np.argsort(identities)
    identities, outcome_of = identities[order], matches.outcome_of[chosen][order]

    def add_outcomes(connection: Connection, number: int, chunk: Chunk) -> None:
        at, is_chosen = _find(identities, chunk.identities())
        if not is_chosen.any():
            return
        rows, outcome_rows = np.flatnonzero(is_chosen), outcome_of[at[is_chosen]]
        outcomes = chunk.outcome_array().astype(NUMBER)
        outcomes[rows] = posted.values[outcome_rows]
        changed: dict[Part, bytes] = {"outcomes": outcomes.tobytes()}
        if posted.groups:
            [head] = storage.heads(connection, log_chunks.c.number == number)
            columns = reader.served(head.version).logged_columns
            changed["groups"] = _with_groups(chunk, rows, outcome_rows, posted, columns)
        storage.replace_parts(connection, number, chunk, changed)

    revision.apply(np.unique(candidates.chunks[chosen]).tolist(), ["decisions", "outcomes", "groups"], add_outcomes)
    return matches.is_matched
