"""What the report shows at each threshold.

The page is drawn from the frame of the threshold in force, and its script only swaps in another frame. So every
figure is counted and formatted on the server, once.
"""

from typing import NamedTuple, TypedDict

from app.evaluation.schemas import FEWEST_ROWS, AtThreshold, Evaluation, Group, Level, LevelAtThreshold
from app.schema import Estimate
from app.views import axes, charts, figures

RATES_SHOWN = ("selection_rate", "recall", "precision", "specificity", "false_positive_rate", "false_negative_rate")
RATE_AXIS = axes.linear("Rate", 0, 1, lambda share: f"{share:.0%}")


class Rate(NamedTuple):
    span: axes.Span
    text: str
    counts: str


class Frame(TypedDict):
    text: dict[str, str]
    points: dict[str, tuple[float, float] | None]
    """The marker on each curve, in percent from the top left."""
    cut: float
    """The threshold's place on the axis of scores."""
    rates: list[Rate]
    """The false positive and then the false negative rate of each moving level."""


class Panel(NamedTuple):
    """A group's levels, by how the report shows them."""

    group: Group
    moving: list[tuple[Level, int]]
    """With the position of its first rate in a frame."""
    fixed: list[Level]
    withheld: list[Level]


class Slider(NamedTuple):
    frames: list[Frame]
    start: int
    panels: list[Panel]


def _rate(estimate: Estimate, errors: float, correct: float) -> Rate:
    counts = f"{figures.count(errors)} of {figures.count(round(errors + correct, 6))}"
    return Rate(RATE_AXIS.span(estimate), figures.with_bounds(estimate, figures.percent), counts)


def _rates(level: LevelAtThreshold) -> tuple[Rate, Rate]:
    cells = level.confusion
    return _rate(level.false_positive_rate, cells.fp, cells.tn), _rate(level.false_negative_rate, cells.fn, cells.tp)


def _point(x: float | None, y: float | None, upright: axes.Axis) -> tuple[float, float] | None:
    return None if x is None or y is None else (RATE_AXIS.at(x), round(100 - upright.at(y), 2))


def _frame(at: AtThreshold, in_force: float, cut: float, precision: axes.Axis, moving: list[int]) -> Frame:
    # Any other threshold is shown in full, so that sending it to the service gives these very counts.
    label = figures.threshold(in_force) if at.threshold == in_force else repr(at.threshold).removesuffix(".0")
    rates = at.rates
    text = {cell: figures.count(value) for cell, value in at.confusion} | {"threshold": label}
    text |= {name: figures.percent(rates[name]) for name in RATES_SHOWN}
    return Frame(
        text=text,
        points={
            "roc": _point(rates["false_positive_rate"], rates["recall"], RATE_AXIS),
            "precision": _point(rates["recall"], rates["precision"], precision),
        },
        cut=cut,
        rates=[rate for position in moving for rate in _rates(at.groups[position])],
    )


def of(evaluation: Evaluation) -> Slider:
    thresholds = evaluation.thresholds or []
    start = [at.threshold for at in thresholds].index(evaluation.threshold)
    traced = {(level.column, level.level): position for position, level in enumerate(thresholds[start].groups)}
    moving: list[int] = []
    panels = [Panel(group, [], [], []) for group in evaluation.groups]
    for panel in panels:
        for level in panel.group.levels:
            if level.n < FEWEST_ROWS:
                panel.withheld.append(level)
            elif (key := (panel.group.column, level.level)) in traced:
                panel.moving.append((level, 2 * len(moving)))
                moving.append(traced[key])
            else:
                panel.fixed.append(level)
    scores, precision = charts.score_axis(evaluation), charts.precision_axis(evaluation)
    frames = [
        _frame(at, evaluation.threshold, scores.at(charts.boundary(evaluation, at.threshold)), precision, moving)
        for at in thresholds
    ]
    return Slider(frames, start, panels)
