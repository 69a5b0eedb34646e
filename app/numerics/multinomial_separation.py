"""Separation among unordered outcomes: a direction along which no row's outcome loses to another, and some gain.

Nearly always one outcome, or one set of them, can be told from all the rest, which is a small yes/no problem. Failing
that, every row's outcome is set against each other one in a linear program.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints
from app.numerics.likelihood import Likelihood
from app.numerics.margins import simplest_direction, some_separated
from app.numerics.matrix import Matrix
from app.numerics.outcomes import OutcomesLikelihood, OutcomesSeparation
from app.numerics.separation import NEAR_CERTAIN, NEGLIGIBLE_MOVE, Separation, by_single_columns, fit_unless_separated

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# With so many of both, a yes/no fit of each outcome costs little beside a fit of them all that fails.
MANY_OUTCOMES = 8
MANY_COEFFICIENTS = 300


@dataclass(frozen=True)
class _Contrasts:
    """The `Margins` of each row's outcome against each outcome in turn. Here the first has coefficients too."""

    matrix: Matrix
    codes: Ints
    intercepts: int  # One for each outcome.
    kept: Bools  # Of the coefficients, which run as the likelihood's do.

    @classmethod
    def of(cls, likelihood: OutcomesLikelihood) -> "_Contrasts":
        matrix, count = likelihood.matrix.tamed, likelihood.count
        return cls(matrix, likelihood.codes, count, np.ones(matrix.width * count, np.bool_))

    def separation(self, margins: Bools, direction: Floats) -> OutcomesSeparation:
        """That of the margins which this direction raises."""
        ruled_out = margins.reshape(self.intercepts, -1)
        rows, outcomes = np.asarray(ruled_out.any(axis=0)), np.flatnonzero(ruled_out.any(axis=1))
        return OutcomesSeparation(rows, outcomes, self.by_outcome(direction))

    def by_outcome(self, direction: Floats) -> Floats:
        """Of shape (the matrix's columns, outcomes)."""
        whole = np.zeros(len(self.kept))
        whole[self.kept] = direction
        return whole.reshape(self.matrix.width, -1)

    def along(self, direction: Floats) -> Floats:
        moves = self.matrix.times_many(self.by_outcome(direction).T)
        return np.asarray(moves[self.codes, np.arange(len(self.codes))] - moves).ravel()

    def rows(self, chosen: Bools) -> "csr_array":
        from scipy.sparse import csr_array

        rivals, origins = np.divmod(np.flatnonzero(chosen), len(self.codes))
        cells, shape = self.matrix.take(origins).to_sparse().tocoo(), (len(origins), len(self.kept))
        own, other = (
            csr_array((cells.data, (cells.row, cells.col * self.intercepts + outcomes[cells.row])), shape)
            for outcomes in (self.codes[origins], rivals)
        )
        return (own - other)[:, np.flatnonzero(self.kept)]

    def total(self, chosen: Bools) -> Floats:
        uses = -chosen.reshape(self.intercepts, -1).astype(np.float64)
        uses[self.codes, np.arange(len(self.codes))] -= uses.sum(axis=0)
        return self.matrix.sums_many(uses).ravel()[self.kept]

    def keep(self, columns: Bools) -> "_Contrasts":
        kept = self.kept.copy()
        kept[self.kept] = columns
        return replace(self, kept=kept)


def _against_the_rest(likelihood: OutcomesLikelihood, outcomes: Ints) -> Likelihood:
    signs = np.full(likelihood.count, -1.0)
    signs[outcomes] = 1
    return Likelihood(likelihood.matrix, signs[likelihood.codes], likelihood.weights)


def _single_outcomes(likelihood: OutcomesLikelihood) -> list[Ints]:
    """Of two, either is the other's mirror."""
    codes = [1] if likelihood.count == 2 else range(likelihood.count)
    return [np.array([code]) for code in codes]


def _likely_sets(likelihood: OutcomesLikelihood, attempt: Floats) -> list[Ints]:
    """Sets of outcomes that a failed fit was pulling apart from the rest."""
    from scipy.cluster.hierarchy import linkage

    count, sets = likelihood.count, [[code] for code in range(likelihood.count)]
    for first, second, *_ in linkage(_with_first_outcome(attempt, count).T).astype(int):
        sets.append(sets[first] + sets[second])
    sides = [(own, list(set(range(count)) - set(own))) for own in sets if 1 < len(own) < count - 1]
    return [np.sort(min(own, rest, key=len)) for own, rest in sides]


def _with_first_outcome(beta: Floats, count: int) -> Floats:
    return np.pad(beta.reshape(-1, count - 1), [(0, 0), (1, 0)])


def is_plainly_separated(likelihood: OutcomesLikelihood) -> bool:
    sets = _single_outcomes(likelihood)
    if any(by_single_columns(_against_the_rest(likelihood, own))[0].any() for own in sets):
        return True
    if likelihood.count < MANY_OUTCOMES or len(likelihood.columns) < MANY_COEFFICIENTS:
        return False
    fits = (fit_unless_separated(_against_the_rest(likelihood, own), find_directions=False) for own in sets)
    return any(isinstance(fit, Separation) for fit in fits)


def _from_the_rest(likelihood: OutcomesLikelihood, sets: list[Ints]) -> OutcomesSeparation | None:
    """The separation of any of these sets of outcomes from all the others."""
    rows, outcomes, directions = np.zeros(likelihood.matrix.height, np.bool_), [], []
    for own in sets:
        if isinstance(found := fit_unless_separated(_against_the_rest(likelihood, own)), Separation):
            rows |= found.rows
            outcomes.append(own)
            directions.append(found.directions)
    return OutcomesSeparation(rows, np.unique(np.concatenate(outcomes)), np.hstack(directions)) if outcomes else None


def _among_all(likelihood: OutcomesLikelihood, attempt: Floats) -> OutcomesSeparation | None:
    codes, count, contrasts = likelihood.codes, likelihood.count, _Contrasts.of(likelihood)
    used = ((codes != np.arange(count)[:, None]) & (likelihood.frequencies > 0)).ravel()
    guess = _with_first_outcome(attempt, count).ravel()
    separated = some_separated(contrasts, used, guess)
    if not separated.any():
        return None
    return contrasts.separation(separated, simplest_direction(contrasts, used, separated, guess))


def within_rounding(likelihood: OutcomesLikelihood, attempt: Floats) -> OutcomesSeparation | None:
    """The direction of least information, if it moves only outcomes that the attempt has already ruled out."""
    curvature, contrasts = likelihood(attempt, True).curvature, _Contrasts.of(likelihood)
    assert curvature is not None
    flattest = _with_first_outcome(np.linalg.eigh(curvature).eigenvectors[:, 0], likelihood.count).ravel()
    moves = np.abs(contrasts.along(flattest))
    moved = moves > NEGLIGIBLE_MOVE * moves.max()
    margins = contrasts.along(_with_first_outcome(attempt, likelihood.count).ravel())
    return contrasts.separation(moved, flattest) if moved.any() and margins[moved].min() > NEAR_CERTAIN else None


def find_separation(likelihood: OutcomesLikelihood, attempt: Floats) -> OutcomesSeparation | None:
    return (
        _from_the_rest(likelihood, _single_outcomes(likelihood))
        or _from_the_rest(likelihood, _likely_sets(likelihood, attempt))
        or _among_all(likelihood, attempt)
    )
