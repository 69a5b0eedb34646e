"""Performance within each level of a group, the gaps between levels, and what they call for."""

import math
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from app.errors import listing, quote
from app.evaluation.confusion import ConfusionCounts, count_confusion
from app.evaluation.metrics import Cutoff, performance
from app.evaluation.outcomes import Membership
from app.evaluation.schemas import FEWEST_ROWS, Gap, Group, Level
from app.evaluation.scores import Scores
from app.findings import Cause, Finding, Note, by_cause
from app.numerics.intervals import difference, ratio
from app.numerics.threads import parallel

ERROR_RATES = ("false_positive_rate", "false_negative_rate")
GAP_RATES = (
    "selection_rate",
    "non_selection_rate",
    *ERROR_RATES,
    "false_discovery_rate",
    "false_omission_rate",
    "precision",
)
ALPHA = 0.05
SMALL_GROUP_ROWS = 30
ROUNDING = 1e-12
NORMAL_SPREAD = 1000  # The deviation of a count from which its distribution is as good as normal.
# A count has a negligible chance of lying further from its mean than these two together.
TAIL_COUNTS = 50
TAIL_DEVIATIONS = 12
MOST_GAPS_SPELT_OUT = 6

GROUP_GAP = Cause(
    "group_gap",
    "warning",
    "Whether that is acceptable is a matter of policy. Compare thresholds in the report, and review the features that "
    "stand in for the group.",
)
GAP_ON_AN_OUTCOME = Cause(
    "group_gap",
    "warning",
    "Whether that is acceptable is a matter of policy. Evaluate with `positive` to compare thresholds for an outcome, "
    "and review the features that stand in for the group.",
)
SMALL_GROUP = Cause("small_group", "warning", "Go by the intervals, or evaluate more rows or coarser groups.")
UNDEFINED_RATE = Cause(
    "undefined_rate", "info", "They are null, and the summaries leave them out. Evaluate more rows or coarser groups."
)


@dataclass(frozen=True)
class GroupAudit:
    """One group's results, with the counts that its findings are tested on."""

    group: Group
    sources: list[str]
    by_level: dict[str, ConfusionCounts]
    outcome: str | None = None  # If it is of one of several, against the rest.


def reference_of(members: Membership, scores: Scores) -> str:
    sizes = np.bincount(members.codes, scores.counts, len(members.levels))
    present = [level for level, size in zip(members.levels, sizes, strict=True) if size]
    return members.reference if members.reference in present else members.levels[int(sizes.argmax())]


def _spread(by_level: list[ConfusionCounts], rate: str) -> float | None:
    shares = [share for counts in by_level if (share := counts.share(rate)) is not None]
    return max(shares) - min(shares) if len(shares) > 1 else None


