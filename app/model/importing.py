"""Models that come from outside: an exported artifact, or a published equation. Both are untrusted input."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from pydantic import Field

from app.errors import InvalidOption, TooLarge, quote
from app.model.artifact import INTERCEPT, MAX_TERMS, Artifact, Coefficient, Factor, Feature, Term, checksum
from app.model.formula import parse_term
from app.model.points import PointScale
from app.options import Number
from app.schema import Schema
from app.tables import cells
from app.tables.levels import MISSING, OTHER
from app.tables.missing import missing_keys
from app.tables.options import CellValue
from app.tables.outcomes import Target

LARGEST = 1e150  # The product of two such numbers, summed over every term, is still finite.
MOST_COMBINATIONS = 200_000  # Of levels and columns, over all terms: the size of the scorer's look-up tables.
LEAST_CONFIDENCE, MOST_CONFIDENCE = 0.5, 0.999999
MOST_GROUPS = 50
MOST_CUTS = 499
_FACTOR = re.compile(r"([^:\[\]]+)(?:\[([^\]]+)\])?")
_TERM = re.compile(f"{_FACTOR.pattern}(?::{_FACTOR.pattern})*")


class Equation(Schema):
    """A logistic equation, as a paper prints it."""

    coefficients: dict[str, Number]
    """Log-odds by term: `Intercept`, `age`, `plan[pro]`, `log(income)`, `age:plan[pro]`."""
    threshold: Number = Field(0.5, ge=0, le=1)
    """The label is 1 when the probability is at least this."""
    reference: dict[str, CellValue] = {}
    """The baseline level of each categorical column, which has no coefficient to name it."""
    target: str = Field("outcome", min_length=1)
    """The outcome column, for evaluation."""
    positive: CellValue = Field("1", min_length=1)
    """The outcome that the equation predicts."""
    negative: CellValue = Field("0", min_length=1)
    """The other outcome."""
    points: PointScale | None = None
    """A scale such as `600:50:20`, by which each prediction gets `points`."""


class _NamedFactor(NamedTuple):
    """A factor in the name of an equation's coefficient, with its level if it has one."""

    factor: Factor
    level: str | None


class _Slope(NamedTuple):
    """An equation's coefficient, other than its intercept."""

    factors: list[_NamedFactor]
    estimate: float


def _feature_faults(feature: Feature, missing: frozenset[str]) -> Iterator[str]:
    name, numbers = quote(feature.column), (feature.minimum, feature.median, feature.maximum)
    known = [number for number in numbers if number is not None]
    if not cells.normalised(feature.column):
        yield "a feature has a blank name"
    if feature.levels and known:
        yield f"{name} is categorical, so it has no minimum, median or maximum"
    if feature.minimum is not None and feature.maximum is not None and feature.minimum > feature.maximum:
        yield f"the minimum of {name} is above its maximum"
    if any(abs(number) > LARGEST for number in known):
        yield f"the minimum, median or maximum of {name} is beyond {LARGEST:g}"
    if missing & missing_keys(level for level in feature.levels if level not in (MISSING, OTHER)):
        yield f"a level of {name} is also a code for a missing value"


def _term_faults(term: Term) -> Iterator[str]:
    name, knots = quote(term.name), [factor.knots for factor in term.factors]
    if any(max(map(abs, [*c.estimates, c.mean])) > LARGEST for c in term.coefficients):
        yield f"a coefficient or a mean of {name} is beyond {LARGEST:g}"
    if any(b - a < 1 / LARGEST or max(-a, b) > LARGEST for own in knots for a, b in pairwise(own)):
        yield f"the knots of {name} are too close together or too large"


def _combinations(term: Term, features: dict[str, Feature]) -> int:
    if term.is_looked_up:
        return term.width(features)
    return math.prod(len(features[f.column].levels or f.column_names(features[f.column])) for f in term.factors)


def _faults(artifact: Artifact) -> Iterator[str]:
    """What training never writes, and what would otherwise go wrong only once the model is used."""
    target, grouping = artifact.target, artifact.grouping
    yes, no = ({cells.key(value) for value in side} for side in (target.positive_values, target.negative_values))
    if not cells.normalised(target.column):
        yield "the target has a blank name"
    if len({cells.key(outcome) for outcome in target.outcomes} - {None}) < len(target.outcomes):
        yield "the outcomes must differ, and none may be blank"
    if target.outcomes and target != Target(column=target.column, outcomes=target.outcomes):
        yield "a target of several outcomes has no positive and no negative"
    if not target.outcomes and target.positive_above is None and (not yes or not no or yes & no or None in yes | no):
        yield "the positive and the negative outcomes must differ, and neither may be blank"
    if not LEAST_CONFIDENCE <= artifact.confidence <= MOST_CONFIDENCE:
        yield f"`confidence` must be from {LEAST_CONFIDENCE} to {MOST_CONFIDENCE}"
    if len(grouping.groups) > MOST_GROUPS or not all(0 < len(points) <= MOST_CUTS for points in grouping.cuts.values()):
        yield f"there are at most {MOST_GROUPS} groups, and a column that is cut has 1 to {MOST_CUTS} cuts"
    if (intercept := artifact.random_intercept) is not None:
        if cells.normalised(intercept.column) in map(cells.normalised, ["", target.column, *artifact.by_column]):
            yield "the column of the clusters is blank, the target or a feature"
        if max(map(abs, intercept.modes), default=0) > LARGEST or len(set(intercept.ids)) < len(intercept.ids):
            yield f"a cluster is listed twice, or its mode is beyond {LARGEST:g}"
    if target.outcomes and artifact.parameters > MAX_TERMS + len(target.outcomes):
        yield f"it has over {MAX_TERMS:,} coefficients"
    if max(map(abs, artifact.intercept.estimates)) > LARGEST:
        yield f"the intercept is beyond {LARGEST:g}"
    if unused := artifact.by_column.keys() - {column for term in artifact.terms for column in term.columns}:
        yield f"no term uses the feature {quote(min(unused))}"
    combinations = sum(_combinations(term, artifact.by_column) for term in artifact.terms)
    if combinations * (len(target.outcomes) - 1 if artifact.baseline else 1) > MOST_COMBINATIONS:
        yield f"its terms have over {MOST_COMBINATIONS:,} combinations of levels"
    for feature in artifact.features:
        yield from _feature_faults(feature, artifact.missing_codes.keys_in(feature.column))
    for term in artifact.terms:
        yield from _term_faults(term)


