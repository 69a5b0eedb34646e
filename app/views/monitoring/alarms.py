"""The findings that are alarms, under plain titles, and the words for a change's time and size."""

import math
import re
from datetime import date
from itertools import takewhile
from typing import NamedTuple

from app.findings import Finding
from app.monitoring.schemas import ALARMS, Monitoring, Stability
from app.views import figures
from app.views.names import QUOTED

TITLES = {
    "input_drift": "Inputs have changed",
    "score_drift": "Scores have shifted",
    "miscalibrated": "Probabilities are off",
    "ranking_worse": "Ranking has worsened",
    "group_gap": "Errors differ between groups",
}
# A user's name is skipped, since it may have a full stop of its own.
SENTENCE = re.compile(rf"(?=\S)(?:{QUOTED.pattern}|.)+?(?:\.(?= )|$)", re.DOTALL)
FURTHER_FACT = re.compile(r"\d%|^Likewise for ")
LARGEST_SHIFT = math.log(1000)


class Alarm(NamedTuple):
    """A finding that something went wrong."""

    code: str
    title: str
    facts: list[str]
    advice: str
    columns: list[str]


def titles(codes: list[str]) -> list[str]:
    """Of the alarms among these codes of warnings."""
    return [TITLES[code] for code in ALARMS if code in codes]


def odds_factor(log_odds_shift: float | None) -> str:
    if log_odds_shift is None:
        return figures.ABSENT
    if abs(log_odds_shift) > LARGEST_SHIFT:
        return "over 1,000" if log_odds_shift > 0 else "under 0.001"
    factor = math.exp(log_odds_shift)
    return f"{factor:.2f}" if factor >= figures.SMALL_NUMBER else f"{factor:.3f}"


def stretch(since: date | None, until: date | None = None) -> str:
    """Words to follow a subject, with their leading space; none for a table without times."""
    if since is None:
        return ""
    if since == until:
        return f" on {since}"
    return f" from {since} to {until}" if until else f" since {since}"


def when_changed(stability: Stability) -> str:
    return stretch(stability.change.since, stability.change.until) if stability.change else ""


def _is_alarm(finding: Finding) -> bool:
    return finding.code in ALARMS and finding.severity == "warning"


def _alarm(finding: Finding) -> Alarm:
    """A message opens on a fact, may go on with others that each give a share, and ends in advice."""
    first, *others = (found[0] for found in SENTENCE.finditer(finding.message))
    facts = list(takewhile(FURTHER_FACT.search, others))
    return Alarm(finding.code, TITLES[finding.code], [first, *facts], " ".join(others[len(facts) :]), finding.columns)


def of(monitoring: Monitoring) -> list[Alarm]:
    """Causes before their effects."""
    return sorted(map(_alarm, filter(_is_alarm, monitoring.findings)), key=lambda alarm: ALARMS.index(alarm.code))


def other_findings(monitoring: Monitoring) -> list[Finding]:
    return [finding for finding in monitoring.findings if not _is_alarm(finding)]
