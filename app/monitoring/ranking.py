"""Whether the scores still rank the outcomes as well as they did in validation."""

import math
from statistics import NormalDist

import numpy as np

from app.evaluation.metrics import FEWEST_TO_RANK, auc
from app.evaluation.scores import Runs, Scores
from app.findings import Finding, plural, warning
from app.monitoring.days import opening
from app.monitoring.feeds import Feeds
from app.monitoring.known import Known, Stretch
from app.monitoring.looks import alpha_for
from app.monitoring.schemas import RankingCheck
from app.monitoring.training import Training

LEAST_FALL = 0.03


def _variance(area: float, positives: float, negatives: float) -> float:
    """Of an AUC whose true value is `area`, by Hanley and McNeil, with the greater part given to the rarer outcome."""
    rarer, commoner = sorted([max(positives, 1.0), max(negatives, 1.0)])
    narrow, wide = area / (2 - area) - area**2, 2 * area**2 / (1 + area) - area**2
    return (area * (1 - area) + (commoner - 1) * max(narrow, wide) + (rarer - 1) * min(narrow, wide)) / (
        rarer * commoner
    )


def _deviations_below(validated: float, training: Training, scores: Scores, design_effect: float) -> float:
    """How surely these rows' AUC is lower; 0 if it is not lower by enough to matter."""
    area, before = auc(scores.runs), training.evaluation
    if area is None or before is None or scores.rarer_rows < FEWEST_TO_RANK or validated - area < LEAST_FALL:
        return 0.0
    # Near 1 the variance vanishes, and one stray row would look like proof. So it is taken between the two.
    between = (validated + area) / 2
    variance = design_effect * _variance(between, scores.positives, scores.n - scores.positives)
    variance += training.design_effect * _variance(validated, before.positives, before.n - before.positives)
    return (validated - area) / math.sqrt(variance)


def _expected_auc(scores: Scores) -> float | None:
    """What the AUC would be if every probability were right. It is lower among rows that are more alike."""
    runs = scores.runs
    mass = runs.positive + runs.negative
    return auc(Runs(runs.score, mass * runs.score, mass * (1 - runs.score)))


def _finding(stretch: Stretch, area: float, validated: float, training: Training, feeds: Feeds) -> Finding:
    fact = f"the AUC is {area:.3f} on {plural(stretch.scores.n, 'outcome')}, against {validated:.3f} in validation."
    advice = (
        "Check the inputs and how outcomes are recorded, then train on recent rows and judge the new version against "
        "this one with POST /compare."
    )
    if training.can_be_recalibrated:
        advice = f"Recalibrating cannot mend a ranking. {advice}"
    expected = _expected_auc(stretch.scores)
    if expected is not None and expected < (area + validated) / 2:
        advice = (
            f"These rows are more alike than those of training: even right probabilities would give {expected:.3f}. "
            "Check for an input that has stopped varying. Otherwise only new features are likely to help."
        )
    message = f"{opening(stretch.since, fact)} {feeds.advice(advice, stretch.since)}"
    return warning("ranking_worse", message, [training.target])


def check_ranking(known: Known, training: Training, feeds: Feeds) -> tuple[RankingCheck | None, list[Finding]]:
    validated, whole = training.baseline.auc.value, auc(known.by_score.runs)
    if validated is None or whole is None:
        return None, []
    stretches = known.stretches
    falls = [_deviations_below(validated, training, stretch.scores, known.design_effect) for stretch in stretches]
    if max(falls) < -NormalDist().inv_cdf(alpha_for(len(stretches))):
        return RankingCheck(worse=False, n=known.by_score.n, auc=whole), []
    clearest = stretches[int(np.argmax(falls))]
    area = auc(clearest.scores.runs) or 0.0
    check = RankingCheck(worse=True, since=clearest.since, n=clearest.scores.n, auc=area)
    return check, [_finding(clearest, area, validated, training, feeds)]
