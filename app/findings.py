"""Things that a caller should know about a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from app.schema import Schema

Severity = Literal["info", "warning"]
MOST_FACTS = 4  # That one finding spells out; its `columns` holds them all.
# Weightiest first: what makes the whole result wrong, then the figures, then single terms, then choices made.
BY_WEIGHT = (
    "possible_leakage", "outcome_redefined", "copied_rows", "suspect_code", "decimal_comma", "skipped_lines",
    "seen_rows", "prevalence_dropped", "second_better", "first_better", "mixed_result", "no_clear_difference",
    "selective_outcomes", "input_drift", "score_drift", "ranking_worse", "no_reference", "unscored_rows",
    "unwatched_question", "not_validated", "miscalibrated", "weak_model", "overfit", "dropped_rows", "group_gap",
    "extreme_threshold", "empty_scorecard", "empty_folds", "coarse_scale", "prior_corrected", "returning_clusters",
    "no_points", "threshold_missed", "shrunk", "threshold_inherited", "negative_outcomes", "separation",
    "few_events", "non_proportional_odds", "never_likeliest", "default_question",
    "few_clusters", "influential_rows", "nonlinear", "group_is_feature", "proxy", "folds_differ", "imbalanced",
    "banded_group", "small_group", "ignored_column", "aliased_term", "collinearity", "rare_level", "imputed",
)  # fmt: skip


class Finding(Schema):
    """Something to know about the data or the fit, with its remedy."""

    code: str
    """A stable name for the kind of finding."""
    severity: Severity
    """`warning` if the result may mislead; `info` for a choice made on the caller's behalf."""
    message: str
    """What was found and what to do about it."""
    columns: list[str]
    """The columns concerned."""


def info(code: str, message: str, columns: Iterable[str] = ()) -> Finding:
    return Finding(code=code, severity="info", message=message, columns=list(dict.fromkeys(columns)))


def warning(code: str, message: str, columns: Iterable[str] = ()) -> Finding:
    return Finding(code=code, severity="warning", message=message, columns=list(dict.fromkeys(columns)))


@dataclass(frozen=True)
class Cause:
    """Something that can befall many columns, and that is reported once for them all."""

    code: str
    severity: Severity
    advice: str


@dataclass(frozen=True)
class Note:
    """One column's case of a cause."""

    cause: Cause
    columns: list[str]  # Several for an intersection, or for a group and its proxies.
    fact: str
    size: float = 0  # The largest cases are the ones that get spelt out.


def by_cause(notes: Iterable[Note]) -> list[Finding]:
    cases: dict[Cause, list[Note]] = {}
    for note in notes:
        cases.setdefault(note.cause, []).append(note)
    findings = []
    for cause, own in cases.items():
        sentences = [note.fact for note in sorted(own, key=lambda note: -note.size)[:MOST_FACTS]]
        if len(own) > MOST_FACTS:
            sentences.append(f"Likewise for {len(own) - MOST_FACTS:,} more.")
        columns = dict.fromkeys(column for note in own for column in note.columns)
        message = " ".join([*sentences, cause.advice])
        findings.append(Finding(code=cause.code, severity=cause.severity, message=message, columns=list(columns)))
    return findings


def weightiest_first(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[bool, int]:
        weight = BY_WEIGHT.index(finding.code) if finding.code in BY_WEIGHT else len(BY_WEIGHT)
        return finding.severity != "warning", weight

    return sorted(findings, key=rank)


def percent(share: float) -> str:
    """To three digits, or as many more as keep a share that is not quite all from reading as 100%."""
    digits = next((digits for digits in range(3, 15) if share == 1 or float(f"{share:.{digits}g}") < 1), 15)
    return f"{100 * share:.{digits}g}%"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}" + ("" if count == 1 else "s")
