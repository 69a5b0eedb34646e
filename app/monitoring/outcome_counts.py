"""Counting the rows of a model of several outcomes: for all its watched questions at once, or for one."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import astuple

from app.model.outcomes_scorer import OutcomesScorer
from app.model.reference import Reference
from app.model.scorer import Scorer
from app.model.terms import Inputs
from app.monitoring.counts import Binning, Counts, ScoreSums, SeenRows, contribution_sums
from app.monitoring.questions import Positive, as_counted, question_scores, watched_questions
from app.monitoring.row_sums import RowSums
from app.numerics.arrays import Floats, spans_of


def _contributions(scorer: OutcomesScorer, inputs: Inputs, sums: RowSums) -> Floats:
    """Each set of slopes' in turn."""
    return np.concatenate([contribution_sums(slopes, inputs, sums) for slopes in scorer.slope_sets])


class OutcomesBinning(Binning):
    """Whatever a row was asked, it is scored again for every question.

    In its `Counts`, `flagged` and `score_bins` hold each question's in turn, `probability_sum` each outcome's, and
    `contribution_sums` those of each set of slopes.
    """

    def __init__(
        self, scorer: OutcomesScorer, cuts_by_question: dict[Positive, list[float]], feature_cuts: Sequence[list[float]]
    ) -> None:
        super().__init__(scorer, [], feature_cuts)
        self.scorer, self.cuts_by_question = scorer, cuts_by_question
        self.score_spans = spans_of(len(cuts) + 1 for cuts in cuts_by_question.values())
        self.cells_per_row = len(self.features) * len(scorer.slope_sets) + len(cuts_by_question)

    def no_rows(self) -> Counts:
        scorer = self.scorer
        sizes = [len(self.cuts_by_question), len(scorer.artifact.target.outcomes)]
        sizes += len(scorer.slope_sets) * len(self.features), self.score_spans[-1].stop, self.spans[-1].stop
        return Counts(0.0, 0.0, *map(np.zeros, sizes))

    def unpack(self, packed: bytes) -> Counts:
        ends = np.cumsum([np.size(part) for part in astuple(self.no_rows())])
        seen, scored, *others = np.split(np.frombuffer(packed, "<f8"), ends[:-1])
        return Counts(seen.item(), scored.item(), *others)

    def _score_sums(self, rows: SeenRows, sums: RowSums) -> ScoreSums:
        probabilities, threshold = self.scorer.probabilities(rows.inputs), self.scorer.artifact.threshold
        flagged, bins = [], []
        for positive, cuts in self.cuts_by_question.items():
            scores = question_scores(probabilities, positive)
            flagged.append(sums.of(scores >= threshold))
            bins.append(sums.by_band(as_counted(scores), cuts))
        return ScoreSums(
            flagged=np.array(flagged),
            probability_sum=np.array([sums.of(own) for own in probabilities]),
            contribution_sums=_contributions(self.scorer, rows.inputs, sums),
            score_bins=np.concatenate(bins),
        )


class QuestionBinning(Binning):
    """The usual yes/no counts, of one question. If it is not a watched one, its scores have a single band."""

    def __init__(self, whole: OutcomesBinning, positive: Positive) -> None:
        super().__init__(whole.scorer, whole.cuts_by_question.get(positive, []), whole.feature_cuts)
        self._whole, self._positive = whole, positive
        self._gradient = whole.scorer.gradient(positive)
        self._at = list(whole.cuts_by_question).index(positive) if positive in whole.cuts_by_question else None

    def _weighted(self, contributions: Floats) -> Floats:
        """Those of each set of slopes, as parts of the question's log-odds; exactly, if one equation gives those."""
        return np.tensordot(self._gradient, np.split(contributions, len(self._gradient)), axes=1)

    def _score_sums(self, rows: SeenRows, sums: RowSums) -> ScoreSums:
        return ScoreSums(
            flagged=sums.of(rows.is_flagged),
            probability_sum=sums.of(rows.probability),
            contribution_sums=self._weighted(_contributions(self._whole.scorer, rows.inputs, sums)),
            score_bins=sums.by_band(as_counted(rows.probability), self.score_cuts),
        )

    def unpack(self, packed: bytes) -> Counts:
        """From what live scoring stored. How many rows an unwatched question flagged is unknown, and so NaN."""
        counts, at = self._whole.unpack(packed), self._at
        return Counts(
            seen=counts.seen,
            scored=counts.scored,
            flagged=np.nan if at is None else counts.flagged.item(at),
            probability_sum=min(float(counts.probability_sum[list(self._positive)].sum()), counts.scored),
            contribution_sums=self._weighted(counts.contribution_sums),
            score_bins=np.array([counts.scored]) if at is None else counts.score_bins[self._whole.score_spans[at]],
            feature_bins=counts.feature_bins,
        )

    def reference(self) -> Reference | None:
        """What training froze, as a yes/no model would have it."""
        whole = self._whole.scorer.artifact.reference
        if whole is None or whole.outcomes is None:
            return None
        means = self._weighted(np.array(whole.outcomes.mean_contributions)).tolist()
        features = [bins.model_copy(update={"mean": mean}) for bins, mean in zip(whole.features, means, strict=True)]
        if self._at is None:
            return Reference(rows=whole.rows, clustering_effect=whole.clustering_effect, features=features)
        own = whole.outcomes.questions[self._at]
        return Reference(rows=whole.rows, clustering_effect=own.clustering_effect, score=own.score, features=features)


def binning_of(scorer: Scorer) -> Binning:
    """With the bins that training froze, if it did."""
    plain = Binning.of(scorer)
    if not isinstance(scorer, OutcomesScorer):
        return plain
    reference = scorer.artifact.reference
    cuts: dict[Positive, list[float]] = {positive: [] for positive in watched_questions(scorer.artifact)}
    if reference is not None and reference.outcomes is not None:
        cuts = {question.positive: question.score.cuts for question in reference.outcomes.questions}
    return OutcomesBinning(scorer, cuts, plain.feature_cuts)
