"""What the training rows looked like, frozen with a version so that later rows can be held against it."""

from pydantic import Field

from app.schema import Estimate, Schema, omitted

# By group, level and rate: the share, and how many independent rows it is worth.
ErrorRates = dict[str, dict[str, dict[str, tuple[float, float]]]]


class ReferenceBins(Schema):
    """The bins of the score or of one feature."""

    cuts: list[float] = []
    """Between the bands of a number: its deciles, less those that coincide. A band holds its lower end."""
    shares: list[float]
    """Of the training rows, in the order of `Binning.names`."""
    mean: float = 0.0
    """The mean probability, or the feature's mean contribution to the log-odds."""
    clustering_effect: float = Field(1.0, ge=1)
    """With `cluster`: how many times more its shares vary than those of independent rows would."""


class QuestionValidation(Schema):
    """How a yes/no question was answered on the validation rows, or on a sample of them."""

    n: int
    """The rows."""
    positives: int
    """Those whose answer is yes."""
    auc: Estimate
    """Their AUC."""
    error_rates: ErrorRates
    """At the version's threshold. Empty if the groups have too many levels."""


class QuestionReference(Schema):
    """One of the yes/no questions by which a model of several outcomes is watched."""

    positive: tuple[int, ...]
    """The positions of the outcomes that count as yes."""
    score: ReferenceBins
    """Of the sum of their probabilities."""
    selection_rate: float
    """The share of rows that the version's threshold flags."""
    clustering_effect: float = Field(1.0, ge=1)
    """As in `Reference`."""
    validation: QuestionValidation
    """What its ranking and its errors are held against."""


class OutcomesReference(Schema):
    """What a model of several outcomes has in place of one score."""

    mean_probabilities: list[float]
    """Of each outcome."""
    mean_contributions: list[float]
    """Of each feature, for each set of slopes in turn."""
    questions: list[QuestionReference]
    """In the order in which live traffic is counted."""


class Reference(Schema):
    """The training rows, as shares of bins."""

    rows: float
    """How many unweighted rows they are worth."""
    clustering_effect: float = Field(1.0, ge=1)
    """With `cluster`: how many of them say as much about the outcome as one independent row."""
    score: ReferenceBins | None = omitted()
    """Of the stored model's own probabilities, if it gives one for each row."""
    outcomes: OutcomesReference | None = omitted()
    """With several outcomes."""
    features: list[ReferenceBins]
    """In the order of the artifact's features."""
