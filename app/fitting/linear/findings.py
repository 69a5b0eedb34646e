"""Findings on estimates that the data cannot support: separation, few events and collinearity."""

from collections import Counter
from typing import NamedTuple

from app.errors import listing
from app.evaluation.outcomes import Outcomes
from app.findings import Finding, plural, warning
from app.fitting.linear.problem import Fit, FitProblem
from app.fitting.schemas import Collinearity
from app.model.artifact import Artifact
from app.numerics.separation import Separation

EVENTS_PER_TERM = 10
HIGH_VIF = 10


class SeparationCause(NamedTuple):
    """The input columns that separate the outcome, and a sentence that says so."""

    sentence: str
    columns: list[str]


def describe_separation(problem: FitProblem, separation: Separation) -> SeparationCause:
    columns = problem.columns_of(problem.design.touched_by(separation.directions))
    counts = problem.outcomes.counts
    rows = float(separation.rows.sum() if counts is None else counts @ separation.rows)
    extent = "every row (complete separation)" if separation.complete else f"{plural(rows, 'row')} (quasi-separation)"
    cause = listing(columns) if len(columns) == 1 else f"{listing(columns)}, alone or in combination,"
    sentence = f"The outcome is predicted perfectly by {cause} in {extent}, so maximum likelihood has no estimate."
    return SeparationCause(sentence, columns)


def separated(problem: FitProblem, fit: Fit) -> list[Finding]:
    if fit.separation is None:
        return []
    cause = describe_separation(problem, fit.separation)
    message = (
        f"{cause.sentence} These are Firth's estimates ({fit.method.name}), which are finite. If rare levels are the "
        "cause, `min_level_count` pools them."
    )
    return [warning("separation", message, cause.columns)]


def few_events(artifact: Artifact, outcomes: Outcomes) -> list[Finding]:
    events, terms = outcomes.rarer_rows, len(artifact.coefficients)
    if events >= EVENTS_PER_TERM * terms:
        return []
    message = (
        f"The rarer outcome has {plural(events, 'row')} for {plural(terms, 'term')}, under {EVENTS_PER_TERM} a term, "
        "so the estimates are unstable and too extreme. Use fewer `features`, pool levels with `min_level_count`, or "
        "use method=ridge."
    )
    return [warning("few_events", message, [artifact.target.column])]


def collinear(artifact: Artifact, inflation: list[Collinearity]) -> list[Finding]:
    """A term that shares a column with another, as in an interaction, is collinear by design and is not reported."""
    uses = Counter(f.column for term in artifact.terms for f in term.factors if f.kind != "missing")
    high = [
        (term, row.vif)
        for term, row in zip(artifact.terms, inflation, strict=True)
        if row.vif and row.vif ** (1 / len(term.coefficients)) > HIGH_VIF and all(uses[c] <= 1 for c in term.columns)
    ]
    if not high:
        return []
    message = (
        f"The other terms largely determine {listing(term.name for term, _ in high)} (VIF up to "
        f"{max(vif for _, vif in high):,.0f}), so their separate coefficients are unstable, though predictions are "
        f"not. Keep one of each set in `features`{'' if artifact.target.outcomes else ', or use method=ridge'}."
    )
    return [warning("collinearity", message, (column for term, _ in high for column in term.columns))]
