"""The periods, as charts over time."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from app.errors import listing
from app.evaluation.schemas import FEWEST_ROWS
from app.monitoring.schemas import Monitoring, Period
from app.schema import Estimate
from app.views import axes, charts
from app.views.axes import Axis
from app.views.charts import Plot

MOST_PERIODS = 120
CROWDED_FROM = 40  # More periods than this get smaller marks.
MOST_INPUTS_NAMED = 2
MOST_DATES = 3  # On an axis: more would not fit a phone.
DAYS = {"day": 1, "week": 7, "month": 31}
LARGE_PSI = 0.1
CHANCE_AUC = 0.5


class Shade(NamedTuple):
    """The stretch of a time axis that a period takes up."""

    start: float
    width: float


def shown(monitoring: Monitoring, most: int = MOST_PERIODS) -> list[Period]:
    """The latest periods, without the outcomes of any that has so few that they would describe individuals."""
    withheld = {"expected_rate": None, "observed_rate": Estimate(), "auc": Estimate()}
    return [one if one.known >= FEWEST_ROWS else one.model_copy(update=withheld) for one in monitoring.periods[-most:]]


def what_drifted(period: Period) -> str:
    parts = ["scores"] if period.score_drifted else []
    if period.drifted:
        parts.append(listing(period.drifted, MOST_INPUTS_NAMED))
    return ", ".join(parts)


class Timeline:
    """The charts of a window that has periods. They share an axis, whose values are days."""

    def __init__(self, monitoring: Monitoring) -> None:
        self.periods, self._training = shown(monitoring), monitoring.training
        self._days = [period.start.toordinal() for period in self.periods]
        self._half_period = DAYS[monitoring.period] / 2
        low, high = self._days[0] - self._half_period, self._days[-1] + self._half_period
        form = "%Y-%m" if monitoring.period == "month" else "%Y-%m-%d"
        labels: dict[float, str] = {}
        for part in range(MOST_DATES):
            middle = low + (high - low) * (part + 0.5) / MOST_DATES
            day, period = min(zip(self._days, self.periods, strict=True), key=lambda pair: abs(pair[0] - middle))
            if all(abs(day - other) >= (high - low) / (MOST_DATES + 1) for other in labels):
                labels[day] = period.start.strftime(form)
        self._time = Axis("", low, high, labels)

    @property
    def drifted(self) -> list[Shade]:
        shades = []
        for day, period in zip(self._days, self.periods, strict=True):
            if period.drifted or period.score_drifted:
                start, end = self._time.at(day - self._half_period), self._time.at(day + self._half_period)
                shades.append(Shade(start, round(end - start, 2)))
        return shades

    def _plot(self, upright: Axis, guide: float | None, dots: Iterable[Estimate]) -> Plot:
        plot = Plot(self._time, upright)
        plot.trace("guide", [(self._time.low, guide), (self._time.high, guide)])
        for day, estimate in zip(self._days, dots, strict=True):
            plot.dot(day, estimate)
        return plot

    def _line(self, upright: Axis, guide: float | None, values: list[float | None]) -> Plot:
        plot = self._plot(upright, guide, (Estimate(value=value) for value in values))
        plot.trace("curve", zip(self._days, values, strict=True))
        return plot

    def risk(self) -> Plot:
        """The mean probability, and the observed rate beside what was expected of the very rows that have outcomes."""
        means = [period.mean_probability for period in self.periods]
        expected = [period.expected_rate for period in self.periods]
        observed = [period.observed_rate for period in self.periods]
        values = [*means, *expected, self._training.mean_probability, *(rate.value for rate in observed)]
        highest = max(value or 0 for value in values)
        title = "Share positive" if any(period.known for period in self.periods) else "Probability"
        widest = min(max(rate.high or 0 for rate in observed), charts.INTERVAL_ROOM * highest)
        plot = self._plot(axes.shares(title, [highest, widest]), self._training.mean_probability, observed)
        plot.trace("fitted", zip(self._days, means, strict=True))
        pairs = zip(expected, means, strict=True)
        if any(own is not None and not math.isclose(own, mean or 0) for own, mean in pairs):
            plot.trace("expected", zip(self._days, expected, strict=True))
        return plot

    def flagged(self) -> Plot:
        shares, usual = [period.selection_rate for period in self.periods], self._training.selection_rate
        return self._line(axes.shares("Share flagged", [*shares, usual]), usual, shares)

    def ranking(self) -> Plot | None:
        aucs, validated = [period.auc for period in self.periods], self._training.auc.value
        if not (values := [auc.value for auc in aucs if auc.value is not None]):
            return None
        lowest = math.floor(10 * min(*values, validated or 1, CHANCE_AUC)) / 10
        return self._plot(axes.linear("AUC", lowest, 1), validated, aucs)

    def stability(self) -> Plot | None:
        indexes = [period.score_psi for period in self.periods]
        if not (values := [index for index in indexes if index is not None]):
            return None
        return self._line(
            axes.linear("Stability index", 0, charts.HEADROOM * max(*values, LARGE_PSI)), LARGE_PSI, indexes
        )
