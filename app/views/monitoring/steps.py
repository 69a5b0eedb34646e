"""What to do next, with the commands for it."""

import shlex
from datetime import date
from typing import NamedTuple

from app.errors import listing, quote
from app.monitoring.feeds import LEARNS_THE_FAULT, MOST_NAMED, Feeds
from app.monitoring.schemas import Monitoring, first_day_off
from app.views.monitoring import alarms, verdict
from app.views.queries import query

RECENT, NEWER = "recent.csv", "newer.csv"


class Origin(NamedTuple):
    """The service that was asked, and whether about its own traffic or about a posted table."""

    base_url: str
    is_live: bool

    def url(self, path: str, **options: object) -> str:
        """Quoted for a shell."""
        return shlex.quote(f"{self.base_url.rstrip('/')}{path}?{query(**options)}".removesuffix("?"))

    def post(self, file: str, path: str, **options: object) -> str:
        """The command that sends a table, and shows the answer as text."""
        return f"curl -H 'Accept: text/plain' --data-binary @{file} {self.url(path, **options)}"


class Step(NamedTuple):
    """Something to do, why, and the shell commands that do it."""

    title: str
    reason: str
    commands: tuple[str, ...] = ()


def _check_inputs(feeds: Feeds) -> Step:
    if feeds.broken:
        return Step(
            f"Check the feed of {listing(feeds.broken, MOST_NAMED)}",
            f"A rise in blanks or unknown values usually means a fault upstream. Mend that first: {LEARNS_THE_FAULT}.",
        )
    return Step(
        f"Find out why {listing(feeds.lasting, MOST_NAMED)} changed",
        "If the unit, the coding or the source changed, mend that upstream. If the population did, the model may "
        "still be right, and only outcomes can tell.",
    )


def _send_outcomes(monitoring: Monitoring, origin: Origin) -> list[Step]:
    reason, target = "Only outcomes show whether the scores are right.", quote(monitoring.target)
    if not origin.is_live:
        is_asked = (
            monitoring.kind and monitoring.kind.outcomes and not verdict.has_finding(monitoring, "default_question")
        )
        positive = monitoring.outcome.positive_values if is_asked else None
        command = origin.post(RECENT, "/monitor", model=_label(monitoring), positive=positive)
        return [Step("Add the outcomes", f"{reason} Post the rows again with the column {target}.", (command,))]
    model = f"/models/{monitoring.model}"
    send = Step(
        "Send the outcomes",
        f"{reason} As they become known, post a table of each row's `id` and its {target}.",
        (f"curl --data-binary @outcomes.csv {origin.url(f'{model}/outcomes', id_column='id')}",),
    )
    if monitoring.outcomes.pending:
        return [send._replace(reason=f"{send.reason} They count once their predictions are past `horizon_days`.")]
    turn_on = Step(
        "Turn the log on, if it is off",
        "It keeps each prediction's inputs, so that an outcome can be matched to it. Give `/predict` an `id_column`.",
        (f"curl -X PUT {origin.url(f'{model}/log')} -d '{{}}'",),
    )
    return [turn_on, send]


def _label(monitoring: Monitoring) -> str:
    return f"{monitoring.model}@{monitoring.version}"


def _outcome(monitoring: Monitoring) -> dict[str, object]:
    """As options. It may not be the version's own, if the table was posted with another."""
    outcome = monitoring.outcome
    if outcome.positive_above is not None:
        return {"target": outcome.column, "positive_above": outcome.positive_above}
    if monitoring.kind and monitoring.kind.outcomes:  # All the rest are negative.
        return {"target": outcome.column, "positive": outcome.positive_values}
    return {"target": outcome.column, "positive": outcome.positive_values, "negative": outcome.negative_values}


def _fit_options(monitoring: Monitoring) -> dict[str, object]:
    """For a successor of the same kind."""
    kind = monitoring.kind
    if kind is None:
        return _outcome(monitoring)
    if kind.outcomes is None:
        return _outcome(monitoring) | {"method": kind.method, "cluster": kind.cluster}
    options: dict[str, object] = {"target": monitoring.target, "method": kind.method}
    if kind.baseline is None:
        return options | {"order": kind.outcomes}
    return options | {"reference": f"{monitoring.target}:{kind.baseline}"}


def _rows_options(monitoring: Monitoring) -> dict[str, object]:
    """For a route that scores a table. Rows that the monitor counted without a score would have it refused."""
    return _outcome(monitoring) | {"on_error": "skip" if monitoring.scored < monitoring.n else None}


