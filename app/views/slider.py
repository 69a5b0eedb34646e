"""What the report shows at each threshold.

The page is drawn from the frame of the threshold in force, and its script only swaps in another frame. So every
figure is counted and formatted on the server, once.
"""

from typing import NamedTuple, TypedDict

from app.evaluation.schemas import FEWEST_ROWS, AtThreshold, Evaluation, Group, Level, LevelAtThreshold
from app.schema import Estimate
from app.views import axes, charts, figures, prose

RATES_SHOWN = ("selection_rate", "recall", "precision", "specificity", "false_positive_rate", "false_negative_rate")
RATE_AXIS = axes.linear("Rate", 0, 1, lambda share: f"{share:.0%}")
RATES_A_LEVEL = 2  # The false positive and the false negative rate.
COUNT_DECIMALS = 6  # Rounding to these lets weighted counts add up to a whole number.


class Marker(NamedTuple):
    """A place on a plot, in percent from the top left."""

    across: float
    down: float


class Reading(NamedTuple):
    """One error rate of one level."""

    span: axes.Span
    text: str
    counts: str


class Frame(TypedDict):
    """All that the page shows at one threshold."""

    threshold: str
    """In full, so that sending it to the service gives these very counts."""
    text: dict[str, str]
    points: dict[str, Marker | None]
    """The marker on each curve."""
    cut: float
    """The threshold's place on the axis of scores."""
    rates: list[int]
    """The false positive and then the false negative rate of each moving level, as positions among the readings."""


class MovingLevel(NamedTuple):
    """A level whose rates follow the slider."""

    level: Level
    position: int
    """Of its first rate in a frame."""
    held: int


class GroupPanel(NamedTuple):
    """A group's levels, by how the report shows them."""

    group: Group
    moving: list[MovingLevel]
    fixed: list[Level]


class Slider(NamedTuple):
    """A frame for each threshold, with the position of the one in force as `start`."""

    frames: list[Frame]
    readings: list[Reading]
    start: int
    panels: list[GroupPanel]
    held: int
    """The rows that are held still in the overall counts."""


def reading(rate: Estimate, errors: float, correct: float) -> Reading:
    counts = f"{figures.count(errors)} of {figures.count(round(errors + correct, COUNT_DECIMALS))}"
    return Reading(RATE_AXIS.span(rate), figures.with_bounds(rate, figures.percent), counts)


class _Readings:
    """The distinct readings, each formatted and sent once: most thresholds leave a small level's rates as they were."""

    def __init__(self) -> None:
        self.listed: list[Reading] = []
        self._positions: dict[tuple[float | None, ...], int] = {}

    def _position(self, estimate: Estimate, errors: float, correct: float) -> int:
        key = (errors, correct, estimate.low, estimate.high)
        if key not in self._positions:
            self._positions[key] = len(self.listed)
            self.listed.append(reading(estimate, errors, correct))
        return self._positions[key]

    def positions(self, level: LevelAtThreshold) -> tuple[int, int]:
        cells = level.confusion
        alarms = self._position(level.false_positive_rate, cells.fp, cells.tn)
        return alarms, self._position(level.false_negative_rate, cells.fn, cells.tp)


def _marker(plot: charts.Plot, x: float | None, y: float | None) -> Marker | None:
    if x is None or y is None or x > plot.x.high:
        return None
    return Marker(plot.x.at(x), round(100 - plot.y.at(y), 2))


def _markers(evaluation: Evaluation) -> dict[str, dict[float | None, Marker | None]]:
    """Each threshold's place on each curve."""
    roc, precision = charts.roc(evaluation), charts.precision_recall(evaluation)
    markers: dict[str, dict[float | None, Marker | None]] = {
        "roc": {at.threshold: _marker(roc, at.false_positive_rate, at.recall) for at in evaluation.roc or ()},
        "precision": {
            at.threshold: _marker(precision, at.recall, at.precision) for at in evaluation.precision_recall or ()
        },
    }
    if evaluation.net_benefit:
        benefit = charts.net_benefit(evaluation)
        markers["benefit"] = {at.threshold: _marker(benefit, at.threshold, at.model) for at in evaluation.net_benefit}
    return markers


def _text(evaluation: Evaluation, at: AtThreshold) -> dict[str, str]:
    if at.threshold == evaluation.threshold:
        label, benefit = figures.marked_threshold(at.threshold), prose.net_benefit(evaluation)
    else:
        label = figures.in_full(at.threshold)
        benefit = next((point for point in evaluation.net_benefit or () if point.threshold == at.threshold), None)
    return {
        "threshold": label,
        "benefit": figures.per_hundred(benefit.model if benefit else None),
        "benefit_of_all": figures.per_hundred(benefit.treat_all if benefit else None),
        **{cell: figures.count(value) for cell, value in at.confusion},
        **{name: figures.percent(at.rates[name]) for name in RATES_SHOWN},
    }


def _panel(group: Group, traced: list[LevelAtThreshold]) -> GroupPanel:
    places = {level.level: place for place, level in enumerate(traced) if level.column == group.column}
    panel = GroupPanel(group, [], [])
    for level in group.levels:
        if (place := places.get(level.level)) is not None:
            panel.moving.append(MovingLevel(level, RATES_A_LEVEL * place, traced[place].held))
        elif level.n >= FEWEST_ROWS:
            panel.fixed.append(level)
    return panel


def of(evaluation: Evaluation) -> Slider:
    thresholds = evaluation.thresholds or []
    start = [at.threshold for at in thresholds].index(evaluation.threshold)
    readings, markers, scores = _Readings(), _markers(evaluation), charts.score_axis(evaluation)
    frames = [
        Frame(
            threshold=figures.in_full(at.threshold),
            text=_text(evaluation, at),
            points={curve: places.get(at.threshold) for curve, places in markers.items()},
            cut=scores.at(charts.boundary(evaluation, at.threshold)),
            rates=[position for level in at.groups for position in readings.positions(level)],
        )
        for at in thresholds
    ]
    panels = [_panel(group, thresholds[start].groups) for group in evaluation.groups]
    return Slider(frames, readings.listed, start, panels, thresholds[start].held)
