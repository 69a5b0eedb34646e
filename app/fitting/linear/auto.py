"""`method=auto`: the choice among maximum likelihood, FLIC and ridge."""

from app.evaluation.outcomes import Outcomes
from app.findings import Finding, info, plural
from app.fitting.linear.penalised import can_choose_c
from app.fitting.linear.problem import FitProblem
from app.fitting.methods import FLIC, MLE, RIDGE, FitMethod
from app.numerics.separation import Separation

MANY_TERMS = 30
ROWS_PER_TERM = 5  # Of the rarer outcome.


def needs_shrinking(outcomes: Outcomes, slopes: int) -> bool:
    """Whether the terms are many, and the rarer outcome has few rows for each."""
    return slopes >= MANY_TERMS and outcomes.rarer_rows < ROWS_PER_TERM * slopes


def resolve_auto(problem: FitProblem) -> tuple[FitMethod, list[Finding]]:
    """The method that `auto` stands for on these data, with a finding if that is ridge."""
    if needs_shrinking(problem.outcomes, problem.design.slopes):
        return RIDGE, [_shrunk(problem)]
    if isinstance(problem.maximum_likelihood, Separation) and problem.outcomes.are_independent_and_unweighted:
        return FLIC, []
    return MLE, []


def _shrunk(problem: FitProblem) -> Finding:
    outcomes = problem.outcomes
    message = (
        f"The rarer outcome has {plural(outcomes.rarer_rows, 'row')} for {problem.design.slopes:,} terms, under "
        f"{ROWS_PER_TERM} a term, so an unpenalised fit would learn noise. This is a ridge fit, whose coefficients are "
        "shrunk towards zero and have no intervals. "
    )
    if not can_choose_c(outcomes):
        message += "Cross-validation cannot choose `C` from so little, so it is 1 / terms. "
    unpenalised = "method=mle"
    if outcomes.are_independent_and_unweighted:
        unpenalised += ", or method=flic if the data are separated"
    message += f"For an unshrunk fit, use fewer `features` or {unpenalised}."
    return info("shrunk", message, [problem.data.target.column])
