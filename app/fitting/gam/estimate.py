"""Fitting an additive model to some of the rows. All that sees the outcome is here, so a fold repeats all of it."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.special import logit

from app.errors import InvalidOption, TooLarge
from app.fitting.data import TrainingData
from app.fitting.design_effect import effective_mass
from app.fitting.gam.pairs import Pair, screen_pairs
from app.fitting.gam.pieces import Piece, column_pieces, columns_of
from app.fitting.options import TrainOptions
from app.numerics.arrays import Floats, Ints, sample_by_outcome
from app.numerics.block_design import BlockDesign, Product, Run, Singles, even_runs
from app.numerics.empirical_bayes import (
    BayesFit,
    Posterior,
    constrained_mode,
    find_mode,
    first_variances,
    learn_variances,
)
from app.numerics.threads import CORES, parallel
from app.tables.limits import Limits

KNOTS_PER_CUBE_ROOT = 2.2  # Of the rows with the rarer outcome.
FEWEST_KNOTS, MOST_KNOTS = 5, 24
KNOTS_IN_ALL = 500  # Many curves get fewer each, since the work grows with the cube of their sum.
MOST_COLUMNS = 3000
LEARNING_ROWS = 50_000  # The variances and the pairs are learnt from at most this many; the coefficients from all.
SHARED_ROWS = 200_000  # Up to here, the fits' samples overlap enough to share their margins' functions.
WARMING_ROUNDS, MAIN_ROUNDS, PAIR_ROUNDS = 2, 4, 2
BYTES_PER_PIECE = 24  # In each row: two cells of a sparse matrix.
BYTES_PER_MARGIN = 28
BYTES_PER_FITTED_ROW = 64  # Its sign, weight, log-odds and the like.
BYTES_PER_SQUARE = 48  # Of the width: six matrices are held at once.


@dataclass(frozen=True)
class GamFit:
    """The coefficients are the intercept's, the main effects' and then the pairs'."""

    pairs: list[Pair]
    bayes: BayesFit


