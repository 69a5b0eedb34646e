"""The artifact: everything needed to score a row, as data. Floats round-trip exactly through its JSON."""

import hashlib
import json
import math
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from app.errors import quote
from app.model.points import PointScale
from app.model.random_intercept import RandomIntercept
from app.model.reference import Reference
from app.schema import Schema, omitted
from app.tables import cells
from app.tables.levels import MISSING, OTHER, band_names
from app.tables.missing import MissingCodes
from app.tables.numbers import Mark
from app.tables.outcomes import Target

MAX_TERMS = 2000
MAX_HEIGHTS = 20_000  # The coefficients of curves, bins and their pairs, which cost little to score.
MAX_DEGREE = 20
MOST_KNOTS = 100
INTERCEPT = "Intercept"

FitMethodName = Literal[
    "mle",
    "firth",
    "flic",
    "ridge",
    "lasso",
    "elastic_net",
    "gee",
    "gam",
    "scorecard",
    "ordinal",
    "multinomial",
    "mixed",
]
Method = Literal[FitMethodName, "equation"]  # An equation was imported, not fitted.
Kind = Literal["linear", "levels", "log", "log1p", "sqrt", "poly", "ns", "missing", "curve", "bins"]

KNOT_COUNTS = {"ns": (2, MAX_DEGREE + 1), "curve": (2, MOST_KNOTS), "bins": (0, MOST_KNOTS)}  # The fewest and the most.


class Feature(Schema):
    """An input column, and what training learnt about reading it."""

    column: str = Field(min_length=1)
    """The column's name."""
    type: Literal["numeric", "categorical"]
    """Whether it holds numbers or levels."""
    levels: list[str] = []
    """The levels of a categorical column."""
    nullable: bool = False
    """Whether a missing value is accepted, as it is if training imputed some."""
    reference: str | None = None
    """The baseline level."""
    pooled: list[str] = []
    """The rare levels that make up `(other)`."""
    minimum: float | None = None
    """The smallest number in training."""
    maximum: float | None = None
    """The largest number in training."""
    median: float | None = None
    """The number that stands in for a missing one."""
    binary: bool = False
    """Whether every number in training was 0 or 1."""
    unit: str | None = Field(None, pattern=f"^[{cells.UNITS}]$")
    """The currency or percent sign that the numbers carried; `11.5%` is read as 11.5."""
    decimal: Mark | None = None
    """The decimal mark that settles a cell such as `1,234`."""
    grouped: bool = False
    """Under a decimal comma, whether `1.234` is known to mean 1234."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.type == "categorical":
            keys = set(map(cells.key, self.levels + self.pooled)) - {None}
            sound = len(keys) == len(self.levels + self.pooled) and self.reference in self.levels
            sound = sound and self.nullable == (MISSING in self.levels) and (not self.pooled or OTHER in self.levels)
        else:
            sound = not self.levels and not self.pooled and (self.median is not None or not self.nullable)
        if not sound:
            raise ValueError(f"the levels, baseline or median of {quote(self.column)} do not fit together")
        return self

    @cached_property
    def contrasts(self) -> list[int]:
        """The positions of the levels that have a coefficient: all but the baseline."""
        return [at for at, level in enumerate(self.levels) if level != self.reference]


class Factor(Schema):
    """One column, as it enters a term."""

    column: str
    """The input column."""
    kind: Kind
    """The function of it."""
    degree: int = Field(1, ge=1, le=MAX_DEGREE)
    """The degree of a polynomial, or the degrees of freedom asked of a spline."""
    knots: list[float] = Field([], max_length=MOST_KNOTS)
    """A spline's knots, boundaries included; those between which a `curve` is straight; or the cuts between `bins`."""
    bin_of_level: list[int] = Field([], exclude_if=lambda bins: not bins)
    """For `bins` of a categorical column: the bin, from 0, of each of its levels."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        fewest, most = KNOT_COUNTS.get(self.kind, (0, 0))
        if not fewest <= len(self.knots) <= most or any(a >= b for a, b in pairwise(self.knots)):
            raise ValueError(f"a factor of the kind {self.kind} has from {fewest} to {most} increasing knots")
        bins = set(self.bin_of_level)
        if bins and (self.kind != "bins" or self.knots or bins != set(range(len(bins)))):
            raise ValueError("only bins without cuts have a bin for each level, and none of those may be empty")
        return self

    @property
    def is_of_levels(self) -> bool:
        return self.kind == "levels" or bool(self.bin_of_level)

    @property
    def name(self) -> str:
        if self.kind in ("linear", "levels", "bins"):
            return self.column
        if self.kind == "missing":
            return f"{self.column}[{MISSING}]"
        return f"{self.kind}({self.column}" + (f", {self.degree})" if self.kind in ("poly", "ns") else ")")

    def bin_names(self, feature: Feature) -> list[str]:
        """For `bins`. A number that may be missing has a last bin for that."""
        if not self.bin_of_level:
            return [*band_names(self.knots), MISSING] if feature.nullable else band_names(self.knots)
        members: list[list[str]] = [[] for _ in set(self.bin_of_level)]
        for level, at in zip(feature.levels, self.bin_of_level, strict=True):
            members[at].append(level)
        return [", ".join(levels) for levels in members]

    def column_names(self, feature: Feature) -> list[str]:
        if self.kind == "levels":
            return [f"{self.column}[{feature.levels[at]}]" for at in feature.contrasts]
        if self.kind == "bins":
            return [f"{self.column}[{name}]" for name in self.bin_names(feature)]
        if self.kind == "curve":
            return [f"{self.name}[{cells.number_text(knot)}]" for knot in self.knots]
        if self.kind in ("poly", "ns"):
            return [f"{self.name}[{at + 1}]" for at in range(len(self.knots) - 1 if self.knots else self.degree)]
        return [self.name]


class Coefficient(Schema):
    """One column of a term."""

    position: int = Field(ge=0)
    """Which of the term's columns; the first factor varies fastest. Aliased columns have no coefficient."""
    estimate: float
    """In log-odds, per original unit. With several outcomes, in the first equation."""
    further: list[float] = Field([], exclude_if=lambda estimates: not estimates)
    """With several outcomes: its estimate in each further equation. The slopes of `ordinal` have only one."""
    mean: float = 0.0
    """The column's mean in training."""
    profile: tuple[float | None, float | None, float | None] | None = None
    """The profile-likelihood bounds and p-value, where they replace Wald's."""

    @property
    def estimates(self) -> list[float]:
        return [self.estimate, *self.further]


