"""Monitoring a model of several outcomes, as the yes/no model of one question about them."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from app.errors import quote
from app.evaluation.options import check_not_grouped_by
from app.evaluation.outcomes import Outcomes
from app.evaluation.several_schemas import OutcomesEvaluation
from app.findings import Finding, info, weightiest_first
from app.model.outcomes_scorer import OutcomesScorer
from app.model.reference import QuestionReference
from app.model.terms import Inputs
from app.monitoring.each_outcome import check_each_outcome, each_outcome_findings
from app.monitoring.feeds import Feeds
from app.monitoring.outcome_counts import OutcomesBinning, QuestionBinning
from app.monitoring.questions import MOST_FOR_EVERY_QUESTION, Positive, usual_question
from app.monitoring.schemas import Baseline, ModelKind, Monitoring, PeriodLength
from app.monitoring.traffic import Traffic
from app.monitoring.training import Training, Validation
from app.numerics.arrays import Floats, Ints
from app.registry.served import Served
from app.registry.summary import Summary
from app.tables.outcomes import Target
from app.workflows.monitor import judge, training_of


class Monitored:
    """A yes/no version, which is monitored as it is."""

    def __init__(self, served: Served) -> None:
        self.whole = self.served = served  # The version, and the yes/no model that is judged.

    def labelled_by(self, target: Target) -> Target:
        """What to read a posted table's labels by, given the yes/no target that is judged."""
        return target

    def with_labels(self, rows: Outcomes, labels: Floats) -> Outcomes:
        return replace(rows, outcome=labels == 1)

    def probabilities(self, inputs: Inputs, rows: Ints) -> Floats | None:
        """Of each outcome in these rows, if there are several."""
        return None

    def judge(self, summary: Summary, traffic: Traffic, period: PeriodLength, *, curves: bool) -> Monitoring:
        return judge(self.served, summary, traffic, period, curves=curves)


class MonitoredQuestion(Monitored):
    """A version of several outcomes, with the question that was asked or else its usual one."""

    def __init__(self, whole: Served, names: Sequence[str] | None) -> None:
        assert isinstance(whole.scorer, OutcomesScorer)
        assert isinstance(whole.binning, OutcomesBinning)
        self.whole, self._scorer, self._is_asked = whole, whole.scorer, names is not None
        target, reference = whole.artifact.target, whole.artifact.reference
        self.positive = usual_question(whole.scorer) if names is None else tuple(target.positions_of(names, "positive"))
        self._frozen = reference.outcomes if reference else None
        self.served = copy(whole.asking([whole.outcomes[at] for at in self.positive]))
        self.served.binning = binning = QuestionBinning(whole.binning, self.positive)
        self.served.artifact = self.served.artifact.model_copy(update={"reference": binning.reference()})

    def labelled_by(self, target: Target) -> Target:
        return self.whole.artifact.target.model_copy(update={"column": target.column})

    def with_labels(self, rows: Outcomes, labels: Floats) -> Outcomes:
        return replace(rows, outcome=np.isin(labels, self.positive), codes=np.nan_to_num(labels).astype(np.intp))

    def probabilities(self, inputs: Inputs, rows: Ints) -> Floats:
        return self._scorer.probabilities(inputs.take(rows))

    def _frozen_of(self, positive: Positive) -> QuestionReference | None:
        return next((own for own in self._frozen.questions if own.positive == positive), None) if self._frozen else None

    def _training(self, summary: Summary, positive: Positive, threshold: float) -> Training:
        names, frozen = [self.whole.outcomes[at] for at in positive], self._frozen_of(positive)
        by_outcome = summary.data.by_outcome if summary.data else None
        positives = sum(by_outcome[name] for name in names) if by_outcome else None
        baseline, validation = Baseline(), None
        if self._frozen is not None:
            baseline.mean_probability = min(sum(self._frozen.mean_probabilities[at] for at in positive), 1.0)
        if frozen is not None:
            is_usual_threshold = threshold == self.whole.artifact.threshold
            baseline.selection_rate = frozen.selection_rate if is_usual_threshold else None
            own, auc = frozen.validation, frozen.validation.auc
            validation = Validation(own.n, own.positives, [], own.error_rates)
            if len(names) == 1 and isinstance(summary.evaluation, OutcomesEvaluation):
                # Its error rates are those of the likeliest outcome, so the frozen ones stay.
                alone = summary.evaluation.by_outcome[names[0]]
                validation, auc = Validation(alone.n, alone.positives, alone.groups, own.error_rates), alone.metrics.auc
            if summary.validated_auc is not None:
                baseline.auc = auc
        training = training_of(self.served, summary, threshold, positives)
        return replace(training, baseline=baseline, evaluation=validation)

    def _question_findings(self) -> list[Finding]:
        target, is_ordinal = self.served.artifact.target, self.whole.artifact.method == "ordinal"
        question = f"whether {quote(target.column)} is {quote(target.positive)}"
        if not self._is_asked:
            message = (
                f"The model has several outcomes. The scores, the ranking and the groups are judged on {question}, "
                f"{'the cut nearest the median' if is_ordinal else 'its commonest outcome'}. The inputs and, once "
                "outcomes are known, each outcome's mean probability are judged too. Ask another question with "
                "`positive`."
            )
            return [info("default_question", message, [target.column])]
        if self._frozen is None or self._frozen_of(self.positive) is not None:
            return []
        message = (
            f"Training kept no record of {question}, so neither the drift of its scores nor its ranking is judged, and "
            f"its groups' errors are not set against training's. With more than {MOST_FOR_EVERY_QUESTION} outcomes, "
            f"those are judged for each outcome alone{', each upper and lower tail,' if is_ordinal else ''} and all "
            "outcomes but one."
        )
        return [info("unwatched_question", message, [target.column])]

    def _other_outcomes(self, summary: Summary, traffic: Traffic, answer: Monitoring) -> list[Finding]:
        """Unless a question was asked. Two outcomes may trade places and leave the usual question's answer right."""
        is_off = any(own.code == "miscalibrated" and own.severity == "warning" for own in answer.findings)
        if self._is_asked or is_off or traffic.outcomes is None or not answer.calibration:
            return []
        names, reference, feeds = self.whole.outcomes, self.whole.artifact.reference, Feeds.of(answer.drift)
        trainings = {at: self._training(summary, (at,), answer.threshold) for at in range(len(names))}
        checks = check_each_outcome(traffic.outcomes, trainings, reference.clustering_effect if reference else 1, feeds)
        answer.calibration_by_outcome = {names[at]: check for at, check in checks.items()}
        return each_outcome_findings(checks, names, answer.target, feeds)

    def judge(self, summary: Summary, traffic: Traffic, period: PeriodLength, *, curves: bool) -> Monitoring:
        artifact, given = self.whole.artifact, traffic.overrides.threshold
        training = self._training(summary, self.positive, artifact.threshold if given is None else given)
        answer = judge(self.served, summary, traffic, period, curves=curves, training=training)
        answer.kind = ModelKind(method=artifact.method, outcomes=artifact.target.outcomes, baseline=artifact.baseline)
        findings = self._other_outcomes(summary, traffic, answer) + self._question_findings()
        answer.findings = weightiest_first(answer.findings + findings)
        return answer


def monitored(served: Served, positive: Sequence[str] | None, groups: Sequence[str]) -> Monitored:
    if served.artifact.random_intercept is not None:
        check_not_grouped_by(served.artifact.random_intercept.column, groups)
    return MonitoredQuestion(served, positive) if served.has_several_outcomes else Monitored(served)
