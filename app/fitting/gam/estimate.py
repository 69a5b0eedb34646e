"""Fitting an additive model to some of the rows. All that sees the outcome is here, so a fold repeats all of it."""

from dataclasses import dataclass

import numpy as np

from app.errors import InvalidOption, TooLarge
from app.fitting.data import TrainingData
from app.fitting.design_effect import design_effect
from app.fitting.gam.pairs import screen_pairs
from app.fitting.gam.pieces import ColumnPieces, Piece, pair_piece
from app.fitting.options import TrainOptions
from app.model.terms import Inputs
from app.numerics.arrays import Floats, Ints, sample_by_outcome
from app.numerics.block_design import BlockDesign
from app.numerics.empirical_bayes import (
    BayesFit,
    Posterior,
    Variances,
    constrained_mode,
    find_mode,
    first_variances,
    learn_variances,
)
from app.numerics.threads import parallel
from app.tables.limits import Limits

KNOTS_PER_CUBE_ROOT = 2.2  # Of the rows with the rarer outcome.
FEWEST_KNOTS, MOST_KNOTS = 5, 24
KNOTS_IN_ALL = 500  # Many curves get fewer each, since the work grows with the cube of their sum.
MOST_COLUMNS = 3000
LEARNING_ROWS = 50_000  # The variances and the pairs are learnt from at most this many; the coefficients from all.
WARMING_ROUNDS, MAIN_ROUNDS, PAIR_ROUNDS = 2, 4, 2
BYTES_PER_CELL = 12  # Of a sparse matrix. A curve has two in each row, and a pair four.
SQUARE_MATRICES = 6  # Held at once.


@dataclass(frozen=True)
class GamFit:
    pieces: list[Piece]
    bayes: BayesFit

    @property
    def intercept(self) -> float:
        return float(self.bayes.beta[0])

    @property
    def coefficients(self) -> list[Floats]:
        """Of each piece's term."""
        design = self.bayes.posterior.design
        return [block.expand(self.bayes.beta[span]) for block, span in zip(design.blocks, design.spans, strict=True)]

    def log_odds(self, inputs: Inputs) -> Floats:
        parts = zip(self.pieces, self.coefficients, strict=True)
        return np.asarray(self.intercept + sum(piece.columns(inputs) @ own for piece, own in parts))


def _knots_for_each(data: TrainingData) -> int:
    outcomes = data.fitted.outcomes
    rarer = min(outcomes.positives, outcomes.n - outcomes.positives)
    curves = sum(not feature.levels and not feature.binary for feature in data.features)
    return max(
        min(round(KNOTS_PER_CUBE_ROOT * rarer ** (1 / 3)), KNOTS_IN_ALL // max(curves, 1), MOST_KNOTS), FEWEST_KNOTS
    )


def _base_log_odds(posterior: Posterior) -> float:
    rate = float(np.average(posterior.signs > 0, weights=posterior.weights))
    return float(np.log(rate / (1 - rate)))


class GamProblem:
    """The pieces that a model of these data may use."""

    def __init__(self, data: TrainingData, options: TrainOptions, limits: Limits) -> None:
        self._sample, self._most_pairs, self.monotone = data.fitted, options.interactions, data.monotone
        inputs, counts, knots = data.fitted.inputs, data.fitted.outcomes.counts, _knots_for_each(data)
        columns = parallel(
            lambda feature: ColumnPieces(feature, inputs, counts, knots), data.features, len(data.fitted)
        )
        self._main_effects = [piece for column in columns for piece in column.main_effects]
        if not self._main_effects:
            raise InvalidOption("No feature varies enough among the fitted rows to have a curve.")
        width = sum(piece.width for piece in self._main_effects)
        if width > MOST_COLUMNS:
            raise TooLarge(
                f"A gam of these features has {width:,} knots and levels; the limit is {MOST_COLUMNS:,}. "
                "Use fewer, or method=ridge."
            )
        cells = len(data.fitted) * (2 * len(self._main_effects) + 4 * self._most_pairs)
        limits.check_memory(BYTES_PER_CELL * cells + SQUARE_MATRICES * 8 * width**2)
        # A monotone column joins no pair, so that its own curve is all of its effect, in every row.
        free = [column for column in columns if self._most_pairs and column.feature.column not in self.monotone]
        self._margins = [margin for column in free if (margin := column.margin()) is not None]

    def _posterior(self, pieces: list[Piece], rows: Ints, variances: Variances) -> Posterior:
        inputs, outcomes = self._sample.inputs.take(rows), self._sample.outcomes.take(rows)
        mass = np.ones(len(rows)) if outcomes.mass is None else outcomes.mass
        design = BlockDesign(parallel(lambda piece: piece.block(inputs), pieces, len(rows)))
        return Posterior(design, 2.0 * outcomes.outcome - 1, mass / design_effect(outcomes), variances)

    def _main_effects_fit(self, rows: Ints) -> GamFit:
        pieces = self._main_effects
        posterior = self._posterior(pieces, rows, first_variances(piece.kernels for piece in pieces))
        beta = np.zeros(posterior.design.width)
        beta[0] = _base_log_odds(posterior)
        return GamFit(pieces, learn_variances(posterior, beta, MAIN_ROUNDS, warming_rounds=WARMING_ROUNDS))

    def _with_pairs(self, fit: GamFit, rows: Ints) -> GamFit:
        main = fit.bayes
        pairs = screen_pairs(
            self._margins, self._sample.inputs.take(rows), main.posterior.by_row(main.beta), self._most_pairs
        )
        if not pairs:
            return fit
        pieces = fit.pieces + [pair_piece(pair.first, pair.second) for pair in pairs]
        posterior = self._posterior(pieces, rows, main.posterior.variances + [[pair.variance] for pair in pairs])
        beta = np.pad(main.beta, (0, posterior.design.width - len(main.beta)))
        return GamFit(pieces, learn_variances(posterior, beta, PAIR_ROUNDS))

    def _on_all(self, fit: GamFit, rows: Ints) -> GamFit:
        """From a sample that was drawn by outcome, which moves the intercept only."""
        learnt = fit.bayes.posterior
        posterior, beta = self._posterior(fit.pieces, rows, learnt.variances), fit.bayes.beta.copy()
        beta[0] += _base_log_odds(posterior) - _base_log_odds(learnt)
        return GamFit(fit.pieces, find_mode(posterior, beta))

    def _made_monotone(self, fit: GamFit) -> GamFit:
        design, constraints = fit.bayes.posterior.design, []
        for piece, span in zip(fit.pieces, design.spans, strict=True):
            if (direction := self.direction_of(piece)) and piece.basis is not None:
                rises = np.zeros((len(piece.basis) - 1, design.width))
                rises[:, span] = direction * np.diff(piece.basis, axis=0)
                constraints.append(rises)
        return GamFit(fit.pieces, constrained_mode(fit.bayes, np.concatenate(constraints))) if constraints else fit

    def direction_of(self, piece: Piece) -> int:
        """1 for a curve that may only rise, -1 for one that may only fall, and 0 for any other piece."""
        factor = piece.term.factors[0]
        return self.monotone.get(factor.column, 0) if factor.kind == "curve" else 0

    def fit(self, rows: Ints) -> GamFit:
        learning = rows[sample_by_outcome(self._sample.outcomes.outcome[rows], LEARNING_ROWS)]
        fit = self._with_pairs(self._main_effects_fit(learning), learning)
        return self._made_monotone(fit if len(learning) == len(rows) else self._on_all(fit, rows))