def _knots_for_each(data: TrainingData) -> int:
    outcomes = data.fitted.outcomes
    rarer = min(outcomes.positives, outcomes.n - outcomes.positives)
    curves = sum(not feature.levels and not feature.binary for feature in data.features)
    return max(
        min(round(KNOTS_PER_CUBE_ROOT * rarer ** (1 / 3)), KNOTS_IN_ALL // max(curves, 1), MOST_KNOTS), FEWEST_KNOTS
    )


def _rate(posterior: Posterior) -> float:
    return float(np.average(posterior.signs > 0, weights=posterior.weights))


def _from_sample(learnt: BayesFit, posterior: Posterior) -> BayesFit:
    """A start for all the rows, from a sample that was drawn by outcome, which moves the intercept only."""
    rate, sample_rate, beta = _rate(posterior), _rate(learnt.posterior), learnt.beta.copy()
    beta[0] += logit(rate) - logit(sample_rate)
    growth = posterior.weights.sum() / learnt.posterior.weights.sum() * rate * (1 - rate)
    return BayesFit(posterior, beta, learnt.information * (growth / (sample_rate * (1 - sample_rate))))


class GamProblem:
    """The pieces that a model of these data may use, and their columns, which all its fits share."""

    def __init__(self, data: TrainingData, options: TrainOptions, limits: Limits) -> None:
        self._sample, self._most_pairs, self._monotone = data.fitted, options.interactions, data.monotone
        inputs, counts, height = data.fitted.inputs, data.fitted.outcomes.counts, len(data.fitted)
        knots = _knots_for_each(data)
        columns = parallel(lambda feature: column_pieces(feature, inputs, counts, knots), data.features, height)
        self.main_effects = [piece for column in columns for piece in column.main_effects]
        # A monotone column joins no pair, so that its own curve is all of its effect, in every row.
        margins = [own for _, own in columns if own is not None and own.factor.column not in data.monotone]
        self.margins = margins
        self._functions_in_all_rows = cache(lambda at: margins[at].functions(inputs, np.arange(height)))
        self.has_room_for_all_cores = self._check_size(limits)

        def run_of(rows: slice) -> Run:
            return Run(rows, columns_of(self.main_effects, inputs.take(rows), rows.stop - rows.start))

        runs = parallel(run_of, even_runs(height), height)
        self.design = BlockDesign.of([piece.block for piece in self.main_effects], runs)

    def _check_size(self, limits: Limits) -> bool:
        """Refuses a model that cannot be fitted, and says whether there is memory for a fit on each core."""
        if not self.main_effects:
            raise InvalidOption("No feature varies enough among the fitted rows to have a curve.")
        width = sum(piece.block.width for piece in self.main_effects)
        if width > MOST_COLUMNS:
            raise TooLarge(
                f"A gam of these features has {width:,} knots and levels; the limit is {MOST_COLUMNS:,}. "
                "Use fewer, or method=ridge."
            )
        height, paired = len(self._sample), min(2 * self._most_pairs, len(self.margins))
        learning_rows, per_row = min(height, LEARNING_ROWS), BYTES_PER_PIECE * len(self.main_effects)
        per_learning_row = per_row + BYTES_PER_MARGIN * len(self.margins)
        shared = height * (per_row + BYTES_PER_MARGIN * (len(self.margins) if height <= SHARED_ROWS else paired))
        each_fit = height * BYTES_PER_FITTED_ROW + learning_rows * per_learning_row + BYTES_PER_SQUARE * width**2
        limits.check_memory(shared + each_fit)
        return shared + CORES * each_fit <= limits.memory_bytes

    def direction_of(self, piece: Piece) -> int:
        """1 for a curve that may only rise, -1 for one that may only fall, and 0 for any other piece."""
        return self._monotone.get(piece.factor.column, 0) if piece.factor.kind == "curve" else 0

    def _functions(self, margin: int, rows: Ints) -> Singles:
        if len(self._sample) <= SHARED_ROWS:
            return self._functions_in_all_rows(margin).take(rows, axis=1)
        return self.margins[margin].functions(self._sample.inputs, rows)

    def _design_with(self, pairs: list[Pair]) -> BlockDesign:
        functions = self._functions_in_all_rows
        return self.design.with_products([Product(functions(pair.first), functions(pair.second)) for pair in pairs])

    def _learn_main_effects(self, rows: Ints) -> BayesFit:
        design, outcomes = self.design.take(rows), self._sample.outcomes.take(rows)
        posterior = Posterior(design, outcomes.signs, effective_mass(outcomes), first_variances(design))
        beta = np.zeros(design.width)
        beta[0] = logit(_rate(posterior))
        return learn_variances(posterior, beta, MAIN_ROUNDS, warming_rounds=WARMING_ROUNDS)

    def _learn_pairs(self, main: BayesFit, rows: Ints) -> GamFit:
        if len(self.margins) < 2 or not self._most_pairs:
            return GamFit([], main)
        functions = parallel(partial(self._functions, rows=rows), range(len(self.margins)), len(rows))
        if not (pairs := screen_pairs(functions, main, self._most_pairs)):
            return GamFit([], main)
        products = [Product(functions[pair.first], functions[pair.second]) for pair in pairs]
        design = main.posterior.design.with_products(products)
        variances = main.posterior.variances + [[pair.variance] for pair in pairs]
        posterior = replace(main.posterior, design=design, variances=variances)
        beta = np.pad(main.beta, (0, design.width - len(main.beta)))
        return GamFit(pairs, learn_variances(posterior, beta, PAIR_ROUNDS))

    def _on_all(self, learnt: GamFit, rows: Ints) -> BayesFit:
        """A start for these rows. Others get no weight, which is cheaper than a copy without them."""
        outcomes = self._sample.outcomes
        signs, weights = outcomes.signs, np.zeros(len(outcomes))
        weights[rows] = effective_mass(outcomes.take(rows))
        posterior = Posterior(self._design_with(learnt.pairs), signs, weights, learnt.bayes.posterior.variances)
        return _from_sample(learnt.bayes, posterior)

    def _made_monotone(self, fit: BayesFit) -> BayesFit:
        constraints = []
        for piece, span in zip(self.main_effects, self.design.spans, strict=True):
            if (direction := self.direction_of(piece)) and piece.block.basis is not None:
                rises = np.zeros((piece.block.size - 1, len(fit.beta)))
                rises[:, span] = direction * np.diff(piece.block.basis, axis=0)
                constraints.append(rises)
        return constrained_mode(fit, np.concatenate(constraints)) if constraints else fit

    def fit(self, rows: Ints) -> GamFit:
        """To these rows, which must be in order."""
        learning = rows[sample_by_outcome(self._sample.outcomes.outcome[rows], LEARNING_ROWS)]
        learnt = self._learn_pairs(self._learn_main_effects(learning), learning)
        start = learnt.bayes if len(learning) == len(rows) else self._on_all(learnt, rows)
        return GamFit(learnt.pairs, self._made_monotone(find_mode(start)))

    def log_odds(self, fit: GamFit) -> Floats:
        """Of every row, whether or not it was in this fit."""
        return self._design_with(fit.pairs).times(fit.bayes.beta)
