"""The yes/no questions by which a model of several outcomes is watched. Each is the rising positions of its yeses."""

from itertools import combinations

import numpy as np

from app.model.artifact import Artifact
from app.model.outcomes_scorer import OutcomesScorer
from app.numerics.arrays import Floats

Positive = tuple[int, ...]
MOST_FOR_EVERY_QUESTION = 5  # Outcomes, which make 30 questions.
TIE_DIGITS = 6


def watched_questions(artifact: Artifact) -> list[Positive]:
    """Those whose scores are counted. A version keeps the list that it was trained with."""
    if artifact.reference is not None and artifact.reference.outcomes is not None:
        return [question.positive for question in artifact.reference.outcomes.questions]
    everything = tuple(range(len(artifact.target.outcomes)))
    if len(everything) <= MOST_FOR_EVERY_QUESTION:
        return [some for size in everything[1:] for some in combinations(everything, size)]
    questions: list[Positive] = [(at,) for at in everything]
    questions += [everything[:at] + everything[at + 1 :] for at in everything]
    if artifact.method == "ordinal":
        questions += [tail for cut in everything[1:] for tail in (everything[:cut], everything[cut:])]
    return list(dict.fromkeys(questions))


def usual_question(scorer: OutcomesScorer) -> Positive:
    """For `ordinal`, being above the cut nearest the median; for `multinomial`, the commonest outcome."""
    reference = scorer.artifact.reference
    means = reference.outcomes.mean_probabilities if reference and reference.outcomes else scorer.at_the_mean()[0]
    if scorer.artifact.method != "ordinal":
        return (int(np.round(means, TIE_DIGITS).argmax()),)
    cut = int(np.abs(np.cumsum(means)[:-1] - 0.5).round(TIE_DIGITS).argmin())
    return tuple(range(cut + 1, len(means)))


def as_counted(probability: Floats) -> Floats:
    """In single precision. A cut is one of the scores, and rows that tie with it must do so however they are summed."""
    return probability.astype(np.float32).astype(np.float64)


def question_scores(probabilities: Floats, positive: Positive) -> Floats:
    """`probabilities` is (outcomes, rows)."""
    return np.asarray(np.minimum(probabilities[list(positive)].sum(axis=0), 1.0))