class Term(Schema):
    """A product of factors, and its coefficients."""

    factors: list[Factor] = Field(min_length=1, max_length=12)
    """One for a main effect, several for an interaction."""
    coefficients: list[Coefficient] = []
    """In the order of the term's columns."""

    @property
    def name(self) -> str:
        return ":".join(factor.name for factor in self.factors)

    @property
    def columns(self) -> list[str]:
        return [factor.column for factor in self.factors]

    @property
    def is_looked_up(self) -> bool:
        """Whether it is made of curves and bins, whose coefficients are heights and not slopes."""
        return all(factor.kind in ("curve", "bins") for factor in self.factors)

    @property
    def is_grid(self) -> bool:
        return self.is_looked_up and len(self.factors) == 2

    def width(self, features: dict[str, Feature]) -> int:
        return math.prod(len(factor.column_names(features[factor.column])) for factor in self.factors)

    def column_names(self, features: dict[str, Feature]) -> list[str]:
        names = self.factors[0].column_names(features[self.factors[0].column])
        for factor in self.factors[1:]:
            names = [f"{left}:{right}" for right in factor.column_names(features[factor.column]) for left in names]
        return names


class Grouping(Schema):
    """The groups that an evaluation reports by default."""

    groups: list[str] = []
    """Columns and intersections."""
    cuts: dict[str, list[float]] = {}
    """The cut points of numeric group columns."""
    reference: dict[str, str] = {}
    """The reference levels that were asked for."""
    categorical: list[str] = []
    """Numeric group columns that are never cut."""


