"""Which checks of calibration are shown."""

import math

from app.evaluation.schemas import FEWEST_ROWS
from app.findings import plural
from app.monitoring.schemas import CalibrationCheck, Monitoring
from app.views import axes, prose
from app.views.monitoring import alarms

MOST_CHECKS = 40


def listed(monitoring: Monitoring) -> list[CalibrationCheck]:
    """In their own order. Of too many, those with an alarm are kept, and then the largest."""
    checks = monitoring.calibration

    def claim(place: int) -> tuple[bool, bool, int]:
        check = checks[place]
        return check.column is None, check.miscalibrated, check.n

    kept = sorted(range(len(checks)), key=claim, reverse=True)[:MOST_CHECKS]
    return [checks[place] for place in sorted(kept)]


def left_out(monitoring: Monitoring) -> str:
    """The monitor itself makes no check of a tiny level."""
    sentences = []
    overall, evaluation = monitoring.calibration[0], monitoring.evaluation
    if evaluation and not overall.miscalibrated and overall.n < evaluation.n:
        sentences.append("The days of a drift that has ended are left out.")
    if len(monitoring.calibration) > MOST_CHECKS:
        sentences.append(f"The JSON has {plural(len(monitoring.calibration) - MOST_CHECKS, 'more level')}.")
    if monitoring.evaluation and any(map(prose.withheld, monitoring.evaluation.groups)):
        sentences.append(
            f"Levels with under {FEWEST_ROWS} outcomes are not shown, because their rates would describe individuals."
        )
    return " ".join(sentences)


def wrong_slope(monitoring: Monitoring) -> str:
    """A sentence, since the checks of the mean do not show it; or none."""
    if (wrong := monitoring.wrong_slope) is None:
        return ""
    figure = "" if wrong.slope is None else f": it is {wrong.slope:.2f}, and should be 1"
    return f"The calibration slope is off{alarms.stretch(wrong.since)}{figure}. These means do not show that."


def log_ratio(check: CalibrationCheck) -> float | None:
    return math.log(check.odds_ratio) if check.odds_ratio else None


def ratio_axis(checks: list[CalibrationCheck]) -> axes.Axis:
    """It reaches at least to doubled odds, so that a slight error looks slight."""
    return axes.ratios("True odds against the model's", [math.log(2), *map(log_ratio, checks)])