def _usable(artifact: Artifact) -> Artifact:
    if fault := next(_faults(artifact), None):
        raise InvalidOption(f"The model cannot be imported: {fault}.")
    return artifact


def checked_artifact(document: dict[str, Any]) -> Artifact:
    """An exported artifact, checked. Raises pydantic's ValidationError if its parts do not fit together."""
    artifact = Artifact.model_validate({name: value for name, value in document.items() if name != "checksum"})
    if document.get("checksum") != checksum(document):
        raise InvalidOption("The artifact's checksum does not match: it was changed or damaged after its export.")
    return _usable(artifact.model_copy(update={"reference": None}))


def _factors(name: str) -> list[_NamedFactor]:
    if not _TERM.fullmatch(name):
        raise InvalidOption(f"{quote(name)} is not a term such as age, plan[pro], log(income) or age:plan[pro].")
    factors: list[_NamedFactor] = []
    for column, spelt in _FACTOR.findall(name):
        level = cells.tidy(spelt)
        if re.match(r"\s*(log|log1p|sqrt|poly|ns|C)\s*\(", column):
            mention = parse_term(column)
            if level or mention.kind in ("poly", "ns", "levels"):
                raise InvalidOption(f"An equation cannot hold {quote(name)}. Send its columns ready-made instead.")
            factors.append(_NamedFactor(Factor(column=mention.column, kind=mention.kind), None))
        else:
            factor = Factor(column=cells.tidy(column), kind="levels" if level else "linear")
            factors.append(_NamedFactor(factor, level or None))
    return factors


def _named_levels(slopes: list[_Slope]) -> dict[str, list[str]]:
    """By column, the levels that have a coefficient. A number has none."""
    named = [pair for slope in slopes for pair in slope.factors]
    levels: dict[str, list[str]] = {factor.column: [] for factor, _ in named}
    for factor, level in named:
        if level and level not in levels[factor.column]:
            levels[factor.column].append(level)
    if both := [factor.column for factor, level in named if levels[factor.column] and not level]:
        raise InvalidOption(f"{quote(both[0])} is a number in one term and has a level in another.")
    return levels


def _terms(slopes: list[_Slope], levels: dict[str, list[str]]) -> list[Term]:
    terms: dict[str, Term] = {}
    for factors, estimate in slopes:
        term = Term(factors=[factor for factor, _ in factors])
        term, position = terms.setdefault(term.name, term), 0
        for factor, level in reversed(factors):
            if level:
                position = position * len(levels[factor.column]) + levels[factor.column].index(level)
        if any(coefficient.position == position for coefficient in term.coefficients):
            raise InvalidOption(f"`coefficients` gives a coefficient of {quote(term.name)} twice.")
        term.coefficients.append(Coefficient(position=position, estimate=estimate))
        term.coefficients.sort(key=lambda coefficient: coefficient.position)
    return list(terms.values())


def equation_artifact(equation: Equation) -> Artifact:
    given = equation.coefficients
    if len(given) > MAX_TERMS + 1:
        raise TooLarge(f"A model has at most {MAX_TERMS:,} terms.")
    intercepts = [name for name in given if cells.normalised(name).strip("()") == INTERCEPT.lower()]
    slopes = [_Slope(_factors(name), estimate) for name, estimate in given.items() if name not in intercepts]
    if len(intercepts) != 1 or not slopes:
        raise InvalidOption("`coefficients` needs one Intercept (0 if the equation has none) and at least one term.")
    levels = _named_levels(slopes)
    if unused := [column for column in equation.reference if not levels.get(column)]:
        raise InvalidOption(f"`reference` names {quote(unused[0])}, which has no term with a level.")
    yes, no = equation.positive, equation.negative
    artifact = Artifact(
        format=1,
        method="equation",
        target=Target(column=equation.target, positive=yes, negative=no, positive_values=[yes], negative_values=[no]),
        threshold=equation.threshold,
        points=equation.points,
        features=[_feature(column, named, equation) for column, named in levels.items()],
        intercept=Coefficient(position=0, estimate=given[intercepts[0]]),
        terms=_terms(slopes, levels),
    )
    return _usable(artifact)


def _feature(column: str, levels: list[str], equation: Equation) -> Feature:
    if not levels:
        return Feature(column=column, type="numeric")
    if column not in equation.reference:
        raise InvalidOption(f"Name the baseline level of {quote(column)} in `reference`; no coefficient does.")
    if cells.key(equation.reference[column]) in map(cells.key, levels):
        raise InvalidOption(f"The baseline level of {quote(column)} cannot also have a coefficient.")
    levels = [cells.tidy(equation.reference[column]), *levels]
    return Feature(column=column, type="categorical", levels=levels, reference=levels[0], nullable=MISSING in levels)