class Artifact(Schema):
    """A model, as stored and as exported."""

    format: Literal[1]
    """The version of this format."""
    method: Method
    """How the coefficients were obtained."""
    target: Target
    """The outcome."""
    baseline: str | None = omitted()
    """For `multinomial`: each other outcome has an equation against this one. `ordinal` has one for being above each
    outcome but the highest."""
    threshold: float = Field(ge=0, le=1)
    """The label is 1 when the probability is at least this. With several outcomes, only under `positive`."""
    confidence: float = Field(0.95, gt=0, lt=1)
    """The level of the intervals."""
    missing_values: list[str] = []
    """Further codes for a missing value, in any column."""
    missing_values_by_column: dict[str, list[str]] = Field({}, exclude_if=lambda codes: not codes)
    """Those that hold in one column only."""
    grouping: Grouping = Grouping()
    """The groups of its evaluation."""
    points: PointScale | None = omitted()
    """The scale of the points that each prediction gets."""
    features: list[Feature] = Field(min_length=1, max_length=MAX_TERMS)
    """The inputs."""
    intercept: Coefficient
    """The log-odds when every column is zero."""
    terms: list[Term] = Field(min_length=1, max_length=MAX_TERMS)
    """The terms, in the order of the coefficient table."""
    random_intercept: RandomIntercept | None = omitted()
    """For `mixed`."""
    covariance: list[list[float]] | None = None
    """Lower triangle, for the log-odds at the columns' means and then each coefficient. Centring keeps it accurate.

    With several outcomes, each of those has a row for each of its estimates.
    """
    reference: Reference | None = omitted()
    """The training rows' bins, for monitoring. They describe the data and not the model, so an export has none."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len({cells.normalised(feature.column) for feature in self.features}) < len(self.features):
            raise ValueError("two features have the same name")
        for factor in (factor for term in self.terms for factor in term.factors):
            feature = self.by_column.get(factor.column)
            if feature is None or factor.is_of_levels != (feature.type == "categorical"):
                raise ValueError(f"the term {quote(factor.name)} has no feature of its type")
            if factor.bin_of_level and len(factor.bin_of_level) != len(feature.levels):
                raise ValueError(f"the term {quote(factor.name)} needs a bin for each level")
            if factor.kind == "missing" and not feature.nullable:
                raise ValueError(f"the term {quote(factor.name)} needs a nullable feature")
        for term in self.terms:
            if any(f.kind in ("curve", "bins") for f in term.factors) and not (
                term.is_looked_up and len(term.factors) <= 2
            ):
                raise ValueError(f"in {quote(term.name)}, curves and bins may stand only alone or in pairs")
        widths = [term.width(self.by_column) for term in self.terms]
        heights = sum(width for term, width in zip(self.terms, widths, strict=True) if term.is_looked_up)
        if sum(widths) - heights > MAX_TERMS or heights > MAX_HEIGHTS:
            raise ValueError(f"a model has at most {MAX_TERMS:,} terms, and {MAX_HEIGHTS:,} heights of curves and bins")
        for term, width in zip(self.terms, widths, strict=True):
            if any(a >= b for a, b in pairwise([*(c.position for c in term.coefficients), width])):
                raise ValueError(f"the coefficients of {quote(term.name)} are out of order or out of range")
        if self.covariance is not None and heights:
            raise ValueError("a model with curves or bins has no covariance")
        if self.covariance is not None:
            shape = [len(row) for row in self.covariance]
            if shape != list(range(1, self.parameters + 1)) or any(row[-1] < 0 for row in self.covariance):
                raise ValueError("the covariance is not a lower triangle with a variance for each coefficient")
        return self

    @model_validator(mode="after")
    def _parts_fit_method(self) -> Self:
        outcomes = self.target.outcomes
        if (self.method in ("ordinal", "multinomial")) != (len(outcomes) >= 2) or len(outcomes) == 1:
            raise ValueError("ordinal and multinomial models, and no others, have two or more `outcomes`")
        if self.baseline not in (outcomes if self.method == "multinomial" else [None]):
            raise ValueError("a multinomial model, and no other, has one of its outcomes as `baseline`")
        equations = max(len(outcomes) - 1, 1)
        slopes = equations if self.method == "multinomial" else 1
        if len(self.intercept.estimates) != equations or any(len(c.estimates) != slopes for c in self.coefficients):
            raise ValueError("a coefficient lacks an estimate for some equation, or has too many")
        if self.method == "ordinal" and any(lower <= higher for lower, higher in pairwise(self.intercept.estimates)):
            raise ValueError("the intercepts of an ordinal model must fall from each equation to the next")
        if outcomes and (self.points or any(term.is_looked_up for term in self.terms)):
            raise ValueError("a model of several outcomes has no points, curves or bins")
        if (self.method == "mixed") != (self.random_intercept is not None):
            raise ValueError("a mixed model, and no other, has a `random_intercept`")
        return self

    @property
    def parameters(self) -> int:
        """The number of its estimates, a random intercept's variance aside."""
        return sum(len(coefficient.estimates) for coefficient in (self.intercept, *self.coefficients))

    @cached_property
    def by_column(self) -> dict[str, Feature]:
        return {feature.column: feature for feature in self.features}

    @property
    def is_card(self) -> bool:
        """Whether its log-odds are always a whole number of points, as any change to it must leave them."""
        return self.method == "scorecard"

    @property
    def can_be_recalibrated(self) -> bool:
        """Whether its probabilities come from a single equation, which a line can correct."""
        return self.method not in ("ordinal", "multinomial", "mixed")

    @cached_property
    def missing_codes(self) -> MissingCodes:
        return MissingCodes(self.missing_values, self.missing_values_by_column)

    @property
    def coefficients(self) -> list[Coefficient]:
        """All but the intercept."""
        return [coefficient for term in self.terms for coefficient in term.coefficients]


class ExportedArtifact(Artifact):
    """An artifact outside the registry."""

    checksum: str
    """SHA-256 of the other fields, as JSON with sorted keys and every number a float. It shows damage, not origin."""


def checksum(document: dict[str, Any]) -> str:
    """Unchanged by tools that reorder keys or write 1.0 as 1."""
    content = {name: value for name, value in document.items() if name != "checksum"}
    floats = json.loads(json.dumps(content), parse_int=float, parse_float=lambda text: float(text) + 0.0)
    return hashlib.sha256(json.dumps(floats, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
