"""Fitting by each method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.errors import InvalidOption, NotConverged, Separated, listing
from app.evaluation.scores import Scores
from app.findings import Finding, plural
from app.fitting.data import TrainingData
from app.fitting.design import Design, build_design
from app.fitting.options import PENALISED, TrainOptions
from app.fitting.penalties import Penalty, Search, Start, can_choose_c
from app.fitting.splits import rarer_outcome
from app.model.artifact import Method, Term
from app.numerics.arrays import Bools, Floats
from app.numerics.firth import fit_firth, refit_intercept
from app.numerics.likelihood import Likelihood
from app.numerics.linear import invert
from app.numerics.newton import Optimum
from app.numerics.separation import Separation, fit_unless_separated
from app.tables.limits import Limits

MANY_TERMS = 30
ROWS_PER_TERM = 5  # Of the rarer outcome.


def rarer_rows(labels: Scores) -> int:
    return rarer_outcome(labels.outcome, labels.counts, None)


def _auto_shrinks(options: TrainOptions, labels: Scores, slopes: int) -> bool:
    """Whether `auto` is ridge: the terms are many, and the rarer outcome has few rows for each."""
    return options.method == "auto" and slopes >= MANY_TERMS and rarer_rows(labels) < ROWS_PER_TERM * slopes


@dataclass(frozen=True)
class FitProblem:
    design: Design
    terms: list[Term]
    labels: Scores
    options: TrainOptions

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.design.matrix, 2.0 * self.labels.outcome - 1, self.labels.mass)

    @cached_property
    def penalty(self) -> Penalty:
        return Penalty.of(self.design, self.options)

    @cached_property
    def is_shrunk(self) -> bool:
        """Whether `auto` stands for ridge here."""
        return _auto_shrinks(self.options, self.labels, self.design.slopes)

    @property
    def is_plain(self) -> bool:
        """Whether the rows are independent and unweighted, as Firth's penalty assumes."""
        return self.labels.weights is None and self.labels.clusters is None

    def columns_of(self, table_rows: Bools) -> list[str]:
        """The input columns behind these rows of the coefficient table."""
        terms = dict.fromkeys(self.design.term[self.design.order][table_rows].tolist())
        return list(dict.fromkeys(column for at in terms if at >= 0 for column in self.terms[at].columns))


def build_problem(data: TrainingData, options: TrainOptions, limits: Limits) -> tuple[FitProblem, list[Finding]]:
    """The problem of fitting these data, and findings on any terms that its design leaves out."""
    labels = data.fitted.labels
    mass = np.ones(len(labels)) if labels.mass is None else labels.mass
    features = {feature.column: feature for feature in data.features}

    def is_penalised(slopes: int) -> bool:
        return options.method in PENALISED or _auto_shrinks(options, labels, slopes)

    design, aliased = build_design(data.terms, features, data.fitted.inputs, mass, limits, is_penalised)
    return FitProblem(design, data.terms, labels, options), aliased


@dataclass(frozen=True)
class Fit:
    """In the solver's coordinates."""

    method: Method
    beta: Floats
    information: Floats  # Fisher's, at `centre`.
    centre: Floats  # The estimate before `flic` moved its intercept; otherwise `beta`.
    covariance: Floats | None = None
    separation: Separation | None = None
    c: float | None = None
    correlation: float | None = None


def converged(found: Optimum) -> Floats:
    if not found.converged:
        raise NotConverged(
            "The fit did not converge, as happens with extreme values or nearly identical columns. Check the data for "
            "codes such as 999999 (`missing_values`), or use method=ridge."
        )
    return found.beta


def _information(likelihood: Likelihood, beta: Floats) -> Floats:
    return likelihood.matrix.gram(likelihood.terms(beta)[2])


def _inverse(information: Floats) -> Floats:
    inverted = invert(information)
    if inverted is None:
        raise NotConverged("The fit's information matrix is singular. Use fewer terms, or method=ridge.")
    return inverted[0]


