"""Findings on how the model was fitted: why `auto` chose its method, and columns that give the outcome away."""

from app.findings import Finding, info, plural, warning
from app.fitting.data import TrainingData
from app.fitting.leakage import leakage
from app.fitting.methods import ROWS_PER_TERM, Fit, FitProblem, describe_separation, rarer_rows
from app.fitting.penalties import can_choose_c


def _shrunk(data: TrainingData, problem: FitProblem) -> list[Finding]:
    if not problem.is_shrunk:
        return []
    labels = problem.labels
    message = (
        f"The rarer outcome has {plural(rarer_rows(labels), 'row')} for {problem.design.slopes:,} terms, under "
        f"{ROWS_PER_TERM} a term, so an unpenalised fit would learn noise. This is a ridge fit, whose coefficients are "
        "shrunk towards zero and have no intervals. "
    )
    if not can_choose_c(labels):
        message += "Cross-validation cannot choose `C` from so little, so it is 1 / terms. "
    unpenalised = "method=mle, or method=flic if the data are separated" if problem.is_plain else "method=mle"
    message += f"For an unshrunk fit, use fewer `features` or {unpenalised}."
    return [info("shrunk", message, [data.target.column])]


def _separation(problem: FitProblem, fit: Fit) -> list[Finding]:
    if fit.separation is None:
        return []
    cause, columns = describe_separation(problem, fit.separation)
    message = (
        f"{cause} These are Firth's estimates ({fit.method}), which are finite. If rare levels are the cause, "
        "`min_level_count` pools them."
    )
    return [warning("separation", message, columns)]


def method_findings(data: TrainingData, problem: FitProblem, fit: Fit) -> list[Finding]:
    return _shrunk(data, problem) + _separation(problem, fit) + leakage(data, problem, fit)
