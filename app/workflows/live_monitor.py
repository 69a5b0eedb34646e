"""Judging a version on its live traffic."""

from app.findings import Finding, info, warning
from app.monitoring.counts import CountsByDay
from app.monitoring.schemas import Monitoring
from app.monitoring.traffic import JoinedOutcomes, Traffic
from app.prediction_log.reader import TooManyLogged
from app.prediction_log.spans import Span
from app.registry.served import Served
from app.registry.summary import read_record
from app.tables.times import Window
from app.workflows.live_traffic import LiveTraffic
from app.workflows.log_joining import joined_outcomes
from app.workflows.monitor_question import Monitored, monitored


def _outcomes(live: LiveTraffic, subject: Monitored) -> tuple[JoinedOutcomes | None, list[Finding]]:
    """Drift is judged even where outcomes cannot be."""
    identity, options = live.version.identity, live.options
    if live.log is None:
        path = f"/models/{identity.model}"
        message = (
            "The model keeps no log, so outcomes cannot be joined to its predictions: calibration, ranking and groups "
            f"are not judged. PUT {path}/log turns it on, and POST {path}/outcomes takes them."
        )
        return None, [info("log_off", message)]
    span = Span.of(Window.of(options.since, options.until))
    try:
        return joined_outcomes(live.log, subject, span, options.groups or None)
    except TooManyLogged as error:
        return None, [warning("outcomes_not_judged", f"No outcome was judged. {error.detail}")]


def monitor_live(live: LiveTraffic, *, curves: bool = False) -> Monitoring:
    identity = live.version.identity
    served = Served.lean(identity.model, identity.version, live.version.artifact)
    if live.options.positive is not None:
        served.asking(live.options.positive)  # Raises if that is no question for this model.
    subject = monitored(served, live.options.positive, live.options.groups)
    summary, _ = read_record(live.version.summary)
    by_day: CountsByDay = {day: subject.served.binning.unpack(packed) for day, packed in live.packed_counts.items()}
    traffic = Traffic(by_day, *_outcomes(live, subject))
    return subject.judge(summary, traffic, live.options.period, curves=curves)
