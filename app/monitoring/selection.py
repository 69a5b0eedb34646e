"""Whether the rows whose outcomes are known can stand for the others."""

from app.evaluation.scores import Scores
from app.evaluation.selection import Side, known_selectively
from app.findings import Finding, plural, warning
from app.monitoring.looks import alpha_for
from app.monitoring.traffic import JoinedOutcomes
from app.numerics.arrays import Bools, Floats

FEWEST_MISSED_NEGATIVES = 5


def _rows(scores: Scores, each: Floats | Bools) -> float:
    return float(each.sum() if scores.counts is None else scores.counts @ each)


def only_positives_known(outcomes: JoinedOutcomes, target: str) -> list[Finding]:
    """Bad news is often all that gets reported, and then not even calibration can be judged."""
    known = outcomes.known
    missed = _rows(known, 1 - known.score)  # The negatives that the model expects among them.
    if known.positives < known.n or missed < FEWEST_MISSED_NEGATIVES or outcomes.unknown < missed / 2:
        return []
    remedy = "Give the negative outcomes too, or set silence=negative on the model's log."
    if known.codes is not None:  # A silence is none of several outcomes.
        remedy = "Give every outcome."
    message = (
        f"All {plural(known.n, 'known outcome')} are positive, and {outcomes.unknown:,} are unknown. If only positives "
        f"get reported, neither calibration nor the ranking can be judged. {remedy}"
    )
    return [warning("selective_outcomes", message, [target])]


def known_on_one_side(outcomes: JoinedOutcomes, threshold: float, target: str) -> list[Finding]:
    known_flagged = round(_rows(outcomes.known, outcomes.known.score >= threshold))
    flagged = Side(known_flagged, outcomes.unknown_flagged)
    others = Side(outcomes.known.n - known_flagged, outcomes.unknown - outcomes.unknown_flagged)
    fact = known_selectively(flagged, others, alpha_for(1))
    if fact is None:
        return []
    message = (
        f"{fact} That happens when only accepted cases get one. Calibration can still be judged, where there are "
        "outcomes. The ranking and the error rates cannot: the evaluation's figures are biased, and raise no alarm. To "
        "judge them, get outcomes for a random sample of the other side."
    )
    return [warning("selective_outcomes", message, [target])]
