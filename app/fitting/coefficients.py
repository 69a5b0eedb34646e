"""The coefficient table of an artifact, with a plain sentence for each row."""

import math
from collections.abc import Iterator

import numpy as np

from app.fitting.schemas import CoefficientRow, Cutpoint
from app.model.artifact import INTERCEPT, Artifact, Coefficient, Factor, Term
from app.model.outcomes_scorer import MultinomialScorer, OrdinalScorer
from app.model.scorer import Scorer
from app.numerics.arrays import LARGEST_LOG_ODDS, finite
from app.numerics.intervals import critical_value, two_sided_p, wald
from app.schema import Estimate

USUAL_DIGITS = 3
MOST_DIGITS = 6
NEAR_EVEN = 0.05  # Log-odds whose ratio needs more than the usual digits to differ from 1.
# The changes in log-odds per unit that make a readable ratio.
SMALLEST_READABLE = 0.002
LARGEST_READABLE = 7


def _odds_ratio(log_odds: float | None) -> float | None:
    return math.exp(log_odds) if log_odds is not None and abs(log_odds) < LARGEST_LOG_ODDS else None


def _odds_ratio_text(log_odds: float) -> str:
    """A ratio of odds, with enough digits to show that it is not 1."""
    ratio = _odds_ratio(log_odds)
    if ratio is None:
        return f"e^{log_odds:.3g}"
    digits = USUAL_DIGITS
    if 0 < abs(log_odds) <= NEAR_EVEN:
        digits = min(2 - math.floor(math.log10(abs(log_odds))), MOST_DIGITS)
    return f"{ratio:,.0f}" if 1000 <= ratio < 1e9 else f"{ratio:.{digits}g}"


def _readable_step(estimate: float, extent: float) -> float:
    """A round number of units over which the odds change by a readable amount, within the column's extent."""
    if SMALLEST_READABLE <= abs(estimate) <= LARGEST_READABLE or not 1e-200 < abs(estimate) < 1e200:
        return 1.0
    most = math.floor(math.log10(min(max(extent, 1), 1e300)))
    return float(10.0 ** min(-math.ceil(math.log10(abs(estimate))), most))


def _odds_of(artifact: Artifact) -> str:
    """The odds that a yes/no model, or one equation of a model of several outcomes, speaks of."""
    target = artifact.target
    if artifact.method == "ordinal":
        return f"odds of {target.column} being above any given level"
    if artifact.baseline is not None:
        return f"odds of {target.column} = {target.positive} rather than {artifact.baseline}"
    return f"odds of {target.column}{' = ' if target.positive_above is None else ' '}{target.positive}"


class _Narrator:
    """Writes the sentence of each coefficient. It speaks of odds, not probability, and of association, not cause."""

    def __init__(self, artifact: Artifact) -> None:
        self.features, self.odds = artifact.by_column, _odds_of(artifact)
        self.cluster = None if artifact.random_intercept is None else artifact.random_intercept.column
        has_marginal_effects = artifact.method not in ("ordinal", "multinomial")
        self.about_curve = "read the marginal effect" if has_marginal_effects else "score some rows along it"
        binned = (term.factors[0] for term in artifact.terms if not term.is_grid and term.factors[0].kind == "bins")
        self.bin_names = {factor.column: factor.bin_names(self.features[factor.column]) for factor in binned}
        self.starts_from_intercept = any(term.is_looked_up for term in artifact.terms)
        self.terms_with: dict[str, list[Term]] = {}
        for term in artifact.terms:
            for factor in term.factors:
                if factor.kind != "missing":
                    self.terms_with.setdefault(factor.column, []).append(term)

    def intercept(self, estimate: float) -> str:
        if self.starts_from_intercept:
            return f"The {self.odds} start at {_odds_ratio_text(estimate)}, and each input then multiplies them."
        kinds = {feature.type for feature in self.features.values()}
        where = []
        if "numeric" in kinds:
            where.append("every numeric term is 0")
        if "categorical" in kinds:
            where.append("every categorical input is at its baseline")
        typical = "" if self.cluster is None else f", in the median {self.cluster}"
        return f"The {self.odds} are {_odds_ratio_text(estimate)} when {' and '.join(where)}{typical}."

    def _at_zero(self, factor: Factor) -> str:
        if factor.kind == "levels":
            return f"{factor.column} is {self.features[factor.column].reference}"
        if len(factor.knots) > 2 and factor.knots[0] < 0:  # Its hinges then need not vanish where the column does.
            return f"each part of {factor.name} is 0"
        return f"{factor.column if factor.kind in ('ns', 'poly') else factor.name} is 0"

    def _conditions(self, term: Term) -> str:
        """A term inside a higher interaction describes only the rows where the other factors vanish."""
        wider = [t for t in self.terms_with.get(term.columns[0], ()) if all(f in t.factors for f in term.factors)]
        others = dict.fromkeys(self._at_zero(f) for t in wider for f in t.factors if f not in term.factors)
        when = f", when {' and '.join(others)}" if others else ""
        if self.cluster is not None:
            when = f" within the same {self.cluster}{when}"
        return when + (", other inputs being equal" if len(self.features) > len(term.factors) + len(others) else "")

    def _change(self, factor: Factor, at: int, estimate: float) -> tuple[str, float]:
        """The comparison that one column of a factor stands for, and the change in log-odds over it."""
        column, feature = factor.column, self.features[factor.column]
        if factor.kind == "levels":
            return f"{column} being {feature.levels[feature.contrasts[at]]} rather than {feature.reference}", estimate
        if factor.kind == "missing":
            return f"{column} being missing rather than at its median of {feature.median:.6g}", estimate
        if factor.kind in ("log", "log1p"):
            doubled = f"1 + {column}" if factor.kind == "log1p" else column
            return f"a doubling of {doubled}", estimate * math.log(2)
        if factor.kind == "linear" and feature.binary:
            return f"{column} being 1 rather than 0", estimate
        extent = math.inf if feature.maximum is None else feature.maximum - (feature.minimum or 0)
        step = _readable_step(estimate, math.sqrt(abs(extent)) if factor.kind == "sqrt" else extent)
        amount = f"{step:,.0f}" if 1 <= step < 1e15 else f"{step:g}"
        risen = f"the square root of {column}" if factor.kind == "sqrt" else column
        return f"a rise of {amount} in {risen}", estimate * step

    def _height(self, factor: Factor, coefficient: Coefficient) -> str:
        """A knot of a curve, or a bin. There is no baseline to compare it with."""
        if factor.kind == "curve":
            value = f"{factor.knots[coefficient.position]:.6g}"
        else:
            value = self.bin_names[factor.column][coefficient.position]
        times = _odds_ratio_text(coefficient.estimate)
        return f"Where {factor.column} is {value}, the {self.odds} are multiplied by {times}."

    def sentence(self, term: Term, coefficient: Coefficient) -> str:
        if term.is_looked_up:
            return self._height(term.factors[0], coefficient)
        if not coefficient.estimate:
            return f"This term is zero, so it makes no difference to the {self.odds}."
        for factor in term.factors:
            forms = {
                f.name for t in self.terms_with.get(factor.column, ()) for f in t.factors if f.column == factor.column
            }
            if factor.kind in ("ns", "poly") or (len(forms) > 1 and factor.kind != "missing"):
                return (
                    f"This is one part of the curve that relates {factor.column} to the {self.odds}; it has no "
                    f"meaning alone, so {self.about_curve}."
                )
        changes, size, position = [], coefficient.estimate, coefficient.position
        for factor in term.factors:
            position, at = divmod(position, len(self.features[factor.column].contrasts) or 1)
            change, size = self._change(factor, at, size)
            changes.append(change)
        how_high = f"{_odds_ratio_text(size)} times as high{self._conditions(term)}"
        if len(changes) == 1:
            return f"With {changes[0]}, the {self.odds} are {how_high}."
        ratio = f"the ratio of the {self.odds} for {changes[0]}"
        for change in changes[1:-1]:
            ratio = f"the factor by which {ratio} differs with {change}"
        return f"With {changes[-1]}, {ratio} is {how_high}."


