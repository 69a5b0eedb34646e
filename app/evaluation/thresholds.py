"""Choosing a threshold by a rule."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.errors import InvalidOption, quote
from app.evaluation.schemas import Metrics
from app.evaluation.scores import Scores
from app.findings import Finding, percent, warning
from app.numerics.arrays import Floats
from app.tables.cells import number_text

DEFAULT_THRESHOLD = 0.5
RULES = "youden, f1, cost:5, recall:0.9, precision:0.8, fpr:0.05 or top:0.1"
FLOOR, CEILING = 1, -1


class Promise(NamedTuple):
    """The rate that a rule bounds, and whether its amount is a `FLOOR` or a `CEILING`."""

    rate: str
    side: int


PROMISES = {
    "recall": Promise("recall", FLOOR),
    "precision": Promise("precision", FLOOR),
    "fpr": Promise("false_positive_rate", CEILING),
    "top": Promise("selection_rate", CEILING),
}
LARGEST_COST = 1e12
ABOVE_HIGHEST = 1e-6  # Of a score so large that adding 1 might not change it.
ROUNDING = 1e-12
ALMOST_NOBODY = 0.02  # Of all rows.
FAR_FEWER = 0.2  # Of the share of rows that have that outcome.


@dataclass(frozen=True)
class Rule:
    """A way to choose the threshold from the scores, such as `youden` or `recall:0.9`."""

    name: str
    amount: float = math.nan

    def __str__(self) -> str:
        return self.name if math.isnan(self.amount) else f"{self.name}:{number_text(self.amount)}"


def parse_threshold(value: float | str) -> float | Rule:
    name, colon, amount = str(value).strip().lower().rpartition(":")
    if not colon and amount in ("youden", "f1"):
        return Rule(amount)
    try:
        number = float(amount)
    except ValueError:
        number = math.nan
    if math.isfinite(number) and not colon:
        return number
    if (name == "cost" and 0 < number < LARGEST_COST) or (name in PROMISES and 0 <= number <= 1):
        return Rule(name, number)
    raise InvalidOption(f"threshold is a number or a rule ({RULES}), not {quote(value)}.")


def probability_threshold(value: float | str) -> float | Rule:
    """As `parse_threshold`, for scores that are probabilities."""
    threshold = parse_threshold(value)
    if not isinstance(threshold, Rule) and not 0 <= threshold <= 1:
        raise InvalidOption(f"A threshold on probabilities lies from 0 to 1, so not at {threshold:g}.")
    return threshold


def _keeping_promise(rule: Rule, tp: Floats, fp: Floats) -> int:
    """Of the thresholds, from the strictest, that keep the promise: the first for recall, and otherwise the last."""
    above, below = {
        "recall": (tp, tp[-1]),
        "precision": (tp, tp + fp),
        "fpr": (fp, fp[-1]),
        "top": (tp + fp, tp[-1] + fp[-1]),
    }[rule.name]
    rate, side = PROMISES[rule.name]
    meeting = np.flatnonzero(side * (above / below - rule.amount) >= -ROUNDING)
    if not len(meeting):
        best = side * (side * above / below).max()
        raise InvalidOption(f"No threshold meets {rule}: the nearest {rate.replace('_', ' ')} is {percent(best)}.")
    return int(meeting[0 if rule.name == "recall" else -1])


def _merit(rule: Rule, tp: Floats, fp: Floats) -> Floats:
    """What the rule maximises. For a cost, that is the saving over flagging nobody."""
    positives, negatives = float(tp[-1]), float(fp[-1])
    if rule.name == "cost":
        return (rule.amount * tp - fp) / (rule.amount * positives + negatives)
    if rule.name == "youden":
        return tp / positives - fp / negatives
    return 2 * tp / (tp + fp + positives)


def _flagging_nobody(scores: Scores) -> float | None:
    """None for labels, and for probabilities that reach 1."""
    lowest, highest = float(scores.score[0]), float(scores.score[-1])
    if highest > 1 or lowest < 0:
        return highest + max(1, ABOVE_HIGHEST * abs(highest))
    return (highest + 1) / 2 if scores.are_probabilities and highest < 1 else None


def resolve(rule: float | Rule, scores: Scores) -> float:
    """The threshold lies midway to the next lower score, so ties are never split and rounding flips no label."""
    if not isinstance(rule, Rule):
        return rule
    if rule.name != "top" and not scores.rarer_rows:
        raise InvalidOption(f"The rule {rule} needs rows of both outcomes.")
    score = scores.runs.score[::-1]
    # Scores that differ by rounding alone are tied.
    ends = np.flatnonzero(np.append(score[:-1] - score[1:] > ROUNDING * np.abs(score[:-1]), True))
    tp, fp = (flagged[::-1][ends] for flagged in scores.runs.flagged())
    if rule.name in PROMISES:
        chosen = _keeping_promise(rule, tp, fp)
    else:
        merit = _merit(rule, tp, fp)
        chosen = int(np.argmax(merit >= merit.max() - ROUNDING))
        if rule.name == "cost" and merit[chosen] < 0 and (above_all := _flagging_nobody(scores)) is not None:
            return above_all
    at = ends[chosen]
    lower = score[at + 1] if at + 1 < len(score) else (0.0 if scores.are_probabilities else score[at])
    return float(score[at] / 2 + lower / 2)


def threshold_findings(rule: float | Rule, metrics: Metrics, target: str) -> list[Finding]:
    """A rule that promises a rate is held to it. Any other threshold should at least tell rows apart."""
    if isinstance(rule, Rule) and rule.name in PROMISES:
        return _missed(rule, metrics, target)
    return _extreme(metrics, target)


def _extreme(metrics: Metrics, target: str) -> list[Finding]:
    flagged, positive = metrics.selection_rate.value or 0.0, metrics.prevalence.value or 0.0
    if flagged < min(ALMOST_NOBODY, FAR_FEWER * positive):
        extent = "almost nobody" if flagged else "nobody"
    elif 1 - flagged < min(ALMOST_NOBODY, FAR_FEWER * (1 - positive)):
        extent = "almost everybody" if flagged < 1 else "everybody"
    else:
        return []
    message = (
        f"The threshold flags {extent}: {percent(flagged)} of the rows, where {percent(positive)} are positive. "
        "So the labels, and the error rates of groups, say little. Choose `threshold` by a rule, such as top:0.1, "
        "recall:0.8 or youden."
    )
    return [warning("extreme_threshold", message, [target])]


def _missed(rule: Rule, validated: Metrics, target: str) -> list[Finding]:
    """A finding if the rule's promise, kept on the fitted rows, is not kept on the validation rows."""
    rate, side = PROMISES[rule.name]
    value = getattr(validated, rate).value
    if value is not None and side * (value - rule.amount) >= -ROUNDING:
        return []
    shown = "undefined" if value is None else percent(value)
    return [
        warning(
            "threshold_missed",
            f"The rule {rule} holds on the fitted rows, but in validation the {rate.replace('_', ' ')} is {shown}. "
            "If the limit is a hard one, set a stricter rule through the version's threshold route.",
            [target],
        )
    ]