def _on_recent_rows(step: Step, monitoring: Monitoring, origin: Origin, since: date | None) -> Step:
    """The step, with where its table comes from."""
    if not origin.is_live:
        return step._replace(reason=f"{step.reason} Save the rows{alarms.stretch(since)} as `{RECENT}`.")
    log = origin.url(f"/models/{monitoring.model}/predictions", since=since)
    return step._replace(commands=(f"curl -H 'Accept: text/csv' -o {RECENT} {log}", *step.commands))


def _recalibrate(monitoring: Monitoring, origin: Origin, reason: str) -> Step:
    path = f"/models/{monitoring.model}/versions/{monitoring.version}/recalibrate"
    return Step("Recalibrate", reason, (origin.post(RECENT, path, **_rows_options(monitoring)),))


def _retrain(monitoring: Monitoring, origin: Origin) -> Step:
    """The features are named, or else the table's groups and other columns would become features too."""
    features = [feature.column for feature in monitoring.drift.features]
    groups = [group.column for group in monitoring.evaluation.groups] if monitoring.evaluation else []
    options = _fit_options(monitoring) | {"features": features, "groups": groups}
    reason = "Use recent rows. Add any new features, and the other options that this version was trained with."
    return Step("Train a successor", reason, (origin.post(RECENT, "/train", model=monitoring.model, **options),))


def _compare(monitoring: Monitoring, origin: Origin) -> Step:
    options = _rows_options(monitoring)
    if off := [name for name, check in (monitoring.calibration_by_outcome or {}).items() if check.miscalibrated]:
        options["positive"] = off[:1]
    models = [_label(monitoring), f"{monitoring.model}@latest"]
    return Step(
        "Compare, then promote",
        f"Judge both versions on rows that neither was fitted to, here `{NEWER}`. If the new one is better, point "
        "`production` at it.",
        (origin.post(NEWER, "/compare", models=models, **options),),
    )


def _mend(monitoring: Monitoring, origin: Origin, raised: dict[str, alarms.Alarm], feeds: Feeds) -> Step | None:
    """Recalibration moves every row alike, so it mends neither the ranking, nor one group, nor a feed."""
    wrong_slope = monitoring.wrong_slope
    checks = [*monitoring.calibration, *(monitoring.calibration_by_outcome or {}).values()]
    step, since = _retrain(monitoring, origin), first_day_off(checks, wrong_slope)
    if "ranking_worse" in raised and monitoring.ranking:
        since = monitoring.ranking.since
    elif "miscalibrated" not in raised:
        return None
    elif raised["miscalibrated"].columns == [monitoring.target] and not (
        monitoring.kind or feeds.broken or (wrong_slope and wrong_slope.is_reversed)
    ):
        step = _recalibrate(monitoring, origin, "That makes a new version, whose probabilities fit recent outcomes.")
    if feeds.lasting:
        condition = "the feed cannot be mended" if feeds.broken else "the inputs are sound"
        step = step._replace(title=f"Only if {condition}, {step.title.lower()}")
    step = _on_recent_rows(step, monitoring, origin, since)
    return step._replace(reason=f"{step.reason} {feeds.days_to_leave_out(since)}".rstrip())


def of(monitoring: Monitoring, origin: Origin) -> list[Step]:
    """In the order in which to take them."""
    if not monitoring.n:
        reason = "Rows are counted as this version scores them. If it has scored some, widen `since` and `until`."
        return [Step("Send it traffic", reason)] if origin.is_live else []
    raised = {alarm.code: alarm for alarm in alarms.of(monitoring)}
    steps, feeds = [], Feeds.of(monitoring.drift)
    if "input_drift" in raised:
        steps.append(_check_inputs(feeds))
    if monitoring.evaluation is None:
        steps += _send_outcomes(monitoring, origin)
    if mend := _mend(monitoring, origin, raised, feeds):
        steps += [mend, _compare(monitoring, origin)]
    elif verdict.has_finding(monitoring, "no_reference") and monitoring.calibration and not feeds.broken:
        reason = "A recalibrated version keeps a record of its rows, so that its drift can be judged."
        step = _retrain(monitoring, origin) if monitoring.kind else _recalibrate(monitoring, origin, reason)
        steps.append(_on_recent_rows(step, monitoring, origin, None))
    elif "group_gap" in raised:
        steps.append(Step("Review the errors by group", "They are set out below, with their intervals."))
    return steps
