"""What a caller should know about a recalibrated version, and which of its parent's findings still hold."""

import math

import numpy as np

from app.errors import listing, quote
from app.evaluation.outcomes import Outcomes
from app.findings import Finding, info, percent, plural, warning
from app.fitting.calibration_line import speaks_against_slope
from app.fitting.data import Sample
from app.fitting.diagnostics import WEAK_AUC
from app.fitting.recalibration import Recalibrated
from app.model.artifact import Artifact
from app.model.scorer import Scorer
from app.monitoring.counts import SeenRows
from app.monitoring.design_effects import weighting_effect
from app.monitoring.drift import judge_drift, watched_columns
from app.monitoring.feeds import Feeds
from app.monitoring.history import History
from app.monitoring.traffic import Traffic
from app.numerics.arrays import logistic
from app.registry.served import Served
from app.registry.summary import Summary
from app.workflows.versions import Draft

# Findings on the features and their coefficients, which no recalibration mends. The rest were about the training
# table's rows, or about probabilities that are now others.
LASTING = (
    *("possible_leakage", "suspect_code", "separation", "few_events", "influential_rows", "nonlinear", "collinearity"),
    *("shrunk", "aliased_term", "rare_level", "pooled_levels", "imputed", "unit", "empty_scorecard", "coarse_scale"),
)
ON_GROUPS = ("group_is_feature", "proxy")  # They last too, unless the posted rows have groups to check again.
FROM_TRAINING = "From training: "
EVENTS_PER_ESTIMATE = 25  # With 25 rows of the rarer outcome, the odds are known to a factor of about 1.5.
SAMPLED_ODDS = 2  # The factor between two base rates' odds from which rows may have been sampled on their outcome.


def change_in_flags(parent: Artifact, found: Recalibrated, rows: Sample) -> str:
    """The same number means something else on the new scale. The sentence starts with a space, or is empty."""
    number = parent.threshold
    before, after = (
        percent(float(np.average(scorer.head(scorer.log_odds(rows.inputs)) >= number, weights=rows.outcomes.mass)))
        for scorer in (Scorer(parent), found.scorer)
    )
    if before == after or not 0 < number < 1:
        return ""
    same = logistic(found.line.intercept + found.line.slope * math.log(number / (1 - number)))
    return (
        f" It now flags {after} of the posted rows, where the parent flags {before}; {same:.4g} would flag about the "
        "same rows as the parent."
    )


def changed_inputs(parent: Served, seen: SeenRows, rows: Outcomes) -> list[Finding]:
    """The new version gets its bins from these rows, so its monitor would take a fault in them as normal."""
    binning = parent.binning
    traffic = Traffic({None: binning.count(seen, rows.mass)}, weighting_effect=weighting_effect(rows))
    columns = watched_columns(parent.artifact, binning, traffic)
    feeds = Feeds.of(judge_drift(columns, History.of(traffic.by_day, binning)))
    if not feeds.lasting:
        return []
    fact = f"These rows differ in {listing(feeds.lasting)} from those that {parent.label} was fitted to."
    if feeds.broken:
        fact = f"These rows have more blanks or unknown values in {listing(feeds.broken)} than {parent.label} had."
    message = (
        f"{fact} The new version takes that as normal, and its monitor will raise no alarm on it. If it is a fault in "
        "the feed, mend that and recalibrate on sound rows. POST /monitor shows the change."
    )
    return [(warning if feeds.broken else info)("input_drift", message, feeds.lasting)]


def _lasting(summary: Summary, parent: Summary) -> list[Finding]:
    has_groups = summary.yes_no_evaluation is not None and bool(summary.yes_no_evaluation.groups)
    kept = [found for found in parent.findings if found.code in (LASTING if has_groups else LASTING + ON_GROUPS)]
    if parent.recalibration is not None:  # Its own findings were on its own rows.
        return [found for found in kept if found.message.startswith(FROM_TRAINING) or found.code in ON_GROUPS]
    return [found.model_copy(update={"message": FROM_TRAINING + found.message}) for found in kept]


