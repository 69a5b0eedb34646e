"""The checks that need outcomes, and which rows they may rest on."""

from dataclasses import dataclass, field, replace

from app.errors import listing
from app.findings import Finding, info
from app.monitoring.calibration import check_calibration, check_slope
from app.monitoring.calibration_findings import calibration_findings
from app.monitoring.feeds import MOST_NAMED, Feeds
from app.monitoring.gaps import gap_findings
from app.monitoring.known import Known
from app.monitoring.looks import ENOUGH_OUTCOMES
from app.monitoring.ranking import check_ranking
from app.monitoring.schemas import CalibrationCheck, RankingCheck, WrongSlope
from app.monitoring.selection import known_on_one_side, only_positives_known
from app.monitoring.traffic import JoinedOutcomes
from app.monitoring.training import Training

SUBJECTS = {"miscalibrated": "calibration", "ranking_worse": "the ranking", "group_gap": "the groups' errors"}


@dataclass(frozen=True)
class Checked:
    """The monitor's fields of the same names."""

    findings: list[Finding]
    calibration: list[CalibrationCheck] = field(default_factory=list)
    wrong_slope: WrongSlope | None = None
    ranking: RankingCheck | None = None

    @property
    def alarms(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "warning" and finding.code in SUBJECTS]


@dataclass(frozen=True)
class OutcomeChecker:
    training: Training
    feeds: Feeds
    threshold: float
    references: list[str]  # Each group's reference level.

    def _check(self, known: Known, one_side: list[Finding]) -> Checked:
        training, feeds = self.training, self.feeds
        calibration, wrong_slope = check_calibration(known, training), check_slope(known, training)
        ranking, others = None, one_side
        if not one_side:
            ranking, ranks_worse = check_ranking(known, training, feeds)
            others = ranks_worse + gap_findings(known, self.references, self.threshold, training)
        is_worse = ranking is not None and ranking.worse
        findings = calibration_findings(calibration, wrong_slope, known, training, feeds, ranks_worse=is_worse)
        return Checked(findings + others, calibration, wrong_slope, ranking)

    def _is_over(self, alarm: Finding, others: Known) -> Finding:
        message = (
            f"The alarm on {SUBJECTS[alarm.code]} rests on the days when {listing(self.feeds.ended(), MOST_NAMED)} had "
            f"drifted, which is over. The other {others.by_time.n:,} outcomes raise none. Review the decisions of "
            "those days."
        )
        return info(alarm.code, message, alarm.columns)

    def check(self, outcomes: JoinedOutcomes, known: Known) -> Checked:
        """A feed that was mended leaves its rows behind, so an alarm must also hold without them."""
        if one_outcome := only_positives_known(outcomes, self.training.target):
            return Checked(one_outcome)
        one_side = known_on_one_side(outcomes, self.threshold, self.training.target)
        checked = self._check(known, one_side)
        if not checked.alarms or known.times is None or not self.feeds.ended():
            return checked
        is_sound = ~self.feeds.in_ended_drift(known.times)
        sound = JoinedOutcomes(known.by_time.take(is_sound), known.times[is_sound])
        if is_sound.all() or sound.known.n < ENOUGH_OUTCOMES:
            return checked
        others = Known(sound, known.clustering_effect)
        again = self._check(others, one_side)
        still_found = {finding.code for finding in again.findings}
        over = [self._is_over(alarm, others) for alarm in checked.alarms if alarm.code not in still_found]
        return replace(again, findings=again.findings + over)
