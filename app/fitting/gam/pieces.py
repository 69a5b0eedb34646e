"""The pieces of an additive model: each is a term of the artifact, with its columns and their prior.

A curve's prior is a sum of kernels, each with a variance of its own, so that the data choose its manner: a straight
line, a smooth bend, steps, unrelated heights as of codes, or a jump at a value that many rows share.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from app.fitting.gam.knots import curve_knots, pair_knots
from app.fitting.spread import Spread
from app.model.artifact import Factor, Feature
from app.model.terms import Curve, Inputs
from app.model.values import Value
from app.numerics.arrays import Floats, Ints, Rows, sum_by
from app.numerics.block_design import Block, Kernel, Singles, even_runs

BEND_LENGTH = 0.3  # Of a smooth bend, as a share of the knots.
LEAST_SPREAD = 0.2  # Of a column's range. A line is scaled by no less, or a rare value would get a huge prior.
LEAST_PAIR_VARIANCE = 0.1  # Likewise for a column in a pair.
FEWEST_KNOTS_TO_BEND = 5
PAIR_KNOTS = 12
PAIR_GROUPS = 8
PAIR_SHAPES = 7  # Of each column: the smoothest functions of it that a pair may use.


@dataclass(frozen=True)
class Piece:
    """One column's curve, bins or blanks, with the prior of their coefficients."""

    factor: Factor
    block: Block

    @cached_property
    def _curve(self) -> Curve:
        return Curve(self.factor)

    def cells(self, inputs: Inputs) -> Iterator[tuple[Value, Value]]:
        """A row is in one or two of the piece's columns. For each: which that is, and the row's value there."""
        factor = self.factor
        if factor.kind == "curve":
            stretch, along = self._curve.place(inputs)
            yield stretch, 1.0 - along
            yield stretch + 1, along
        elif factor.kind == "bins":
            yield np.take(factor.bin_of_level, inputs.values[factor.column]), 1.0
        else:
            yield 0, inputs.absent[factor.column]

    def columns(self, inputs: Inputs) -> sparse.csr_array:
        return _sparse(list(self.cells(inputs)), len(inputs.values[self.factor.column]), self.block.size)

    def functions(self, inputs: Inputs, rows: Ints) -> Singles:
        """The columns of the basis in these rows, of shape (columns, rows)."""
        name, functions = self.factor.column, np.empty((self.block.width, len(rows)), np.float32)
        for run in even_runs(len(rows)):
            functions[:, run] = (self.columns(Inputs({name: inputs.values[name][rows[run]]}, {})) @ self.block.basis).T
        return functions


def _sparse(cells: list[tuple[Value, Value]], height: int, width: int) -> sparse.csr_array:
    places, values = np.empty((height, len(cells)), np.int32), np.empty((height, len(cells)))
    for at, cell in enumerate(cells):
        places[:, at], values[:, at] = cell
    starts = np.arange(0, places.size + 1, len(cells), dtype=np.int32)
    return sparse.csr_array((values.ravel(), places.ravel(), starts), (height, width))


def columns_of(pieces: Sequence[Piece], inputs: Inputs, height: int) -> sparse.csr_array:
    """A column of ones, and then each piece's."""
    cells, width = [(0, 1.0)], 1
    for piece in pieces:
        cells += [(width + place, value) for place, value in piece.cells(inputs)]
        width += piece.block.size
    return _sparse(cells, height, width)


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


def _curve_prior(knots: list[float], shares: Floats, spikes: Floats) -> Block:
    """`shares` are those of the rows at each knot."""
    line, count = _line(knots, shares), len(knots)
    if count == 2:
        return Block(count, [Kernel("line")], line[:, None])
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
    return Block(count, own, directions * roots)


def _smoothest(kernel: Floats, shares: Floats) -> Floats:
    """The few functions that carry most of a centred kernel over the rows, each scaled by its prior deviation."""
    root = np.sqrt(shares)
    sizes, directions = np.linalg.eigh(root[:, None] * kernel * root)
    kept = np.argsort(-sizes)[: min(PAIR_SHAPES, np.count_nonzero(sizes > 1e-9))]
    return np.asarray((kernel * root) @ directions[:, kept] / np.sqrt(sizes[kept]))


def _plain_piece(factor: Factor, size: int, kind: str) -> Piece:
    """With independent coefficients."""
    return Piece(factor, Block(size, [Kernel(kind)]))


def _margin(factor: Factor, kernel: Floats, shares: Floats) -> Piece:
    return Piece(factor, Block(len(shares), [], _smoothest(_centred(kernel, shares, LEAST_PAIR_VARIANCE), shares)))


class ColumnPieces(NamedTuple):
    """What one feature can add to the model. None of it sees the outcome."""

    main_effects: list[Piece]
    # The column as it enters a pair: coarser, with a basis of centred functions that are scaled by their prior. So
    # a pair holds nothing that a main effect could. None for a number whose only news is whether it is missing.
    margin: Piece | None


def _pieces_of_levels(feature: Feature, inputs: Inputs, counts: Floats | None) -> ColumnPieces:
    name, count = feature.column, len(feature.levels)
    each_alone = Factor(column=name, kind="bins", bin_of_level=list(range(count)))
    # In a pair, the commonest levels stand alone, and the rest together.
    sizes = sum_by(inputs.values[name], counts, count)
    groups = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), PAIR_GROUPS - 1)
    grouped, shares = (
        Factor(column=name, kind="bins", bin_of_level=groups.tolist()),
        sum_by(groups, sizes) / sizes.sum(),
    )
    return ColumnPieces([_plain_piece(each_alone, count, "levels")], _margin(grouped, np.eye(len(shares)), shares))


def _pieces_of_number(feature: Feature, inputs: Inputs, counts: Floats | None, most_knots: int) -> ColumnPieces:
    name, values = feature.column, inputs.values[feature.column]
    known: Rows = inputs.absent[name] == 0 if feature.nullable else slice(None)
    spread = Spread.of(values[known], None if counts is None else counts[known])
    total = len(values) if counts is None else counts.sum()

    def shares_at(curve: Factor) -> Floats:
        """Of the rows, at each knot. Those without a value stand at the median."""
        distinct = Inputs({name: np.append(spread.values, feature.median or 0.0)}, {})
        shares = np.append(spread.rows, total - spread.rows.sum()) / total
        stretch, along = Curve(curve).place(distinct)
        size, above = len(curve.knots), shares * along
        return sum_by(stretch, shares - above, size) + sum_by(stretch + 1, above, size)

    main_effects, margin = [], None
    if len(knots := curve_knots(spread, most_knots)) > 1:
        curve = Factor(column=name, kind="curve", knots=knots)
        main_effects.append(Piece(curve, _curve_prior(knots, shares_at(curve), spread.spikes)))
    if feature.nullable:
        main_effects.append(_plain_piece(Factor(column=name, kind="missing"), 1, "missing"))
    if len(knots := pair_knots(spread, knots, PAIR_KNOTS)) > 1:
        coarse = Factor(column=name, kind="curve", knots=knots)
        margin = _margin(coarse, _steps(len(knots)), shares_at(coarse))
    return ColumnPieces(main_effects, margin)


def column_pieces(feature: Feature, inputs: Inputs, counts: Floats | None, most_knots: int) -> ColumnPieces:
    if feature.levels:
        return _pieces_of_levels(feature, inputs, counts)
    return _pieces_of_number(feature, inputs, counts, most_knots)
