"""Models that come from outside: an exported artifact, or a published equation. Both are untrusted input."""

import re
from typing import Any

from pydantic import Field

from app.errors import InvalidOption, TooLarge, quote
from app.model.artifact import INTERCEPT, MAX_TERMS, Artifact, Coefficient, Factor, Feature, Term, checksum
from app.model.formula import parse_term
from app.schema import Schema
from app.tables import cells
from app.tables.levels import MISSING
from app.tables.outcomes import Target

_FACTOR = re.compile(r"([^:\[\]]+)(?:\[([^\]]+)\])?")
_TERM = re.compile(f"{_FACTOR.pattern}(?::{_FACTOR.pattern})*")


class Equation(Schema):
    """A logistic equation, as a paper prints it."""

    coefficients: dict[str, float]
    """Log-odds by term: `Intercept`, `age`, `plan[pro]`, `log(income)`, `age:plan[pro]`."""
    threshold: float = Field(0.5, ge=0, le=1)
    """The label is 1 when the probability is at least this."""
    reference: dict[str, str] = {}
    """The baseline level of each categorical column, which has no coefficient to name it."""
    target: str = Field("outcome", min_length=1)
    """The outcome column, for evaluation."""
    positive: str = Field("1", min_length=1)
    """The outcome that the equation predicts."""
    negative: str = Field("0", min_length=1)
    """The other outcome."""


def checked_artifact(document: dict[str, Any]) -> Artifact:
    """Raises pydantic's ValidationError if the parts do not fit together."""
    artifact = Artifact.model_validate({name: value for name, value in document.items() if name != "checksum"})
    if document.get("checksum") != checksum(document):
        raise InvalidOption("The artifact's checksum does not match: it was changed or damaged after its export.")
    return artifact


def _factors(name: str) -> list[tuple[Factor, str | None]]:
    """Each factor of a coefficient's name, with its level if it has one."""
    if not _TERM.fullmatch(name):
        raise InvalidOption(f"{quote(name)} is not a term such as age, plan[pro], log(income) or age:plan[pro].")
    factors: list[tuple[Factor, str | None]] = []
    for column, level in _FACTOR.findall(name):
        if re.match(r"\s*(log|log1p|sqrt|poly|ns|C)\s*\(", column):
            mention = parse_term(column)
            if level or mention.kind in ("poly", "ns", "levels"):
                raise InvalidOption(f"An equation cannot hold {quote(name)}. Send its columns ready-made instead.")
            factors.append((Factor(column=mention.column, kind=mention.kind), None))
        else:
            factors.append((Factor(column=cells.tidy(column), kind="levels" if level else "linear"), level or None))
    return factors


def equation_artifact(equation: Equation) -> Artifact:
    if len(equation.coefficients) > MAX_TERMS + 1:
        raise TooLarge(f"A model has at most {MAX_TERMS:,} terms.")
    intercepts = [name for name in equation.coefficients if cells.fold(name).strip("()") == INTERCEPT.lower()]
    slopes = [(_factors(name), value) for name, value in equation.coefficients.items() if name not in intercepts]
    if len(intercepts) != 1 or not slopes:
        raise InvalidOption("`coefficients` needs one Intercept (0 if the equation has none) and at least one term.")

    levels: dict[str, dict[str, None]] = {}
    for factor, level in (pair for factors, _ in slopes for pair in factors):
        levels.setdefault(factor.column, {}).update({level: None} if level else {})
    if unused := [column for column in equation.reference if not levels.get(column)]:
        raise InvalidOption(f"`reference` names {quote(unused[0])}, which has no term with a level.")
    features = {column: _feature(column, list(named), equation) for column, named in levels.items()}

    terms: dict[str, Term] = {}
    for factors, value in slopes:
        term = Term(factors=[factor for factor, _ in factors])
        term, position = terms.setdefault(term.name, term), 0
        for factor, level in reversed(factors):
            named = list(levels[factor.column])
            position = position * len(named) + named.index(level) if level else position
        term.coefficients.append(Coefficient(position=position, estimate=value))
        term.coefficients.sort(key=lambda coefficient: coefficient.position)
    yes, no = equation.positive, equation.negative
    if cells.key(yes) == cells.key(no):
        raise InvalidOption("positive and negative must differ.")
    return Artifact(
        format=1,
        method="equation",
        target=Target(column=equation.target, positive=yes, negative=no, positive_values=[yes], negative_values=[no]),
        threshold=equation.threshold,
        features=list(features.values()),
        intercept=Coefficient(position=0, estimate=equation.coefficients[intercepts[0]]),
        terms=list(terms.values()),
    )


def _feature(column: str, levels: list[str], equation: Equation) -> Feature:
    if not levels:
        return Feature(column=column, type="numeric")
    if column not in equation.reference:
        raise InvalidOption(f"Name the baseline level of {quote(column)} in `reference`; no coefficient does.")
    levels = [equation.reference[column], *levels]
    return Feature(column=column, type="categorical", levels=levels, reference=levels[0], nullable=MISSING in levels)
