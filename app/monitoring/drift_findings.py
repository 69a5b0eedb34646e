"""Drift in words: what changed, since when, how much it moves the score, and what to do."""

import math

import numpy as np

from app.errors import listing, quote
from app.findings import Cause, Finding, Note, by_cause, info, percent, plural
from app.model.artifact import Artifact, Feature
from app.monitoring.days import opening
from app.monitoring.drift import BLANK_BIN, UNSEEN_BIN, unread_rises
from app.monitoring.history import History
from app.monitoring.schemas import Baseline, Change, Drift, DriftBin
from app.numerics.arrays import LARGEST_LOG_ODDS
from app.tables.levels import MISSING

LEAST_SHIFT = 0.02  # Of the log-odds, that is worth a mention.
LEAST_NEW_SHARE = 0.01  # The rise in blank or unseen cells that is worth one.
CHECK_THE_FEED = (
    "First check the source for a change of unit, coding or join. If the rows themselves have changed, the "
    "probabilities may still hold: outcomes will tell."
)
IT_IS_OVER = "Later rows look like training's again. Review the decisions of those days."


def _when(change: Change, fact: str) -> str:
    if change.since is None:
        return opening(None, fact)
    if change.until is None:
        days = f"Since {change.since}"
    elif change.until == change.since:
        days = f"On {change.since}"
    else:
        days = f"From {change.since} to {change.until}"
    return f"{days}{' (after earlier drift)' if change.drifted_before else ''}, {fact}"


def _rise(share: DriftBin) -> float:
    return (share.current or 0.0) - (share.reference or 0.0)


def _against_training(now: float | None, before: float | None) -> str:
    share = f"in {percent(now or 0.0)} of rows"
    return share if before is None else f"{share}, against {percent(before) if before else 'none'} in training"


def _unread(feature: Feature, part: DriftBin) -> str:
    unseen = "has a level that training never saw" if feature.levels else "is not a number"
    fact = f"{'is blank' if part.bin == MISSING else unseen} {_against_training(part.current, part.reference)}"
    is_taken = feature.nullable if part.bin == MISSING else feature.pooled
    return fact if is_taken or _rise(part) <= 0 else f"{fact} (those rows get no score)"


def _among_values(feature: Feature, cuts: list[float], own: list[DriftBin]) -> str:
    """The level or cut where the shares part most. A level's move counts for more, the rarer it is."""
    rises = np.array([_rise(share) for share in own])
    if feature.levels:
        sizes = np.array([abs(math.sqrt(share.current or 0.0) - math.sqrt(share.reference or 0.0)) for share in own])
        level = own[int((rises if len(own) == 2 else np.abs(rises) * sizes).argmax())]
        return f"is {quote(level.bin)} {_against_training(level.current, level.reference)}"
    rises_below = np.cumsum(rises)[:-1]
    cut = int(np.abs(rises_below).argmax())
    side, shares = ("under", own[: cut + 1]) if rises_below[cut] > 0 else ("at least", own[cut + 1 :])
    values = f"{side} {cuts[cut]:,.6g}"
    if feature.binary:
        values = "0" if side == "under" else "1"
    now, before = sum(share.current or 0.0 for share in shares), sum(share.reference or 0.0 for share in shares)
    return f"is {values} {_against_training(min(now, 1.0), min(before, 1.0))}"


def _what_changed(feature: Feature, cuts: list[float], change: Change) -> str:
    """Every rise in cells that cannot be read, and the change among the values if that is much larger."""
    own, blank, unseen = change.bins[:BLANK_BIN], change.bins[BLANK_BIN], change.bins[UNSEEN_BIN]
    is_blank_usual = blank.reference is None and feature.nullable
    odd = unseen if is_blank_usual or abs(_rise(unseen)) > abs(_rise(blank)) else blank
    rises = np.array([_rise(share) for share in own])
    # Blanks take rows from every other bin, so only a move the other way is a change among the values.
    among_values = rises.clip(min=0).sum() if _rise(odd) > 0 else -rises.clip(max=0).sum()
    is_odd_plainest = abs(_rise(odd)) >= max(among_values / 2, LEAST_NEW_SHARE)
    unread = unread_rises(feature, change.bins)
    if odd.reference is None or is_odd_plainest or len(own) == 1:
        facts = [_unread(feature, part) for part in [odd, *(part for part in unread if part is not odd)]]
    else:
        facts = [_among_values(feature, cuts, own), *(_unread(feature, part) for part in unread)]
    return f"{quote(feature.column)} {', and '.join(facts)}"