def audit(scores: Scores, members: Membership, cutoff: Cutoff) -> GroupAudit:
    parts = {members.levels[code]: part for code, part in scores.split(members.codes)}
    by_level = {name: count_confusion(part, cutoff.threshold) for name, part in parts.items()}
    reference = reference_of(members, scores)
    bases = {rate: by_level[reference].rate(rate) for rate in GAP_RATES}

    def level(name: str) -> Level:
        own = {rate: by_level[name].rate(rate) for rate in GAP_RATES if name != reference}
        gaps = {
            rate: Gap(difference=difference(share, bases[rate], cutoff.z), ratio=ratio(share, bases[rate], cutoff.z))
            for rate, share in own.items()
        }
        return Level(level=name, gaps=gaps, **dict(performance(parts[name], by_level[name], cutoff)))

    selection, recall, alarms = (
        _spread([*by_level.values()], r) for r in ("selection_rate", "recall", "false_positive_rate")
    )
    group = Group(
        column=members.column,
        reference=reference,
        levels=parallel(level, parts, len(scores) // len(parts)),
        demographic_parity_difference=selection,
        equal_opportunity_difference=recall,
        equalized_odds_difference=max((spread for spread in (recall, alarms) if spread is not None), default=None),
    )
    return GroupAudit(group, members.sources, by_level)


def fisher_p(hits: tuple[int, int], sizes: tuple[int, int]) -> float:
    """Twice the smaller tail of Fisher's exact test. The normal test raises false alarms on rare errors."""
    total, all_hits = sum(sizes), sum(hits)
    if not all(sizes):
        return 1.0
    mean = all_hits * sizes[0] / total
    spread = math.sqrt(mean * (total - all_hits) / total * sizes[1] / (total - 1))
    if spread > NORMAL_SPREAD:
        return min(1.0, 2 * float(ndtr((0.5 - abs(hits[0] - mean)) / spread)))
    # Each count's chance follows from its neighbour's, which stays exact where factorials of huge counts would not.
    reach = TAIL_COUNTS + TAIL_DEVIATIONS * spread
    first, last = max(0, all_hits - sizes[1], int(mean - reach)), min(all_hits, sizes[0], int(mean + reach))
    own = first + np.arange(last - first + 1.0)
    k = own[:-1]
    ratios = (all_hits - k) * (sizes[0] - k) / ((k + 1) * (sizes[1] - all_hits + k + 1))
    logs = np.append(0, np.cumsum(np.log(ratios)))
    chances = np.exp(logs - logs.max())
    return min(1.0, 2 * float(min(chances[own <= hits[0]].sum(), chances[own >= hits[0]].sum()) / chances.sum()))


def gap_p(rate: str, pair: tuple[ConfusionCounts, ConfusionCounts], tests: int) -> float | None:
    hits, sizes = [], []
    for counts in pair:
        share, clusters = counts.rate(rate), counts.clusters(rate)
        if share is None:
            return None
        size = share.size
        if clusters is not None:
            # Korn and Graubard (1998): a design effect estimated from few clusters is itself uncertain.
            tail = ALPHA / (2 * tests)
            size *= float(ndtri(tail) / stdtrit(max(clusters - 1, 1), tail)) ** 2
        sizes.append(round(size))
        hits.append(round(share.value * sizes[-1]))
    return fisher_p((hits[0], hits[1]), (sizes[0], sizes[1]))


def _compared_levels(group: Group) -> list[str]:
    """The levels to test against the reference. A finding gives both rates, so neither may be of a tiny level."""
    shown = [level.level for level in group.levels if level.n >= FEWEST_ROWS]
    return [name for name in shown if name != group.reference] if group.reference in shown else []


def _percent(share: float) -> str:
    """A rare error, or a rare success, keeps the digits that tell it from none."""
    nearest_end = min(share, 1 - share)
    decimals = max(1, -math.floor(math.log10(100 * nearest_end))) if nearest_end > ROUNDING else 1
    return f"{share:.{decimals}%}"


def _gap_notes(audits: list[GroupAudit]) -> list[Note]:
    """Holm's procedure over both error rates of every compared level of every group."""
    pairs = [(a, name, rate) for a in audits for name in _compared_levels(a.group) for rate in ERROR_RATES]
    tested = [
        (p, at)
        for at, (a, name, rate) in enumerate(pairs)
        if (p := gap_p(rate, (a.by_level[name], a.by_level[a.group.reference]), len(pairs))) is not None
    ]
    shown: dict[str, list[str]] = {}
    for rank, (p, at) in enumerate(sorted(tested)):
        if p * (len(tested) - rank) >= ALPHA:
            break
        found, name, rate = pairs[at]
        own, base = (_percent(found.by_level[level].share(rate) or 0) for level in (name, found.group.reference))
        of_outcome = "" if found.outcome is None else f"on the outcome {quote(found.outcome)}, "
        shown.setdefault(found.group.column, []).append(
            f"{of_outcome}the {rate.replace('_', ' ')} is {own} for {quote(name)} against {base}"
        )
    by_column = {found.group.column: found for found in audits}
    return [_gap_note(by_column[column], gaps) for column, gaps in shown.items()]  # The surest gap comes first.


def _gap_note(found: GroupAudit, gaps: list[str]) -> Note:
    listed, rest = gaps[:MOST_GAPS_SPELT_OUT], gaps[MOST_GAPS_SPELT_OUT:]
    if rest:
        listed.append(f"and {len(rest)} more")
    column, reference = quote(found.group.column), quote(found.group.reference)
    fact = f"By {column}, errors differ from those of {reference} by more than chance: {'; '.join(listed)}."
    return Note(GROUP_GAP if found.outcome is None else GAP_ON_AN_OUTCOME, found.sources, fact)


def _small_levels(found: GroupAudit) -> list[str]:
    sizes = {name: [s.size for rate in ERROR_RATES if (s := own.rate(rate))] for name, own in found.by_level.items()}
    return [name for name, own in sizes.items() if min(own) < SMALL_GROUP_ROWS]


def _levels_with_undefined_rates(found: GroupAudit) -> list[str]:
    levels = found.group.levels
    return [own.level for own in levels if any(getattr(own.metrics, rate).value is None for rate in GAP_RATES)]


def group_findings(audits: list[GroupAudit]) -> list[Finding]:
    """With several outcomes, a group has an audit for each, and they share one note."""
    notes, by_column = _gap_notes(audits), dict[str, list[GroupAudit]]()
    for found in audits:
        by_column.setdefault(found.group.column, []).append(found)
    for column, own in by_column.items():
        if small := dict.fromkeys(chain.from_iterable(map(_small_levels, own))):
            fact = f"In {quote(column)}, an error rate of {listing(small)} rests on fewer than {SMALL_GROUP_ROWS} rows."
            notes.append(Note(SMALL_GROUP, own[0].sources, fact))
        if empty := dict.fromkeys(chain.from_iterable(map(_levels_with_undefined_rates, own))):
            fact = f"In {quote(column)}, some rates of {listing(empty)} have no rows to divide by."
            notes.append(Note(UNDEFINED_RATE, own[0].sources, fact))
    return by_cause(notes)