def _covariance(problem: FitProblem, beta: Floats, information: Floats) -> Floats:
    """The inverse information; or a sandwich, by cluster with the factor G / (G - 1), or HC0 for weights."""
    labels, likelihood, bread = problem.labels, problem.likelihood, _inverse(information)
    if labels.clusters is None and labels.weights is None:
        return bread
    residuals = likelihood.terms(beta)[1]
    if labels.clusters is None:
        return bread @ likelihood.matrix.gram(residuals**2 / (1.0 if labels.counts is None else labels.counts)) @ bread
    count = int(np.count_nonzero(np.bincount(labels.clusters)))
    if count < 2:
        raise InvalidOption("`cluster` has one value; errors by cluster need at least two, and many more to be sound.")
    return bread @ likelihood.matrix.clustered_gram(residuals, labels.clusters) @ bread * count / (count - 1)


def describe_separation(problem: FitProblem, separation: Separation) -> tuple[str, list[str]]:
    columns = problem.columns_of(problem.design.touched_by(separation.directions))
    counts = problem.labels.counts
    rows = float(separation.rows.sum() if counts is None else counts @ separation.rows)
    extent = "every row (complete separation)" if separation.complete else f"{plural(rows, 'row')} (quasi-separation)"
    cause = listing(columns) if len(columns) == 1 else f"{listing(columns)}, alone or in combination,"
    return f"The outcome is predicted perfectly by {cause} in {extent}, so maximum likelihood has no estimate.", columns


def fit_penalised(problem: FitProblem, likelihood: Likelihood, rows: Bools, full: Fit | None) -> tuple[Floats, float]:
    """The coefficients and C. If C is to be chosen, only these rows have a say. A fold starts from the `full` fit."""
    options, penalty = problem.options, problem.penalty
    if options.C is not None:
        c = options.C
    elif can_choose_c(problem.labels.take(np.flatnonzero(rows))):
        search = Search(penalty, problem.likelihood, problem.labels, rows, options.seed)
        c = search.around(full.c, full.beta) if full and full.c else search.from_strongest()
    elif problem.is_shrunk:
        c = 1 / problem.design.slopes  # As a prior, this gives the rows' log-odds a variance of about 1.
    else:
        raise InvalidOption("Too few rows have the rarer outcome to choose `C` by cross-validation. Give `C`.")
    return converged(penalty.fit(likelihood, c, Start(full.beta) if full else None)), c


def fit_model(problem: FitProblem) -> Fit:
    likelihood, labels, method = problem.likelihood, problem.labels, problem.options.method
    if problem.is_shrunk:
        method = "ridge"
    if method != "auto" and method in PENALISED:
        beta, c = fit_penalised(problem, likelihood, np.ones(len(labels), np.bool_), None)
        return Fit(method, beta, _information(likelihood, beta), beta, c=c)

    found = fit_unless_separated(likelihood)
    separation = found if isinstance(found, Separation) else None
    plain = problem.is_plain
    if separation and (method == "mle" or not plain):
        remedy = "Use method=flic" if plain else "Firth's fit takes no weights or clusters, so use method=ridge"
        raise Separated(f"{describe_separation(problem, separation)[0]} {remedy}, or pool or remove what is named.")
    if isinstance(found, Separation) or method in ("firth", "flic"):
        centre = converged(fit_firth(likelihood, found.start if isinstance(found, Separation) else found.beta))
        information = _information(likelihood, centre)
        beta = centre if method == "firth" else refit_intercept(likelihood, centre)
        return Fit(
            "firth" if method == "firth" else "flic", beta, information, centre, _inverse(information), separation
        )

    beta = converged(found)
    assert found.point.curvature is not None
    covariance = _covariance(problem, beta, found.point.curvature)
    if method == "gee" and labels.clusters is not None:
        from app.fitting.gee import fit_gee  # It imports statsmodels, which takes seconds.

        beta, covariance, correlation = fit_gee(likelihood, labels.clusters, beta)
        return Fit("gee", beta, _information(likelihood, beta), beta, covariance, correlation=correlation)
    return Fit("mle", beta, found.point.curvature, beta, covariance)
