"""What the training rows looked like, frozen with a version so that later rows can be held against it."""

from pydantic import Field

from app.schema import Schema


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


class Reference(Schema):
    """The training rows, as shares of bins."""

    rows: float
    """How many unweighted rows they are worth."""
    clustering_effect: float = Field(1.0, ge=1)
    """With `cluster`: how many of them say as much about the outcome as one independent row."""
    score: ReferenceBins
    """Of the stored model's own probabilities."""
    features: list[ReferenceBins]
    """In the order of the artifact's features."""
