"""What a fit reports."""

import math
from statistics import NormalDist
from typing import Literal

from app.model.random_intercept import RandomIntercept
from app.schema import Estimate, Schema, omitted

RecalibrationMethod = Literal["auto", "intercept", "slope"]


class CoefficientRow(Schema):
    """One row of the coefficient table, in original units. Penalised fits report no errors."""

    term: str
    """Such as `Intercept`, `age`, `plan[pro]`, `log(income)`, `ns(age, 4)[1]` or `age:plan[pro]`."""
    outcome: str | None = omitted()
    """For `multinomial`: the outcome whose log-odds against the baseline it changes."""
    estimate: float
    """The change in log-odds."""
    std_error: float | None
    """Its standard error."""
    z: float | None
    """The estimate over its standard error."""
    p_value: float | None
    """Two-sided, for the hypothesis that it is zero."""
    low: float | None
    """The lower bound of its interval."""
    high: float | None
    """The upper bound."""
    interval_method: str | None
    """`wald`, or `profile` where the interval and p-value come from the profile penalised likelihood."""
    odds_ratio: Estimate
    """The exponential of the estimate."""
    interpretation: str
    """What it means, in one sentence."""


class Cutpoint(Schema):
    """Between two ordered outcomes. The log-odds of the lower or below are this less the sum of the terms."""

    term: str
    """Such as `Low|Medium`."""
    estimate: float
    """In log-odds."""
    std_error: float | None
    """Its standard error."""
    low: float | None
    """The lower bound of its interval."""
    high: float | None
    """The upper bound."""


class BrantTerm(Schema):
    """Brant's test of one term."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    statistic: float
    """Wald's, for the hypothesis that its coefficients are the same at every cutpoint."""
    df: int
    """Its degrees of freedom."""
    p_value: float
    """From the chi-squared distribution."""


class ProportionalOdds(Schema):
    """Brant's test that the coefficients are the same at every cutpoint, as an ordinal model assumes."""

    statistic: float
    """Wald's, for all the terms together."""
    df: int
    """Its degrees of freedom."""
    p_value: float
    """From the chi-squared distribution."""
    terms: list[BrantTerm]
    """Each term's own test."""


class ClusterSpread(Schema):
    """How much the clusters of a mixed model differ, beyond what the terms explain."""

    column: str
    """The column of the clusters."""
    std_deviation: float
    """Of their intercepts, in log-odds."""
    icc: float
    """The share of the latent variance that lies between clusters: s² / (s² + π² / 3)."""
    median_odds_ratio: float
    """Between like rows in two random clusters, the riskier over the other: exp(√2 s Φ⁻¹(0.75))."""
    clusters: int
    """How many were fitted."""
    low: float | None = None
    """The lower bound of the interval of `std_deviation`; null for an imported model."""
    high: float | None = None
    """The upper bound."""
    p_value: float | None = None
    """The likelihood-ratio test of a deviation of zero, halved since that is the edge of what is possible."""

    @classmethod
    def of(cls, intercept: RandomIntercept) -> "ClusterSpread":
        """Without the interval and the test, which need the rows."""
        variance = intercept.std_deviation**2
        return cls(
            column=intercept.column,
            std_deviation=intercept.std_deviation,
            icc=variance / (variance + math.pi**2 / 3),
            median_odds_ratio=math.exp(math.sqrt(2 * variance) * NormalDist().inv_cdf(0.75)),
            clusters=intercept.clusters,
        )


class FitStatistics(Schema):
    """Of the fitted rows. AIC, BIC and the test need an unpenalised likelihood that allows for any clusters, and no
    weights."""

    log_likelihood: float
    """Without any penalty; with weights, they are scaled to a mean of 1."""
    null_log_likelihood: float
    """That of the intercept alone."""
    deviance: float
    """Minus twice the log-likelihood."""
    null_deviance: float
    """That of the intercept alone."""
    aic: float | None
    """Akaike's criterion."""
    bic: float | None
    """The Bayesian criterion."""
    pseudo_r2: float
    """McFadden's."""
    llr_p_value: float | None
    """The likelihood-ratio test against the intercept alone."""
    C: float | None = omitted()
    """The inverse strength of the penalty, as given or as chosen."""
    l1_ratio: float | None = omitted()
    """The lasso's share of the penalty."""
    correlation: float | None = omitted()
    """GEE's estimate of the correlation within a cluster."""


