"""The pieces of an additive model: each is a term of the artifact, with its columns and their prior.

A curve's prior is a sum of kernels, each with a variance of its own, so that the data choose its manner: a straight
line, a smooth bend, steps, unrelated heights as of codes, or a jump at a value that many rows share.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from app.fitting.gam.knots import curve_knots, pair_knots
from app.fitting.spread import Spread
from app.model.artifact import Factor, Feature, Term
from app.model.terms import Inputs, TermLayout
from app.numerics.arrays import Floats, Rows, sum_by
from app.numerics.block_design import Block, Kernel

BEND_LENGTH = 0.3  # Of a smooth bend, as a share of the knots.
LEAST_SPREAD = 0.2  # Of a column's range. A line is scaled by no less, or a rare value would get a huge prior.
LEAST_PAIR_VARIANCE = 0.1  # Likewise for a column in a pair.
FEWEST_KNOTS_TO_BEND = 5
PAIR_KNOTS = 12
PAIR_GROUPS = 8
PAIR_SHAPES = 7  # Of each column: the smoothest functions of it that a pair may use.


def _sparse_columns(layout: TermLayout, inputs: Inputs) -> sparse.csr_array:
    """A term's columns. A row is in a few of them only."""
    height, code = len(next(iter(inputs.values.values()))), layout.combination(inputs)
    places = layout.positions.T.astype(np.int32)[np.zeros(height, np.intp) if code is None else code]
    values = np.column_stack([np.ones(height) if column is None else column for column in layout.columns(inputs)])
    starts = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
    return sparse.csr_array((values.ravel(), places.ravel(), starts), (height, layout.width))


@dataclass(frozen=True)
class Piece:
    """A term with the prior of its coefficients, which are `basis` times those that are fitted."""

    term: Term
    features: dict[str, Feature]
    kernels: list[Kernel]
    basis: Floats | None = None  # By default, the identity.

    @cached_property
    def _layout(self) -> TermLayout:
        return TermLayout(self.term, self.features)

    @property
    def width(self) -> int:
        return self._layout.width if self.basis is None else self.basis.shape[1]

    def columns(self, inputs: Inputs) -> sparse.csr_array:
        return _sparse_columns(self._layout, inputs)

    def block(self, inputs: Inputs) -> Block:
        return Block(self.columns(inputs), self.kernels, self.basis)


def _centred(kernel: Floats, shares: Floats, least_variance: float = 0.0) -> Floats:
    """The covariance of the same functions less their mean over the rows, scaled to a mean variance of 1."""
    centring = np.eye(len(shares)) - shares
    centred = centring @ kernel @ centring.T
    return np.asarray(centred / max(float(shares @ centred.diagonal()), least_variance))


def _steps(count: int) -> Floats:
    """A random walk along the knots."""
    places = np.linspace(0, 1, count)
    return np.minimum.outer(places, places)


def _bends(count: int) -> Floats:
    places = np.linspace(0, 1, count)
    return np.asarray(np.exp(-0.5 * (np.subtract.outer(places, places) / BEND_LENGTH) ** 2))


def _line(knots: list[float], shares: Floats) -> Floats:
    x = (np.array(knots) - knots[0]) / (knots[-1] - knots[0])
    x -= shares @ x
    return np.asarray(x / max(float(np.sqrt(shares @ x**2)), LEAST_SPREAD))


def _with_curve_prior(piece: Piece, shares: Floats, spikes: Floats) -> Piece:
    """`shares` are those of the rows at each knot."""
    knots = piece.term.factors[0].knots
    line, count = _line(knots, shares), len(knots)
    if count == 2:
        return replace(piece, kernels=[Kernel("line")], basis=line[:, None])
    centring = np.eye(count) - shares
    kernels = {"line": np.outer(line, line), "steps": _centred(_steps(count), shares)}
    if count >= FEWEST_KNOTS_TO_BEND:
        kernels |= {"bends": _centred(_bends(count), shares), "codes": centring @ centring.T}
        if (is_spike := np.isin(knots, spikes)).any():
            kernels["spike"] = centring @ np.diag(1.0 * is_spike) @ centring.T
    # Centred curves span one direction fewer than the knots. In these coordinates, `steps` is the identity.
    sizes, directions = np.linalg.eigh(kernels["steps"])
    roots, directions = np.sqrt(sizes[1:]), directions[:, 1:]
    inverse = directions / roots
    own = [Kernel(kind, inverse.T @ kernel @ inverse) for kind, kernel in kernels.items()]
    return replace(piece, kernels=own, basis=directions * roots)


