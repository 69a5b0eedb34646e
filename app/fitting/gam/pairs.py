"""Screening every pair of features for an interaction, by a score test on the residuals of the main effects."""

from typing import NamedTuple

import numpy as np

from app.fitting.gam.pieces import Piece
from app.model.terms import Inputs
from app.numerics.likelihood import RowFit

VARIANCES_TRIED = (0.001, 0.004, 0.016, 0.064, 0.25)
LEAST_EVIDENCE = 1.0  # Beyond the log of the number of pairs.


class Pair(NamedTuple):
    first: Piece
    second: Piece
    variance: float  # The prior variance under which the residuals are likeliest.


def screen_pairs(margins: list[Piece], inputs: Inputs, fit: RowFit, most: int) -> list[Pair]:
    """The pairs with the most evidence, if that is more than the best of so many would have by chance.

    The evidence is the log Bayes factor of adding the pair, with its columns taken to be uncorrelated.
    """
    if len(margins) < 2 or not most:
        return []
    columns = np.concatenate([margin.columns(inputs) @ margin.basis for margin in margins], axis=1, dtype=np.float32)
    starts = np.cumsum([0, *(margin.width for margin in margins[:-1])])
    scores = (columns * fit.residuals[:, None].astype(np.float32)).T @ columns
    squares = columns**2 * np.sqrt(fit.variances)[:, None].astype(np.float32)
    information = squares.T @ squares
    by_variance = []
    for variance in VARIANCES_TRIED:
        cells = (scores**2 * variance / (1 + variance * information) - np.log1p(variance * information)) / 2
        by_variance.append(np.add.reduceat(np.add.reduceat(cells, starts, axis=0), starts, axis=1))
    firsts, seconds = np.triu_indices(len(margins), 1)
    evidence = np.array(by_variance)[:, firsts, seconds]
    best = evidence.max(axis=0)
    enough = LEAST_EVIDENCE + np.log(len(best))
    return [
        Pair(margins[firsts[at]], margins[seconds[at]], VARIANCES_TRIED[evidence[:, at].argmax()])
        for at in np.argsort(-best, kind="stable")[:most]
        if best[at] > enough
    ]