class MarginalEffect(Schema):
    """The change in probability: per unit of a number, or from the baseline for a level or a 0/1 column."""

    term: str
    """The input column, or one of its levels."""
    average: Estimate
    """Averaged over the fitted rows."""
    at_mean: Estimate
    """With the other inputs at their means, and levels at their shares."""


class Collinearity(Schema):
    """How far the other terms inflate a term's variance."""

    term: str
    """A term of the formula; a categorical column or a spline is one."""
    vif: float | None
    """The generalised variance inflation factor of Fox and Monette."""


class ProfileBin(Schema):
    """Fitted rows with similar values of a feature: at least ten of them."""

    label: str | None
    """The level, for a categorical feature."""
    value: float | None
    """The mean, for a numeric one."""
    n: int
    """How many rows."""
    observed: Estimate
    """Their share of positives."""
    fitted: float
    """Their mean fitted probability."""


class FeatureProfile(Schema):
    """The fitted probability against the observed rate, along one feature."""

    column: str
    """The feature."""
    bins: list[ProfileBin]
    """In rising order of value; or the 60 largest levels of ten rows or more, in their own order."""


class ShapePoint(Schema):
    """A column's effect at one value."""

    value: float | str
    """A knot, between which the effect is straight and beyond which it is flat; a level; or `(missing)`."""
    log_odds: Estimate
    """Measured from the column's mean effect in training. The interval is Bayesian, and holds for this point alone."""


class Shape(Schema):
    """One column's own effect on the log-odds, its pairs aside."""

    column: str
    """The input column."""
    importance: float | None
    """The mean size of the effect over the fitted rows; null for an imported model."""
    curve: list[ShapePoint]
    """In rising order of value, or in the order of the levels."""


class PairShape(Schema):
    """What two columns add together, beyond their own effects."""

    columns: list[str]
    """The two input columns."""
    importance: float | None
    """The mean size of the effect over the fitted rows; null for an imported model."""
    values: list[list[float | str]]
    """For each column: its knots, or its groups of levels. A missing number counts as its median."""
    log_odds: list[list[float]]
    """A list for each value of the first column, with a number for each value of the second."""


class ScorecardBin(Schema):
    """One line of a scorecard. An imported card has its points only."""

    bin: str
    """Such as `<25`, `[25, 45)`, `basic, pro` or `(missing)`."""
    n: int | None
    """The fitted rows in it."""
    event_rate: float | None
    """Their share of positives."""
    weight_of_evidence: float | None
    """ln(its share of the negatives / its share of the positives)."""
    points: int
    """What a row in it gets."""


class ScorecardFeature(Schema):
    """One column of a scorecard."""

    column: str
    """The input column."""
    information_value: float | None
    """The sum over its bins of (share of the negatives - share of the positives) times the weight of evidence."""
    bins: list[ScorecardBin]
    """A row is in exactly one."""


class Scorecard(Schema):
    """A row's points are exactly the base plus those of its bins, and its probability follows from them."""

    base: int
    """The points that every row starts with."""
    features: list[ScorecardFeature]
    """The columns that score."""


class Recalibration(Schema):
    """The log-odds are the intercept plus the slope times another version's; on a scorecard, to within rounding."""

    intercept: float
    """In log-odds."""
    slope: float
    """Under 1 where the other version was overconfident."""
    method: Literal["intercept", "slope"]
    """What was fitted: the intercept alone, or the slope too."""
    slope_p_value: float | None
    """The score test of a slope of 1, by which `auto` chooses; null if the rows all have one score."""
    of_version: int
    """That other version. It is the `parent`, unless this one has since been given another threshold."""

    @property
    def moves_slope(self) -> bool:
        return self.method == "slope"
