"""Where each chart's marks go. The macros in `marks.html` draw them."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from app.evaluation.schemas import DensityBin, Evaluation
from app.evaluation.several_schemas import OutcomePerformance
from app.fitting.schemas import CoefficientRow, FeatureProfile, ProfileBin
from app.model.artifact import INTERCEPT
from app.registry.summary import Version
from app.schema import Estimate
from app.views import axes
from app.views.axes import Axis, Span
from app.views.effects import Effect

DataPoint = tuple[float | None, float | None]  # x and y, in the units of the axes.

# The long interval of a small level may stretch the profiles' scale to this many times the highest rate, and no more.
INTERVAL_ROOM = 1.5
LEVELS_IN_A_PANEL = 20
# The most characters that a level's name, and one word of it, can have in a narrow panel.
LONGEST_LABEL = 24
LONGEST_LABEL_WORD = 16
# Flagging at a loss can cost without limit, so the decision curve shows only this much under zero, against its top.
LOSS_SHOWN = 0.25
HEADROOM = 1.05  # An axis runs this far past its largest value.
REACH_WITHOUT_EFFECTS = 0.01


class Dot(NamedTuple):
    """An estimate with its interval, placed on a plot."""

    x: float
    y: Span


@dataclass(frozen=True)
class Plot:
    """Two axes, and the lines and dots drawn against them."""

    x: Axis
    y: Axis
    lines: dict[str, str] = field(default_factory=dict)
    """The points of each SVG polyline, by its CSS class."""
    dots: list[Dot] = field(default_factory=list)

    def trace(self, kind: str, points: Iterable[DataPoint]) -> None:
        placed = ((self.x.at(x), 100 - self.y.at(y)) for x, y in points if x is not None and y is not None)
        self.lines[kind] = " ".join(f"{x:g},{y:g}" for x, y in placed)

    def dot(self, x: float, estimate: Estimate) -> None:
        self.dots.append(Dot(self.x.at(x), self.y.span(estimate)))


class ForestRow(NamedTuple):
    """A coefficient in the forest plot, and whether its interval runs off either end of the axis."""

    row: CoefficientRow
    span: Span
    runs_below: bool
    runs_above: bool

    @property
    def is_part(self) -> bool:
        """Whether its name is that of a spline's or polynomial's column, or of an interaction."""
        return self.row.term.startswith(("ns(", "poly(")) or ":" in re.sub(r"\[.*?\]", "", self.row.term)


def _forest_row(row: CoefficientRow, axis: Axis) -> ForestRow:
    # A profile-likelihood interval can lack one bound, and is then open on that side.
    low = row.low if row.low is not None or row.high is None else axis.low - 1
    high = row.high if row.high is not None or row.low is None else axis.high + 1
    reach = [value for value in (row.estimate, low, high) if value is not None]
    span = axis.span(Estimate(value=row.estimate, low=low, high=high))
    return ForestRow(row, span, min(reach) < axis.low, max(reach) > axis.high)


def forest(version: Version) -> tuple[Axis, list[ForestRow]]:
    rows = [row for row in version.coefficients if row.term != INTERCEPT]
    axis = axes.ratios("Odds ratio (log scale)", (x for row in rows for x in (row.estimate, row.low, row.high)))
    return axis, [_forest_row(row, axis) for row in rows]


def effect_axis(effects: list[Effect]) -> Axis:
    """Centred on no effect."""
    ends = (x for effect in effects for _, x in effect.change)
    reach = HEADROOM * max((abs(x) for x in ends if x), default=REACH_WITHOUT_EFFECTS)
    return axes.linear("Percentage points", -reach, reach, lambda share: f"{share * 100:.3g}")


def has_long_labels(feature: FeatureProfile) -> bool:
    labels = [part.label for part in feature.bins if part.label]
    has_long_word = any(len(word) > LONGEST_LABEL_WORD for label in labels for word in label.split())
    return has_long_word or any(len(label) > LONGEST_LABEL for label in labels)


def level_panels(feature: FeatureProfile) -> list[list[ProfileBin]]:
    """Many levels are set side by side, in panels of equal length."""
    size = math.ceil(len(feature.bins) / math.ceil(len(feature.bins) / LEVELS_IN_A_PANEL))
    return [feature.bins[start : start + size] for start in range(0, len(feature.bins), size)]


def profile_axis(profiles: list[FeatureProfile]) -> Axis:
    """One scale for every feature, so that a steeper curve means a stronger feature."""
    bins = [part for profile in profiles for part in profile.bins]
    highest = max(x or 0 for part in bins for x in (part.fitted, part.observed.value))
    widest = max(part.observed.high or 0 for part in bins)
    return axes.shares("Share positive", [highest, min(widest, INTERVAL_ROOM * highest)])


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
    steps: list[DataPoint] = []
    recall_before: float | None = 0
    for point in points:
        steps += [(recall_before, point.precision), (point.recall, point.precision)]
        recall_before = point.recall
    plot.trace("curve", steps)
    return plot


def calibration(evaluation: Evaluation | OutcomePerformance, observed: str = "Observed share positive") -> Plot:
    bins = evaluation.calibration or []
    reach = [x for part in bins for x in (part.predicted, part.observed.value, part.observed.high)]
    plot = Plot(axes.shares("Predicted probability", reach), axes.shares(observed, reach))
    plot.trace("guide", [(0, 0), (1, 1)])
    for part in bins:
        plot.dot(part.predicted, part.observed)
    return plot


def net_benefit(evaluation: Evaluation) -> Plot:
    """The decision curve, over the thresholds that the scores reach."""
    reach = (evaluation.score_density or [])[-1].high
    points = [point for point in evaluation.net_benefit or () if point.threshold <= reach]
    top = HEADROOM * (evaluation.metrics.prevalence.value or 1)
    upright = axes.linear("Net benefit per 100 rows", -LOSS_SHOWN * top, top, lambda share: f"{share * 100:.6g}")
    plot = Plot(axes.linear("Threshold", 0, min(reach, 1)), upright)
    plot.trace("axis", [(0, 0), (reach, 0)])
    plot.trace("guide", ((point.threshold, point.treat_all) for point in points if point.treat_all >= upright.low))
    plot.trace("curve", ((point.threshold, point.model) for point in points))
    return plot


def boundary(evaluation: Evaluation, threshold: float) -> float:
    """Where to draw a threshold. Whole-number scores have a bar each, which must lie wholly on one side."""
    first = (evaluation.score_density or [])[0]
    if first.high - first.low != 1 or first.low % 1 != 0.5:
        return threshold
    return math.floor(threshold) + 0.5 if evaluation.direction == "lower" else math.ceil(threshold) - 0.5


def score_axis(evaluation: Evaluation) -> Axis:
    """It reaches the threshold even where no score does."""
    edges = [edge for part in evaluation.score_density or () for edge in (part.low, part.high)]
    edges.append(boundary(evaluation, evaluation.threshold))
    return axes.linear("Predicted probability" if evaluation.calibration else "Score", min(edges), max(edges))


def _outline(bins: list[DensityBin], heights: list[float | None]) -> list[DataPoint]:
    tops = [(edge, height) for part, height in zip(bins, heights, strict=True) for edge in (part.low, part.high)]
    return [(bins[0].low, 0), *tops, (bins[-1].high, 0)]


def density(evaluation: Evaluation) -> Plot:
    bins = evaluation.score_density or []
    outcomes = {"negative": [part.negative for part in bins], "positive": [part.positive for part in bins]}
    tallest = max((height for heights in outcomes.values() for height in heights if height), default=1.0)
    plot = Plot(score_axis(evaluation), axes.linear("Density", 0, tallest * HEADROOM))
    for kind, heights in outcomes.items():
        if any(heights):
            plot.trace(kind, _outline(bins, heights))
    return plot


def are_labels(evaluation: Evaluation) -> bool:
    """Whether the scores are only 0 and 1, which have no curve and one useful threshold."""
    bins = evaluation.score_density or []
    return bool(bins) and all((part.low, part.high) in ((-0.5, 0.5), (0.5, 1.5)) for part in bins)
