"""Freezing the bins of a model of several outcomes, and how it did on each question that is watched."""

import numpy as np

from app.evaluation.confusion import count_confusion
from app.evaluation.groups import ERROR_RATES
from app.evaluation.membership import group_key
from app.evaluation.metrics import ranking_metrics
from app.evaluation.outcomes import Outcomes
from app.evaluation.schemas import FEWEST_ROWS
from app.evaluation.scores import Scores
from app.model.outcomes_scorer import OutcomesScorer
from app.model.reference import ErrorRates, OutcomesReference, QuestionReference, QuestionValidation, Reference
from app.model.terms import Inputs
from app.monitoring.counts import SeenRows
from app.monitoring.design_effects import clustering_effects, outcome_clustering_effect
from app.monitoring.freezing import MOST_ROWS, decile_cuts, feature_cuts_of, frozen_bins, rows_worth
from app.monitoring.outcome_counts import OutcomesBinning
from app.monitoring.questions import Positive, as_counted, question_scores, watched_questions
from app.numerics.arrays import Floats, sample_rows
from app.numerics.intervals import critical_value
from app.numerics.threads import parallel

MOST_LEVELS_FROZEN = 3000  # Over all the questions. Every process that serves the version holds their error rates.


def _scores(rows: Outcomes, probabilities: Floats, positive: Positive) -> Scores:
    return Scores.of(rows.against_the_rest(positive), question_scores(probabilities, positive))


def _error_rates(scores: Scores, threshold: float) -> ErrorRates:
    found: ErrorRates = {}
    for members in scores.groups:
        levels = found[group_key(members.column)] = {}
        for code, part in scores.split(members.codes):
            if part.n >= FEWEST_ROWS:
                counts = count_confusion(part, threshold)
                levels[members.levels[code]] = {rate: share for rate in ERROR_RATES if (share := counts.rate(rate))}
    return found


def _validations(
    scorer: OutcomesScorer, questions: list[Positive], rows: Outcomes, probabilities: Floats
) -> list[QuestionValidation]:
    some, artifact = sample_rows(len(rows), MOST_ROWS), scorer.artifact
    rows, probabilities, z = rows.take(some), probabilities[:, some], critical_value(artifact.confidence)
    has_room = len(questions) * sum(len(members.levels) for members in rows.groups) <= MOST_LEVELS_FROZEN

    def validation(positive: Positive) -> QuestionValidation:
        scores = _scores(rows, probabilities, positive).in_order()
        return QuestionValidation(
            n=scores.n,
            positives=scores.positives,
            auc=ranking_metrics(scores, z)["auc"],
            error_rates=_error_rates(scores, artifact.threshold) if has_room else {},
        )

    return parallel(validation, questions, len(rows))


def freeze_outcomes_reference(
    scorer: OutcomesScorer, inputs: Inputs, outcomes: Outcomes, validated: Outcomes, validated_probabilities: Floats
) -> Reference:
    """`inputs` and `outcomes` are of the fitted rows, and the others of those that the version is evaluated on."""
    is_sample, rows = len(outcomes) > MOST_ROWS, sample_rows(len(outcomes), MOST_ROWS)
    inputs, outcomes = inputs.take(rows), outcomes.take(rows)
    mass, probabilities, questions = outcomes.mass, scorer.probabilities(inputs), watched_questions(scorer.artifact)
    cuts = {own: decile_cuts(as_counted(question_scores(probabilities, own)), mass) for own in questions}
    binning = OutcomesBinning(scorer, cuts, feature_cuts_of(scorer, inputs, mass))
    seen = SeenRows(inputs, probabilities.max(axis=0), np.zeros(len(outcomes), np.bool_))
    counts = binning.count(seen, mass)
    effects = clustering_effects(binning, seen, outcomes) or [1.0] * (len(questions) + len(binning.features))
    validations = _validations(scorer, questions, validated, validated_probabilities)

    def frozen_question(at: int, positive: Positive) -> QuestionReference:
        bins, total = counts.score_bins[binning.score_spans[at]], counts.probability_sum[list(positive)].sum()
        return QuestionReference(
            positive=positive,
            score=frozen_bins(cuts[positive], bins, total, effects[at], counts.seen),
            selection_rate=min(counts.flagged[at] / counts.seen, 1.0),
            clustering_effect=outcome_clustering_effect(_scores(outcomes, probabilities, positive)) or 1.0,
            validation=validations[at],
        )

    frozen = [frozen_question(at, positive) for at, positive in enumerate(questions)]
    features = zip(binning.feature_cuts, binning.spans, effects[len(questions) :], strict=True)
    return Reference(
        rows=rows_worth(outcomes, is_sample=is_sample),
        clustering_effect=max(question.clustering_effect for question in frozen),
        features=[
            frozen_bins(own, counts.feature_bins[span], 0.0, effect, counts.seen) for own, span, effect in features
        ],
        outcomes=OutcomesReference(
            mean_probabilities=(counts.probability_sum / counts.seen).tolist(),
            mean_contributions=(counts.contribution_sums / counts.seen).tolist(),
            questions=frozen,
        ),
    )