def _named(artifact: Artifact) -> Iterator[tuple[str, Coefficient, str]]:
    narrator = _Narrator(artifact)
    yield INTERCEPT, artifact.intercept, narrator.intercept(artifact.intercept.estimate)
    for term in (term for term in artifact.terms if not term.is_grid):
        names = term.column_names(artifact.by_column)
        for coefficient in term.coefficients:
            yield names[coefficient.position], coefficient, narrator.sentence(term, coefficient)


def _std_errors(scorer: Scorer) -> list[float | None]:
    """Of the intercept, and then of each coefficient."""
    covariance = scorer.covariance
    if covariance is None:
        return [None] * (1 + len(scorer.means))
    origin = np.concatenate([[1.0], -scorer.means])
    variances = [origin @ covariance @ origin, *covariance.diagonal()[1:]]
    return [finite(math.sqrt(variance)) if variance > 0 else None for variance in variances]


def _rows_of_equation(scorer: Scorer) -> list[CoefficientRow]:
    artifact = scorer.artifact
    named = list(_named(artifact))
    errors = _std_errors(scorer)[: len(named)]  # The table leaves out the cells of pairs, which have no errors.
    critical, rows = critical_value(artifact.confidence), []
    for (name, coefficient, sentence), error in zip(named, errors, strict=True):
        estimate = coefficient.estimate
        z = low = high = p_value = None
        if error:
            z, low, high = map(finite, (estimate / error, estimate - critical * error, estimate + critical * error))
            low, high, p_value = coefficient.profile or (low, high, two_sided_p(estimate / error))
        rows.append(
            CoefficientRow(
                term=name,
                estimate=estimate,
                std_error=error,
                z=z,
                p_value=p_value,
                low=low,
                high=high,
                interval_method=None if not error else "profile" if coefficient.profile else "wald",
                odds_ratio=Estimate(value=_odds_ratio(estimate), low=_odds_ratio(low), high=_odds_ratio(high)),
                interpretation=sentence,
            )
        )
    return rows


def coefficient_table(scorer: Scorer) -> list[CoefficientRow]:
    if isinstance(scorer, OrdinalScorer):
        _, *slopes = _rows_of_equation(scorer.equation(0))
        return slopes
    if isinstance(scorer, MultinomialScorer):
        return [
            row.model_copy(update={"outcome": outcome})
            for position, outcome in enumerate(scorer.equation_names)
            for row in _rows_of_equation(scorer.equation(position))
        ]
    return _rows_of_equation(scorer)


def cutpoint_table(scorer: Scorer) -> list[Cutpoint] | None:
    """Each is minus the intercept of an equation."""
    if not isinstance(scorer, OrdinalScorer):
        return None
    cutpoints, z = [], critical_value(scorer.artifact.confidence)
    for position, name in enumerate(scorer.equation_names):
        equation = scorer.equation(position)
        estimate, error = 0.0 - equation.artifact.intercept.estimate, _std_errors(equation)[0]
        bounds = wald(estimate, error, z)
        cutpoints.append(Cutpoint(term=name, estimate=estimate, std_error=error, low=bounds.low, high=bounds.high))
    return cutpoints