def _on_the_line(summary: Summary) -> list[Finding]:
    line, data, column = summary.recalibration, summary.data, [summary.target.column]
    assert line is not None
    assert data is not None
    assert data.positives is not None
    findings, rarer = [], min(data.positives, data.observations - data.positives)
    if rarer < EVENTS_PER_ESTIMATE * (2 if line.moves_slope else 1):
        remedy = "Send more rows, or use method=intercept" if line.moves_slope else "Send more rows"
        message = (
            f"With {plural(rarer, 'row')} of the rarer outcome, the recalibration may follow chance. {remedy}, and "
            "check it on later rows with POST /compare before promoting it."
        )
        findings.append(warning("few_events", message, column))
    if not line.moves_slope and speaks_against_slope(line.slope_p_value):
        message = (
            f"These rows speak against a slope of 1 (p = {line.slope_p_value:.2g}), so the probabilities are right on "
            "average, but not at the ends. Leave out `method` to have the slope moved too."
        )
        findings.append(warning("slope_kept", message, column))
    return findings


def _on_the_ranking(summary: Summary) -> list[Finding]:
    auc = None if summary.apparent is None else summary.apparent.metrics.auc.value
    if auc is None or auc >= WEAK_AUC:
        return []
    fact = "little better than the 0.5 of chance" if auc > 1 / 2 else "no better than the 0.5 of chance"
    message = f"An AUC of {auc:.3f} is {fact}, and no recalibration changes the ranking. Train a new version."
    return [warning("weak_model", message, [summary.target.column])]


def _on_the_base_rate(summary: Summary, parent: Summary, label: str) -> list[Finding]:
    column = [summary.target.column]
    rate = None if summary.apparent is None else summary.apparent.metrics.prevalence.value
    if summary.prevalence is not None:
        message = (
            f"`prevalence` is {100 * summary.prevalence:.6g}%, so the intercept, the rates and the findings on them "
            "are of a population with that base rate. The numbers of rows are of the rows as sent."
        )
        return [info("prior_corrected", message, column)]
    if parent.prevalence is None or rate is None:
        return []
    less, more = sorted([rate * (1 - parent.prevalence), parent.prevalence * (1 - rate)])
    if more <= SAMPLED_ODDS * less:
        return []
    message = (
        f"{label} was corrected to a prevalence of {percent(parent.prevalence)}, but {percent(rate)} of these rows are "
        "positive, and the probabilities now follow that. If they too were sampled on their outcome, recalibrate with "
        "`prevalence`."
    )
    return [warning("prevalence_dropped", message, column)]


def recalibration(new: Draft, parent: Draft, label: str, selection: str | None) -> list[Finding]:
    """`label` is the parent's. `selection` is a sentence, if outcomes are known mostly on one side of its threshold."""
    summary, old, target = new.summary, parent.summary, new.summary.target
    findings = _on_the_line(summary) + _on_the_ranking(summary) + _on_the_base_rate(summary, old, label)
    if not target.is_same_outcome(old.target):
        message = (
            f"{label} predicts that {quote(old.target.column)} is {quote(old.target.positive)}, but this version "
            f"predicts that {quote(target.column)} is {quote(target.positive)}. If those mean the same, write the "
            "outcome as the parent has it, and leave out `target` and `positive`."
        )
        findings.append(warning("outcome_redefined", message, [target.column]))
    if summary.data is not None and summary.data.sha256 in (new.provenance.earlier_tables or ()):
        message = (
            f"{label} was fitted or recalibrated on this same table, so it shows no change since then, and the "
            "validation flatters the model. Recalibrate on later rows."
        )
        findings.append(warning("seen_rows", message))
    if selection is not None:
        message = (
            f"{selection} The line holds where outcomes are known, and is only extended to the other side. The AUC "
            "and the error rates are not those of all traffic. Collect outcomes for a random share of the other rows."
        )
        findings.append(warning("selective_outcomes", message, [target.column]))
    return findings + _lasting(summary, old)
