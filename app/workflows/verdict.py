"""Which side of a paired comparison is better, in words."""

from collections.abc import Sequence
from typing import NamedTuple

from app.errors import quote
from app.evaluation.metrics import FEWEST_TO_RANK
from app.evaluation.outcomes import Outcomes
from app.evaluation.schemas import Evaluation
from app.findings import Finding, info, warning
from app.fitting.splits import rarer_units
from app.schema import Estimate
from app.workflows.mending_schemas import Differences

FIRST, SECOND = 0, 1


class Measure(NamedTuple):
    """A difference that counts in the verdict, and the words for it."""

    name: str
    sign: int  # Of a difference that favours the second.
    negligible: float  # A difference whose whole interval is this near 0 is none.
    better: str
    alike: str


# Rounding a card's points again moves its AUC by less, yet surely enough to decide a verdict on many rows.
RANKING = Measure("AUC", 1, 0.001, "ranks the rows better", "They rank the rows alike")
PROBABILITIES = Measure("log loss", -1, 1e-9, "gives better probabilities", "They give the same probabilities")


class Reading(NamedTuple):
    """What one measure says."""

    winner: int | None
    is_same: bool
    fact: str  # A sentence; if there is a winner, without its subject.


def _reading(measure: Measure, difference: Estimate) -> Reading | None:
    value, low, high = difference.value, difference.low, difference.high
    if value is None or low is None or high is None:
        return None
    if max(abs(low), abs(high)) < measure.negligible:
        return Reading(None, True, f"{measure.alike}.")
    if low <= 0 <= high:
        return Reading(
            None, False, f"The {measure.name} differs by {value:+.2g}, within chance ({low:+.2g} to {high:+.2g})."
        )
    winner = SECOND if measure.sign * value > 0 else FIRST
    least, most = sorted([abs(low), abs(high)])
    side = "higher" if measure.sign > 0 else "lower"
    size = f"its {measure.name} is {side} by {abs(value):.2g} ({least:.2g} to {most:.2g})"
    return Reading(winner, False, f"{measure.better}: {size}.")


def verdict(evaluations: Sequence[Evaluation], differences: Differences, rows: Outcomes) -> Finding:
    """One is better if it wins on the AUC or the log loss by more than chance, and loses on neither."""
    if rarer_units(rows.outcome, rows.counts, rows.clusters) < FEWEST_TO_RANK:
        units = "rows" if rows.clusters is None else "clusters"
        message = (
            f"Fewer than {FEWEST_TO_RANK} {units} have the rarer outcome, which is too few to tell which is better, "
            "or to trust the intervals. Compare them on more rows."
        )
        return warning("no_clear_difference", message)
    names = [evaluation.model or f"The column {quote(evaluation.score)}" for evaluation in evaluations]
    found = [_reading(RANKING, differences.auc), _reading(PROBABILITIES, differences.log_loss)]
    readings = [reading for reading in found if reading is not None]
    winners = {reading.winner for reading in readings} - {None}
    subjects = names if len(winners) > 1 else ["It", "It"]
    won = [f"{subjects[reading.winner]} {reading.fact}" for reading in readings if reading.winner is not None]
    facts = " ".join(won + [reading.fact for reading in readings if reading.winner is None])
    if winners == {FIRST, SECOND}:
        advice = "Recalibrating the one that ranks better may give the best of both."
        return info("mixed_result", f"Neither is better in both ways. {facts} {advice}")
    if winners == {SECOND}:
        advice = "Check the swaps and the groups' error rates before it takes over."
        return info("second_better", f"{names[SECOND]} is better on these rows. {facts} {advice}")
    if winners == {FIRST}:
        return info("first_better", f"{names[FIRST]} is better on these rows, so keep it. {facts}")
    if all(reading.is_same for reading in readings):
        return info("no_clear_difference", f"{facts} Only their thresholds can set them apart: see the swaps.")
    advice = "Four times the rows would halve the intervals."
    return info("no_clear_difference", f"These rows cannot tell which is better. {facts} {advice}")
