"""Gaps between the error rates of a group's levels that are large, and that weekly looks would not find by chance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from app.errors import quote
from app.evaluation.confusion import count_confusion
from app.evaluation.groups import ERROR_RATES, GROUP_GAP, gap_p
from app.evaluation.schemas import FEWEST_ROWS
from app.findings import Cause, Finding, Note, by_cause, percent
from app.monitoring.days import opening
from app.monitoring.known import Known, Stretch
from app.monitoring.looks import alpha_for
from app.monitoring.training import Training
from app.numerics.intervals import Proportion, difference
from app.schema import Estimate

LEAST_ODDS_RATIO = 1.25
WIDER_ERRORS = 3  # Standard errors by which a gap must exceed that of training to count as wider.
MOST_DOUBT = 0.1  # That is allowed for a gap in training, however few its rows were.
OLD_GAP = Cause("group_gap", "info", "That is not clearly wider than in training. Its report compares thresholds.")


@dataclass(frozen=True)
class _Gap:
    """One error rate of a level and of the reference level, in one stretch."""

    level: str
    rate: str
    own: Proportion
    base: Proportion
    since: date | None
    p: float


def _is_large(own: float, base: float) -> bool:
    less, more = sorted([own * (1 - base), base * (1 - own)])
    return more > LEAST_ODDS_RATIO * less


def _large_gaps(stretch: Stretch, group: int, reference: str, threshold: float, tests: int) -> Iterator[_Gap]:
    members = stretch.scores.groups[group]
    parts = stretch.scores.split(members.codes)
    counts = {members.levels[code]: count_confusion(part, threshold) for code, part in parts if part.n >= FEWEST_ROWS}
    if reference not in counts:
        return
    for rate in ERROR_RATES:
        base = counts[reference].rate(rate)
        for level, cells in counts.items():
            own = cells.rate(rate)
            if own and base and _is_large(own.value, base.value):
                p = gap_p(rate, (cells, counts[reference]), tests)
                yield _Gap(level, rate, own, base, stretch.since, 1.0 if p is None else p)


def _was_in_training(gap: _Gap, own: Estimate, base: Estimate) -> bool:
    """Whether training showed a gap the same way round, which this one has not clearly outgrown."""
    if own.value is None or base.value is None:
        return False
    sign, now = math.copysign(1, gap.own.value - gap.base.value), difference(gap.own, gap.base, WIDER_ERRORS)
    at_least = min(sign * (now.low or 0.0), sign * (now.high or 0.0))
    doubt = math.hypot(*(((rate.high or 0.0) - (rate.low or 0.0)) / 2 for rate in (own, base)))
    before = sign * (own.value - base.value)
    return before > 0 and at_least <= before + min(doubt, MOST_DOUBT)


def gap_findings(known: Known, references: list[str], threshold: float, training: Training) -> list[Finding]:
    """`references` has each group's reference level. A gap that training already showed is no alarm."""
    groups = known.by_score.groups
    tests = len(known.stretches) * len(ERROR_RATES) * sum(len(members.levels) - 1 for members in groups)
    new, old = [], []
    for at, (members, reference) in enumerate(zip(groups, references, strict=True)):
        gaps = [gap for stretch in known.stretches for gap in _large_gaps(stretch, at, reference, threshold, tests)]
        surest: dict[tuple[str, str], _Gap] = {}
        for gap in sorted(gaps, key=lambda gap: gap.p):
            if gap.p < alpha_for(tests):
                surest.setdefault((gap.level, gap.rate), gap)
        for gap in surest.values():
            fact = (
                f"the {gap.rate.replace('_', ' ')} is {percent(gap.own.value)} where {quote(members.column)} is "
                f"{quote(gap.level)}, against {percent(gap.base.value)} for {quote(reference)}"
            )
            own, base = (training.error_rate(members.column, name, gap.rate) for name in (gap.level, reference))
            if own.value is not None and base.value is not None:
                fact += f" (in training, {percent(own.value)} against {percent(base.value)})"
            fact, size = opening(gap.since, f"{fact}."), abs(gap.own.value - gap.base.value)
            if _was_in_training(gap, own, base):
                old.append(Note(OLD_GAP, members.sources, fact, size))
            else:
                new.append(Note(GROUP_GAP, members.sources, fact, size))
    return by_cause(new or old)
