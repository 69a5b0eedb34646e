"""A mixed model's random intercept in words and figures, which the report and the text answer share."""

from typing import NamedTuple

from app.findings import plural
from app.fitting.schemas import ClusterSpread
from app.registry.summary import Version
from app.schema import Estimate
from app.views import figures

AVERAGED_EFFECTS = "Unlike the odds ratios, the marginal effects are averaged over the clusters."


class SpreadMeasure(NamedTuple):
    """One way to say how much the clusters differ."""

    name: str
    estimate: Estimate
    show: figures.Format
    meaning: str


def measures(spread: ClusterSpread) -> list[SpreadMeasure]:
    return [
        SpreadMeasure(
            "Standard deviation",
            Estimate(value=spread.std_deviation, low=spread.low, high=spread.high),
            figures.number,
            "Of the clusters' intercepts, in log-odds; 0 if they are all alike",
        ),
        SpreadMeasure(
            "Intraclass correlation (ICC)",
            Estimate(value=spread.icc),
            figures.percent,
            "The share of the unexplained variation that lies between clusters, on the scale of the log-odds",
        ),
        SpreadMeasure(
            "Median odds ratio",
            Estimate(value=spread.median_odds_ratio),
            figures.odds_ratio,
            "Between like rows in two clusters picked at random, the higher odds over the lower; 1 is no difference",
        ),
    ]


def fitted(spread: ClusterSpread) -> str:
    test = "" if spread.p_value is None else f" A test of no difference gives {figures.p_clause(spread.p_value)}."
    count = plural(spread.clusters, "cluster")
    return f"The model was fitted to {count} of {spread.column}, each with its own intercept.{test}"


def within(spread: ClusterSpread) -> str:
    sentence = f"The odds ratios hold within a cluster: they compare rows with the same {spread.column}."
    return f"{sentence} Averaged over clusters, they would lie nearer to 1." if spread.std_deviation else sentence


def validation(version: Version) -> str:
    """Which clusters the measures speak of; empty if there are no measures."""
    if version.random_intercept is None or version.evaluation is None or version.data is None:
        return ""
    column = version.random_intercept.column
    if version.evaluation.source == "training":
        return f"Each row was scored as if its {column} were new, with the probability averaged over the clusters."
    if version.data.test_from is not None:
        return (
            f"A later row was scored with the intercept of its own {column} if the fit had seen that one, and "
            "otherwise as a new cluster."
        )
    return f"Validation is of new clusters: each row was scored by a fit that had seen no row with the same {column}."