def _effect(shift: float | None) -> str:
    if shift is None:
        return ""
    if abs(shift) < LEAST_SHIFT:
        return "; as a whole, its change barely moves the mean score"
    factor = math.exp(min(abs(shift), LARGEST_LOG_ODDS))
    return f"; as a whole, its change {'multiplies' if shift > 0 else 'divides'} the typical odds by {factor:.3g}"


def _input_findings(artifact: Artifact, drift: Drift) -> list[Finding]:
    changes = {feature.column: feature.change for feature in drift.features if feature.change}
    lasts = any(change.until is None for change in changes.values())
    cause = Cause("input_drift", "warning", CHECK_THE_FEED) if lasts else Cause("input_drift", "info", IT_IS_OVER)
    notes = []
    for at, feature in enumerate(artifact.features):
        if change := changes.get(feature.column):
            cuts = artifact.reference.features[at].cuts if artifact.reference else []
            fact = _when(change, f"{_what_changed(feature, cuts, change)}{_effect(change.log_odds_shift)}.")
            refused = 0.0 if feature.nullable else change.bins[BLANK_BIN].current or 0.0
            refused += 0.0 if feature.pooled else change.bins[UNSEEN_BIN].current or 0.0
            size = abs(change.log_odds_shift or 0.0) + refused
            # What lasts is spelt out before what is over.
            notes.append(Note(cause, [feature.column], fact, size if change.until is None else -1 / (1 + size)))
    return by_cause(sorted(notes, key=lambda note: -note.size))


def _score_findings(artifact: Artifact, drift: Drift, history: History, training: Baseline) -> list[Finding]:
    change = drift.score.change
    if change is None or artifact.reference is None:
        return []
    dates = [history.date(row) for row in range(len(history))]
    days = slice(dates.index(change.since), None if change.until is None else dates.index(change.until) + 1)
    scored = history.scored[days].sum()
    fact = (
        f"the scores are spread differently (PSI {change.psi:.2f}): the mean probability is "
        f"{percent(history.probability_sum[days].sum() / scored)}, against {percent(training.mean_probability or 0)} "
        f"in training, and {percent(min(history.flagged[days].sum() / scored, 1))} of rows are flagged"
    )
    fact += "" if training.selection_rate is None else f", against {percent(training.selection_rate)}"
    moved = history.contribution_sums[days].sum(axis=0) / scored - [bins.mean for bins in artifact.reference.features]
    shifts = dict(zip(artifact.by_column, moved.tolist(), strict=True))
    direction = math.copysign(1, change.log_odds_shift or 0.0)
    strongest = max(shifts, key=lambda column: direction * shifts[column])
    causes = [strongest] if direction * shifts[strongest] >= LEAST_SHIFT else []
    if causes:
        fact += f"; the input that moves them most is {quote(strongest)}"
    cause = Cause("score_drift", "info", IT_IS_OVER)
    if change.until is None:
        advice = "If the inputs are sound, check that the threshold still flags as many rows as you can act on."
        cause = Cause("score_drift", "warning", advice)
    return by_cause([Note(cause, causes, _when(change, f"{fact}."))])


def _unscored(artifact: Artifact, drift: Drift, history: History) -> list[Finding]:
    count = round(history.seen.sum() - history.scored.sum())
    if not count:
        return []
    columns = []
    for stability in drift.features:
        feature, bins = artifact.by_column[stability.column], stability.bins
        if (bins[BLANK_BIN].current and not feature.nullable) or (bins[UNSEEN_BIN].current and not feature.pooled):
            columns.append(feature.column)
    message = f"Of {plural(history.seen.sum(), 'row')}, {count:,} got no score, and count only in the inputs' bins."
    if columns:
        message += (
            f" The model cannot take the blank or unseen values of {listing(columns)}. Mend them at the source, or "
            "train on rows that have such values."
        )
    return [info("unscored_rows", message, columns)]


def _no_reference(artifact: Artifact) -> list[Finding]:
    if artifact.reference is not None:
        return []
    message = (
        "This version was imported, or stored by an earlier release, so it has no bins from training. Blanks, unseen "
        "levels and outcomes are judged, but not other drift. To get bins, train it again"
    )
    other_way = ", or post recent rows with outcomes to its /recalibrate" if artifact.can_be_recalibrated else ""
    return [info("no_reference", f"{message}{other_way}.")]


def drift_findings(artifact: Artifact, drift: Drift, history: History, training: Baseline) -> list[Finding]:
    findings = _input_findings(artifact, drift) + _score_findings(artifact, drift, history, training)
    return findings + _unscored(artifact, drift, history) + _no_reference(artifact)
