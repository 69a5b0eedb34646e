"""Where each chart's marks go. The macros in `marks.html` draw them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from app.evaluation.schemas import DensityBin, Evaluation
from app.fitting.schemas import CoefficientRow, FeatureProfile
from app.model.artifact import INTERCEPT
from app.schema import Estimate
from app.views import axes
from app.views.axes import Axis, Span
from app.workflows.schemas import Version

Point = tuple[float | None, float | None]


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    lines: dict[str, str] = field(default_factory=dict)
    """The points of each SVG polyline, by its CSS class."""
    dots: list[tuple[float, Span]] = field(default_factory=list)

    def trace(self, kind: str, points: Iterable[Point]) -> None:
        placed = ((self.x.at(x), 100 - self.y.at(y)) for x, y in points if x is not None and y is not None)
        self.lines[kind] = " ".join(f"{x:g},{y:g}" for x, y in placed)

    def dot(self, x: float, estimate: Estimate) -> None:
        self.dots.append((self.x.at(x), self.y.span(estimate)))


class Tree(NamedTuple):
    """One row of the forest plot."""

    row: CoefficientRow
    span: Span
    runs_below: bool
    runs_above: bool

    @property
    def is_part(self) -> bool:
        """Whether its name is that of a spline's or polynomial's column, or of an interaction."""
        return self.row.term.startswith(("ns(", "poly(")) or ":" in re.sub(r"\[.*?\]", "", self.row.term)


def _tree(row: CoefficientRow, axis: Axis) -> Tree:
    # A profile-likelihood interval can lack one bound, and is then open on that side.
    low = row.low if row.low is not None or row.high is None else axis.low - 1
    high = row.high if row.high is not None or row.low is None else axis.high + 1
    reach = [value for value in (row.estimate, low, high) if value is not None]
    span = axis.span(Estimate(value=row.estimate, low=low, high=high))
    return Tree(row, span, min(reach) < axis.low, max(reach) > axis.high)


def forest(version: Version) -> tuple[Axis, list[Tree]]:
    rows = [row for row in version.coefficients if row.term != INTERCEPT]
    axis = axes.ratios("Odds ratio (log scale)", (x for row in rows for x in (row.estimate, row.low, row.high)))
    return axis, [_tree(row, axis) for row in rows]


def profile_axis(profiles: list[FeatureProfile]) -> Axis:
    """One scale for every feature, so that a steeper curve means a stronger feature."""
    bins = [part for profile in profiles for part in profile.bins]
    return axes.shares("Share positive", (x for part in bins for x in (part.fitted, part.observed.high)))


def profile(feature: FeatureProfile, rate: Axis) -> Plot:
    bins = [(part.value, part) for part in feature.bins if part.value is not None]
    plot = Plot(axes.around(feature.column, [value for value, _ in bins]), rate)
    plot.trace("fitted", ((value, part.fitted) for value, part in bins))
    for value, part in bins:
        plot.dot(value, part.observed)
    return plot


def roc(evaluation: Evaluation) -> Plot:
    plot = Plot(axes.shares("False positive rate"), axes.shares("Recall"))
    plot.trace("guide", [(0, 0), (1, 1)])
    plot.trace("curve", ((point.false_positive_rate, point.recall) for point in evaluation.roc or ()))
    return plot


def precision_axis(evaluation: Evaluation) -> Axis:
    return axes.shares("Precision", (point.precision for point in evaluation.precision_recall or ()))


def precision_recall(evaluation: Evaluation) -> Plot:
    points = evaluation.precision_recall or []
    plot = Plot(axes.shares("Recall"), precision_axis(evaluation))
    chance = evaluation.metrics.prevalence.value
    plot.trace("guide", [(0, chance), (1, chance)])
    # Precision is not linear between thresholds: steps are what average precision sums.
    steps: list[Point] = []
    for point in points:
        steps += [(steps[-1][0] if steps else 0, point.precision), (point.recall, point.precision)]
    plot.trace("curve", steps)
    return plot


def calibration(evaluation: Evaluation) -> Plot:
    bins = evaluation.calibration or []
    reach = [x for part in bins for x in (part.predicted, part.observed.value, part.observed.high)]
    plot = Plot(axes.shares("Predicted probability", reach), axes.shares("Observed share positive", reach))
    plot.trace("guide", [(0, 0), (1, 1)])
    for part in bins:
        plot.dot(part.predicted, part.observed)
    return plot


def boundary(evaluation: Evaluation, threshold: float) -> float:
    """Where to draw a threshold. Whole-number scores have a bar each, which must lie wholly on one side."""
    first = (evaluation.score_density or [])[0]
    return math.ceil(threshold) - 0.5 if first.high - first.low == 1 and first.low % 1 == 0.5 else threshold


def score_axis(evaluation: Evaluation) -> Axis:
    """It reaches the threshold even where no score does."""
    edges = [edge for part in evaluation.score_density or () for edge in (part.low, part.high)]
    edges.append(boundary(evaluation, evaluation.threshold))
    return axes.linear("Predicted probability" if evaluation.calibration else "Score", min(edges), max(edges))


def _outline(bins: list[DensityBin], heights: list[float | None]) -> list[Point]:
    tops = [(edge, height) for part, height in zip(bins, heights, strict=True) for edge in (part.low, part.high)]
    return [(bins[0].low, 0), *tops, (bins[-1].high, 0)]


def density(evaluation: Evaluation) -> Plot:
    bins = evaluation.score_density or []
    outcomes = {"negative": [part.negative for part in bins], "positive": [part.positive for part in bins]}
    tallest = max((height for heights in outcomes.values() for height in heights if height), default=1.0)
    plot = Plot(score_axis(evaluation), axes.linear("Density", 0, tallest * 1.05))
    for kind, heights in outcomes.items():
        if any(heights):
            plot.trace(kind, _outline(bins, heights))
    return plot


def are_labels(evaluation: Evaluation) -> bool:
    """Whether the scores are only 0 and 1, which have no curve and one useful threshold."""
    bins = evaluation.score_density or []
    return bool(bins) and all((part.low, part.high) in ((-0.5, 0.5), (0.5, 1.5)) for part in bins)