def _smoothest(kernel: Floats, shares: Floats) -> Floats:
    """The few functions that carry most of a centred kernel over the rows, each scaled by its prior deviation."""
    root = np.sqrt(shares)
    sizes, directions = np.linalg.eigh(root[:, None] * kernel * root)
    kept = np.argsort(-sizes)[: min(PAIR_SHAPES, np.count_nonzero(sizes > 1e-9))]
    return np.asarray((kernel * root) @ directions[:, kept] / np.sqrt(sizes[kept]))


class ColumnPieces:
    """What one feature can add to the model. None of it sees the outcome."""

    def __init__(self, feature: Feature, inputs: Inputs, counts: Floats | None, most_knots: int) -> None:
        self.feature, self._inputs, self._counts = feature, inputs, counts
        self.main_effects: list[Piece] = []
        name, values = feature.column, inputs.values[feature.column]
        if feature.levels:
            each_alone = list(range(len(feature.levels)))
            self.main_effects.append(self._piece(Factor(column=name, kind="bins", bin_of_level=each_alone), "levels"))
            return
        known: Rows = inputs.absent[name] == 0 if feature.nullable else slice(None)
        self._spread = Spread.of(values[known], None if counts is None else counts[known])
        self._knots = curve_knots(self._spread, most_knots)
        if len(self._knots) > 1:
            curve = self._piece(Factor(column=name, kind="curve", knots=self._knots), "line")
            self.main_effects.append(_with_curve_prior(curve, self._shares(curve), self._spread.spikes))
        if feature.nullable:
            self.main_effects.append(self._piece(Factor(column=name, kind="missing"), "missing"))

    def _piece(self, factor: Factor, kind: str) -> Piece:
        return Piece(Term(factors=[factor]), {factor.column: self.feature}, [Kernel(kind)])

    def _shares(self, piece: Piece) -> Floats:
        """Of the rows, at each of the piece's knots or bins."""
        columns = piece.columns(self._inputs)
        totals = (np.ones(columns.shape[0]) if self._counts is None else self._counts) @ columns
        return np.asarray(totals / totals.sum())

    def margin(self) -> Piece | None:
        """The column as it enters a pair: a coarse factor, with centred functions of it that are scaled by their prior.

        None for a number whose only news is whether it is missing.
        """
        name, levels = self.feature.column, self.feature.levels
        if levels:
            # The commonest levels stand alone, and the rest together.
            sizes = sum_by(self._inputs.values[name], self._counts, len(levels))
            ranks = np.argsort(np.argsort(-sizes, kind="stable"))
            factor = Factor(column=name, kind="bins", bin_of_level=np.minimum(ranks, PAIR_GROUPS - 1).tolist())
            kernel = np.eye(min(len(levels), PAIR_GROUPS))
        elif len(knots := pair_knots(self._spread, self._knots, PAIR_KNOTS)) > 1:
            factor, kernel = Factor(column=name, kind="curve", knots=knots), _steps(len(knots))
        else:
            return None
        piece = self._piece(factor, "pair")
        shares = self._shares(piece)
        return replace(piece, basis=_smoothest(_centred(kernel, shares, LEAST_PAIR_VARIANCE), shares))


def pair_piece(first: Piece, second: Piece) -> Piece:
    """Products of two margins' centred functions, so that the pair holds nothing that a main effect could."""
    assert first.basis is not None
    assert second.basis is not None
    term = Term(factors=first.term.factors + second.term.factors)
    return Piece(term, first.features | second.features, first.kernels, np.asarray(np.kron(second.basis, first.basis)))
