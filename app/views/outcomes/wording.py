"""The names and sentences about several outcomes that the report and the text answer share."""

from app.evaluation.schemas import Group
from app.evaluation.several_schemas import OutcomesEvaluation
from app.fitting.schemas import CoefficientRow, Cutpoint
from app.registry.summary import Version
from app.schema import Estimate
from app.views import figures
from app.views.prose import Measure
from app.views.queries import query

TOGETHER = [
    Measure("accuracy", "Accuracy", "Rows whose likeliest outcome is the true one", figures.percent),
    Measure("balanced_accuracy", "Balanced accuracy", "The mean of the outcomes' recalls", figures.percent),
    Measure("auc", "Mean AUC", "Of each outcome against the rest; 0.5 is chance and 1 is perfect", figures.fraction),
    Measure("log_loss", "Log loss", "Lower is better", figures.number),
    Measure("brier", "Brier score", "Squared error of the probabilities; lower is better", figures.number),
]
OF_EACH = [
    Measure("recall", "Recall", "the share of its rows that are labelled with it", figures.percent),
    Measure("precision", "Precision", "the share of the rows labelled with it that have it", figures.percent),
    Measure(
        "auc",
        "AUC",
        "the chance that one of its rows gets a higher probability of it than another row",
        figures.fraction,
    ),
]
CUTPOINTS = (
    "The cutpoints stand in place of an intercept. The log-odds that a row is at or below the lower of a cutpoint's "
    "two outcomes are that cutpoint less the sum of the terms."
)
BRANT = (
    "The model assumes that each term has the same odds ratio at every cutpoint. In Brant's test, a small p is "
    "evidence that it does not. With many rows even a slight departure has a small p, so the findings warn only of "
    "one that is large enough to matter."
)
FLAGGED = "Each outcome is set against the rest, and a row is flagged for the outcome that is its likeliest."


def equations(version: Version) -> dict[str | None, list[CoefficientRow]]:
    """The coefficients of each outcome but the baseline. An ordinal model has one set, of no outcome."""
    rows: dict[str | None, list[CoefficientRow]] = {}
    for row in version.coefficients:
        rows.setdefault(row.outcome, []).append(row)
    return rows


def ratios(version: Version) -> str:
    if version.baseline is None:
        return "A ratio over 1 raises the odds of a higher outcome, by the same factor at every cutpoint"
    return f"A ratio over 1 raises the odds of that outcome rather than {version.baseline}, the baseline outcome"


def estimate_of(cutpoint: Cutpoint) -> Estimate:
    return Estimate(value=cutpoint.estimate, low=cutpoint.low, high=cutpoint.high)


def why_untested(version: Version) -> str:
    """Why an ordinal version has no test of proportional odds."""
    if len(version.cutpoints or ()) == 1:
        return "With one cutpoint, there is no assumption of proportional odds to test."
    if version.data is None:
        return "An imported version has no test of proportional odds, because that needs rows."
    return (
        "Proportional odds could not be tested: that needs two cutpoints with enough rows or clusters on each side, "
        "and which the terms do not separate. So nothing here shows that one odds ratio holds at every cutpoint."
    )


def commonest_share(evaluation: OutcomesEvaluation) -> float:
    """The accuracy of giving every row the commonest outcome."""
    return max(own.metrics.prevalence.value or 0.0 for own in evaluation.by_outcome.values())


def groups(evaluation: OutcomesEvaluation) -> list[list[tuple[str, Group]]]:
    """For each group column, each outcome's performance in it. They all have the same levels."""
    by_outcome = [[(own.positive, group) for group in own.groups] for own in evaluation.by_outcome.values()]
    return [list(same_column) for same_column in zip(*by_outcome, strict=True)]


def question(model: str, outcome: str) -> str:
    """The query that asks whether a row has this outcome."""
    return query(model=model, positive=[outcome], threshold=0.5)
