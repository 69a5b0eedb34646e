"""Maximum likelihood for several outcomes, with sandwich errors for weights and clusters."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from app.errors import NotConverged, Separated, listing
from app.evaluation.outcomes import Outcomes
from app.findings import plural
from app.fitting.fitted_model import artifact_of
from app.fitting.linear.inference import fitted_terms, lower_triangle
from app.fitting.linear.mle import count_clusters
from app.fitting.linear.problem import FitProblem
from app.model.artifact import Artifact, Coefficient
from app.numerics.arrays import Floats, Ints
from app.numerics.linear_algebra import invert
from app.numerics.outcomes import OutcomesLikelihood, OutcomesSeparation, maximum_likelihood
from app.tables.levels import MISSING

K = TypeVar("K", bound=OutcomesLikelihood)
L = TypeVar("L", bound=OutcomesLikelihood, covariant=True)


@dataclass(frozen=True)
class OutcomesFit(Generic[L]):
    """The estimate from all the fitted rows, in the solver's coordinates."""

    problem: FitProblem
    likelihood: L
    positions: Ints  # For each of the likelihood's outcomes, its position among the target's.
    beta: Floats
    log_likelihood: float
    information: Floats
    covariance: Floats


def sandwich_factors(outcomes: Outcomes, clusters: Ints | None) -> Floats:
    """What each row's gradient is multiplied by in a sandwich: by cluster with G / (G - 1), or else HC0."""
    if clusters is not None:
        count = count_clusters(clusters)
        return np.full(len(outcomes), np.sqrt(count / (count - 1)))
    return np.ones(len(outcomes)) if outcomes.counts is None else 1 / np.sqrt(outcomes.counts)


def _separated(problem: FitProblem, separation: OutcomesSeparation, positions: Ints) -> Separated:
    columns, counts = problem.columns_of(problem.design.touched_by(separation.directions)), problem.outcomes.counts
    names = [problem.data.target.outcomes[at] for at in np.sort(positions[separation.outcomes])]
    rows = float(separation.rows.sum() if counts is None else counts @ separation.rows)
    cause = listing(columns) if len(columns) == 1 else f"{listing(columns)}, alone or in combination,"
    remedies = ["leave such a column out of `features`", "merge outcomes that are rare or alike"]
    features = [feature for feature in problem.data.features if feature.column in columns]
    if any(feature.levels for feature in features):
        remedies.insert(0, "pool rare levels with `min_level_count`")
    if blank := [feature.column for feature in features if feature.nullable or MISSING in feature.levels]:
        remedies.insert(0, f"send missing=drop, in case the blanks of {listing(blank)} are the cause")
    extent = "every row" if separation.rows.all() else plural(rows, "row")
    return Separated(
        f"In {extent}, the {'outcome' if len(names) == 1 else 'outcomes'} {listing(names)} can be told from others by "
        f"{cause} without error (separation), so maximum likelihood has no estimate. You can {'; '.join(remedies)}; "
        "or model one outcome against the rest, with the default method, `positive` and negative=*."
    )


def estimate(problem: FitProblem, likelihood: K, positions: Ints) -> OutcomesFit[K]:
    found, outcomes = maximum_likelihood(likelihood), problem.outcomes
    if isinstance(found, OutcomesSeparation):
        raise _separated(problem, found, positions)
    information = found.point.curvature
    if not found.converged or information is None or (inverse := invert(information, found.point.diagonal)) is None:
        raise NotConverged(
            "The fit did not converge, as happens with extreme values or nearly identical columns. Check the data for "
            "codes such as 999999 (`missing_values`), or use fewer `features`."
        )
    covariance = inverse.matrix
    if not outcomes.are_independent_and_unweighted:
        factors = sandwich_factors(outcomes, outcomes.clusters)
        covariance = covariance @ likelihood.score_products(found.beta, factors, outcomes.clusters) @ covariance
    return OutcomesFit(problem, likelihood, positions, found.beta, found.point.value, information, covariance)


def build_artifact(fit: OutcomesFit[OutcomesLikelihood]) -> Artifact:
    """The fit in original units, as data."""
    likelihood, data, design, options = fit.likelihood, fit.problem.data, fit.problem.design, fit.problem.options
    estimates = likelihood.transformed(design.to_original) @ fit.beta + 0.0
    intercepts, slopes = np.split(estimates, [likelihood.count - 1])
    by_column = [intercepts.tolist(), *slopes.reshape(design.slopes, -1).tolist()]
    coefficients = [
        Coefficient(position=design.position[column], estimate=own[0], further=own[1:], mean=design.mean[column])
        for column, own in zip(design.order, by_column, strict=True)
    ]
    covariance = lower_triangle(fit.covariance, likelihood.transformed(design.to_centred))
    terms = fitted_terms(fit.problem, coefficients[1:])
    return artifact_of(data, options, options.fit_method.name, coefficients[0], terms, covariance)
