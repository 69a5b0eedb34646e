"""What to do next, with the commands for it."""

import shlex
from datetime import date
from typing import NamedTuple
from urllib.parse import urlencode

from app.errors import listing, quote
from app.monitoring.schemas import Monitoring
from app.views.monitoring import alarms, bins, verdict

AS_TEXT = "-H 'Accept: text/plain'"
RECENT, NEWER = "recent.csv", "newer.csv"
MOST_INPUTS_NAMED = 3


class Origin(NamedTuple):
    """The service that was asked, and whether about its own traffic or about a posted table."""

    base_url: str
    is_live: bool

    def url(self, path: str, **options: object) -> str:
        """Quoted for a shell."""
        query = urlencode({name: value for name, value in options.items() if value is not None}, safe="@,")
        return shlex.quote(self.base_url.rstrip("/") + path + (f"?{query}" if query else ""))


class Step(NamedTuple):
    """Something to do, why, and the shell commands that do it."""

    title: str
    reason: str
    commands: tuple[str, ...] = ()


def _check_inputs(monitoring: Monitoring) -> Step:
    drifted = [feature for feature in monitoring.drift.features if feature.change and not feature.change.until]
    if broken := [feature.column for feature in drifted if bins.looks_broken(bins.judged(feature))]:
        return Step(
            f"Check the feed of {listing(broken, MOST_INPUTS_NAMED)}",
            "A rise in blanks or unknown values usually means a fault upstream. Mend that first: a model that is "
            "recalibrated or trained on a broken feed learns the fault.",
        )
    return Step(
        f"Find out why {listing([feature.column for feature in drifted], MOST_INPUTS_NAMED)} changed",
        "If the unit, the coding or the source changed, mend that upstream. If the population did, the model may "
        "still be right, and only outcomes can tell.",
    )


def _send_outcomes(monitoring: Monitoring, origin: Origin) -> list[Step]:
    reason, target = "Only outcomes show whether the scores are right.", quote(monitoring.target)
    if not origin.is_live:
        command = f"curl {AS_TEXT} --data-binary @{RECENT} {origin.url('/monitor', model=_label(monitoring))}"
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


def _outcome(monitoring: Monitoring) -> dict[str, str]:
    """As options. It may not be the version's own, if the table was posted with another."""
    return {"target": monitoring.target, "positive": monitoring.positive}


def _on_recent_rows(step: Step, monitoring: Monitoring, origin: Origin, since: date | None) -> Step:
    """The step, with where its table comes from."""
    if not origin.is_live:
        return step._replace(reason=f"{step.reason} Save the rows{alarms.stretch(since)} as `{RECENT}`.")
    log = origin.url(f"/models/{monitoring.model}/predictions", since=since)
    return step._replace(commands=(f"curl -H 'Accept: text/csv' -o {RECENT} {log}", *step.commands))


def _recalibrate(monitoring: Monitoring, origin: Origin, reason: str) -> Step:
    url = origin.url(f"/models/{monitoring.model}/versions/{monitoring.version}/recalibrate", **_outcome(monitoring))
    return Step("Recalibrate", reason, (f"curl {AS_TEXT} --data-binary @{RECENT} {url}",))


def _retrain(monitoring: Monitoring, origin: Origin) -> Step:
    url = origin.url("/train", model=monitoring.model, **_outcome(monitoring))
    reason = "Use recent rows, and add the other options that this version was trained with."
    return Step("Train a successor", reason, (f"curl {AS_TEXT} --data-binary @{RECENT} {url}",))


def _compare(monitoring: Monitoring, origin: Origin) -> Step:
    url = origin.url("/compare", models=f"{_label(monitoring)},{monitoring.model}@latest", **_outcome(monitoring))
    return Step(
        "Compare, then promote",
        f"Judge both versions on rows that neither was fitted to, here `{NEWER}`. If the new one is better, point "
        "`production` at it.",
        (f"curl {AS_TEXT} --data-binary @{NEWER} {url}",),
    )


def _mend(monitoring: Monitoring, origin: Origin, raised: dict[str, alarms.Alarm]) -> Step | None:
    """Recalibration moves every row alike, so it mends neither the ranking nor one group."""
    since = next((check.since for check in monitoring.calibration if check.miscalibrated), None)
    if "ranking_worse" in raised and monitoring.ranking:
        step, since = _retrain(monitoring, origin), monitoring.ranking.since
    elif "miscalibrated" not in raised:
        return None
    elif any(column != monitoring.target for column in raised["miscalibrated"].columns):
        step = _retrain(monitoring, origin)
    else:
        step = _recalibrate(monitoring, origin, "That makes a new version, whose probabilities fit recent outcomes.")
    return _on_recent_rows(step, monitoring, origin, since)


def of(monitoring: Monitoring, origin: Origin) -> list[Step]:
    """In the order in which to take them."""
    if not monitoring.n:
        reason = "Rows are counted as this version scores them. If it has scored some, widen `since` and `until`."
        return [Step("Send it traffic", reason)] if origin.is_live else []
    raised = {alarm.code: alarm for alarm in alarms.of(monitoring)}
    steps = []
    if "input_drift" in raised:
        steps.append(_check_inputs(monitoring))
    if monitoring.evaluation is None:
        steps += _send_outcomes(monitoring, origin)
    if mend := _mend(monitoring, origin, raised):
        if "input_drift" in raised:
            mend = mend._replace(title=f"Only if the inputs are sound, {mend.title.lower()}")
        steps += [mend, _compare(monitoring, origin)]
    elif verdict.has_finding(monitoring, "no_reference") and monitoring.calibration:
        reason = "A recalibrated version keeps a record of its rows, so that its drift can be judged."
        steps.append(_on_recent_rows(_recalibrate(monitoring, origin, reason), monitoring, origin, None))
    elif "group_gap" in raised:
        steps.append(Step("Review the errors by group", "They are set out below, with their intervals."))
    return steps
