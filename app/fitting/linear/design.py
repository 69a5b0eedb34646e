"""The design matrix in the solver's coordinates, and the way back to original units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.errors import InvalidOption, listing, quote
from app.findings import Finding, warning
from app.model.artifact import Feature, Term
from app.model.terms import Inputs, TermLayout
from app.numerics import linear_algebra
from app.numerics.arrays import Bools, Floats, Ints, evenly_spaced
from app.numerics.matrix import EXTREME, WIDE, Coded, Matrix
from app.numerics.threads import parallel
from app.tables.limits import Limits

INTERCEPT_TERM = -1  # In place of a position among the terms.
SMALL_DESIGN = 50_000  # Cells; below this everything is dense.
DENSE_LEVELS = 3
DENSE_INTERACTION = 2 * 10**7  # Cells. Dense columns can be centred, which an interaction with a number may need.
WELL_CONDITIONED = 1e-6  # The share of a column's variance that earlier columns leave.
SMALLEST_DEVIATION = 1e-100  # Much below this, the variance of a coefficient overflows.
GLANCE_ROWS = 1000
ROUNDING = 1e-9  # Values that differ by less than this share of their size count as the same.
ALIASED_LENGTH = 1e-9  # A dense column is left out if earlier ones leave less than this share of its length,
ALIASED_VARIANCE = 1e-10  # and a coded one if they leave less than this share of its variance.
ALIASED_UNDER_PENALTY = 1e-12  # The same share, for any column of a wide design with a penalty.
CENTRING_ERROR = 1e-15  # Of a column's mean.
CONSTANT_DEVIATION = 1e-14  # Of a column's mean.
NEGLIGIBLE_MOVE = 1e-6  # Of the largest.
# The subsample on which the columns' condition is judged first.
LEAST_SAMPLE_ROWS = 2000
SAMPLE_ROWS_PER_COLUMN = 10
WORTH_SAMPLING = 4  # Rows for each that is sampled.
# The memory that a fit needs beside its design.
FLOAT_BYTES = 8
WORKING_VECTORS = 20
WORKING_MATRICES = 20


@dataclass(frozen=True)
class Design:
    """A standardised design matrix. The arrays have an entry for each of its columns, the intercept first."""

    matrix: Matrix
    term: Ints
    position: Ints  # Among the term's columns.
    mean: Floats  # Or the median, if extreme values would drag the mean far from all other rows.
    deviation: Floats
    scale: Floats  # What the column was divided by.
    whitening: Floats | None = None  # If the dense columns were then made orthogonal: the matrix that did it.

    @property
    def slopes(self) -> int:
        """The number of coefficients, the intercept aside."""
        return self.matrix.width - 1

    @cached_property
    def order(self) -> Ints:
        """The matrix's columns in the order of the coefficient table."""
        return np.lexsort((self.position, self.term))

    def keep(self, kept: Bools) -> "Design":
        return Design(
            self.matrix.keep(kept),
            self.term[kept],
            self.position[kept],
            self.mean[kept],
            self.deviation[kept],
            self.scale[kept],
        )

    @cached_property
    def to_centred(self) -> Floats:
        """Takes the solver's coefficients to the log-odds at the columns' means, then the slopes, in table order."""
        count = len(self.matrix.dense)
        mapping = np.diag(1 / self.scale)
        mapping[0, count:] = self.mean[count:] / self.scale[count:]
        if self.whitening is not None:
            mapping[:, :count] = mapping[:, :count] @ self.whitening
        return mapping[self.order]

    @cached_property
    def to_original(self) -> Floats:
        """As `to_centred`, with the intercept first."""
        mapping = self.to_centred.copy()
        mapping[0] -= self.mean[self.order][1:] @ mapping[1:]
        return mapping

    def centred_sums(self, sums: Floats) -> Floats:
        """Takes X.T @ v, as columns, from the solver's coordinates to centred original ones in table order."""
        count = len(self.matrix.dense)
        sums = sums.copy()
        if self.whitening is not None:
            sums[:count] = np.linalg.solve(self.whitening.T, sums[:count])
        sums *= self.scale[:, None]
        sums[count:] -= np.outer(self.mean[count:], sums[0])
        return sums[self.order]

    def touched_by(self, directions: Floats) -> Bools:
        """Which rows of the coefficient table, the intercept aside, change along any of the directions."""
        moves = np.abs(self.to_centred @ directions) * self.scale[self.order, None]
        moves[0] = 0
        return np.asarray((moves > NEGLIGIBLE_MOVE * moves.max(axis=0, initial=0)).any(axis=1))

    def dependent(self, gram: Floats, floor: Floats) -> Bools:
        """The matrix's columns that those earlier in the coefficient table determine."""
        dependent = np.empty(len(gram), np.bool_)
        dependent[self.order] = linear_algebra.dependent_columns(
            gram[np.ix_(self.order, self.order)], floor[self.order]
        )
        return dependent


def _is_dense(layout: TermLayout, height: int, total_width: int) -> bool:
    if not layout.categorical or layout.width <= DENSE_LEVELS or height * total_width <= SMALL_DESIGN:
        return True
    return bool(layout.numeric) and height * layout.width <= DENSE_INTERACTION


def _coded(layout: TermLayout, inputs: Inputs) -> list[tuple[Coded, Ints, float]]:
    """For each numeric column of the term: its codes, the positions that they stand for, and its scale."""
    combination, parts = layout.combination(inputs), []
    for positions, column in zip(layout.positions, layout.columns(inputs), strict=True):
        used = positions >= 0
        codes = np.where(used, np.cumsum(used) - 1, used.sum())[combination]
        scale = 1.0 if column is None else float(np.sqrt(np.mean(np.square(column)))) or 1.0
        parts.append(
            (Coded(codes, int(used.sum()), None if column is None else column / scale), positions[used], scale)
        )
    return parts


def _middle_and_spread(column: Floats) -> tuple[float, float]:
    """The median of some rows, and the median distance from it among those that differ from it, or else 0."""
    glance = np.sort(column[evenly_spaced(len(column), GLANCE_ROWS)])
    middle = glance[len(glance) // 2]
    distances = np.sort(np.abs(glance[glance != middle] - middle))
    return float(middle), float(distances[(len(distances) - 1) // 2]) if len(distances) else 0.0


def _standardise(column: Floats, mass: Floats | None, out: Floats) -> tuple[float, float, float]:
    """Write the column centred and scaled, and give its centre, standard deviation and scale.

    Where a few extreme values make up the deviation, it would squeeze all the others into rounding error. The column
    is then centred and scaled by those others.
    """
    total = len(column) if mass is None else mass.sum()
    centre = float((column.sum() if mass is None else column @ mass) / total)
    np.subtract(column, centre, out=out)
    deviation = float(np.sqrt(out @ (out if mass is None else out * mass) / total))
    scale = deviation = deviation or float(np.abs(out).max())  # Squares can underflow.
    middle, spread = _middle_and_spread(column)
    if ROUNDING * abs(middle) < spread < deviation / EXTREME and spread > SMALLEST_DEVIATION:
        centre, scale = middle, spread
        np.subtract(column, centre, out=out)
    out *= 1 / max(scale or 1, SMALLEST_DEVIATION)
    return centre, deviation, scale or 1.0


def _standardised(
    terms: list[Term], features: dict[str, Feature], inputs: Inputs, mass: Floats, limits: Limits
) -> Design:
    layouts, height, total = [TermLayout(term, features) for term in terms], len(mass), mass.sum()
    width = 1 + sum(layout.width for layout in layouts)
    dense_terms = [at for at, layout in enumerate(layouts) if _is_dense(layout, height, width)]
    starts = np.cumsum([1, *(layouts[at].width for at in dense_terms)])
    vectors = starts[-1] + len(features) + WORKING_VECTORS
    limits.check_memory(FLOAT_BYTES * (height * vectors + WORKING_MATRICES * width * width))
    dense, means, deviations = np.empty((starts[-1], height)), np.ones(starts[-1]), np.zeros(starts[-1])
    dense[0] = 1
    scales, uneven_mass = np.ones(starts[-1]), None if (mass == 1).all() else mass

    def fill(place: int) -> None:
        layout, first_row = layouts[dense_terms[place]], int(starts[place])
        plain = not layout.categorical and layout.width == 1
        for row, column in enumerate(layout.columns(inputs) if plain else layout.dense(inputs, height), first_row):
            means[row], deviations[row], scales[row] = _standardise(column, uneven_mass, dense[row])

    parallel(fill, range(len(dense_terms)), height)
    term = [[INTERCEPT_TERM], *([at] * layouts[at].width for at in dense_terms)]
    position: list[Ints] = [np.zeros(1, np.intp), *(np.arange(layouts[at].width) for at in dense_terms)]
    mean, deviation, scale, coded = [means], [deviations], [scales], []
    for at in sorted(set(range(len(terms))) - set(dense_terms)):
        for part, positions, size in _coded(layouts[at], inputs):
            first, second = part.sums(mass) / total, part.sums(part.scaled(mass)) / total
            coded.append(part)
            term.append([at] * part.width)
            position.append(positions)
            mean.append(first * size)
            deviation.append(np.sqrt(np.maximum(second - first**2, 0)) * size)
            scale.append(np.full(part.width, size))
    join = np.concatenate
    matrix = Matrix(dense, tuple(coded), has_extremes=bool((scales < deviations).any()))
    design = Design(matrix, join(term), join(position), join(mean), join(deviation), join(scale))
    if (overflowing := design.term[~np.isfinite(design.deviation)]).size:
        raise InvalidOption(f"The values of {quote(terms[overflowing[0]].name)} are too large. Rescale the column.")
    if (vanishing := design.term[design.scale < SMALLEST_DEVIATION]).size:
        raise InvalidOption(f"The values of {quote(terms[vanishing[0]].name)} are too small. Rescale the column.")
    return design


def _is_well_conditioned(matrix: Matrix) -> bool:
    """If a subsample's columns are, those of all the rows are too, unless it misses an extreme row."""
    stride = matrix.height // max(LEAST_SAMPLE_ROWS, SAMPLE_ROWS_PER_COLUMN * matrix.width)
    is_sampled = stride > WORTH_SAMPLING and not matrix.has_extremes
    for some in [matrix.take(np.arange(0, matrix.height, stride)), matrix] if is_sampled else [matrix]:
        gram = some.gram(np.ones(some.height))
        if linear_algebra.is_well_determined(gram, WELL_CONDITIONED * gram.diagonal() * matrix.height / some.height):
            return True
    return False


def _confine_extremes(dense: Floats, mixing: Floats) -> None:
    """Subtract columns from each other until no row is extreme in two, and do the same to the columns of `mixing`.

    Such a row, as under an interaction, would make those columns look identical. This is Gaussian elimination.
    """
    rows, free = np.flatnonzero(np.abs(dense).max(axis=0) > EXTREME), np.arange(1, len(dense))
    while len(free) > 1 and (sizes := np.abs(dense[np.ix_(free, rows)])).max(initial=0) > EXTREME:
        place, row = np.unravel_index(sizes.argmax(), sizes.shape)
        pivot, free = free[place], np.delete(free, place)
        shares = dense[free, rows[row]] / dense[pivot, rows[row]]
        dense[free] -= np.outer(shares, dense[pivot])
        mixing[:, free] -= np.outer(mixing[:, pivot], shares)


def _whitened(design: Design) -> Design:
    """Make nearly dependent columns, such as powers of a year, orthogonal, so that the Hessian can be inverted."""
    matrix = design.matrix
    upper = linear_algebra.triangle(matrix.tamed.dense) / np.sqrt(matrix.height)
    if (upper.diagonal() ** 2).min() <= WELL_CONDITIONED:
        whitening = np.linalg.inv(upper * np.sign(upper.diagonal())[:, None])
    elif matrix.has_extremes:
        whitening = np.eye(len(upper))
    else:
        return design
    whitening[0, 0] = 1
    dense = whitening.T @ matrix.dense
    if matrix.has_extremes:
        _confine_extremes(dense, whitening)
    return replace(design, matrix=replace(matrix, dense=dense), whitening=whitening)


def _without_aliased(design: Design) -> Design:
    matrix, count = design.matrix, len(design.matrix.dense)
    # A column far from zero was rounded before it was centred, so less of it can be trusted.
    floor = (ALIASED_LENGTH + CENTRING_ERROR * np.abs(design.mean / design.scale)[:count]) * np.sqrt(matrix.height)
    kept = np.ones(matrix.width, np.bool_)
    kept[:count] = ~linear_algebra.dependent_by_projection(linear_algebra.triangle(matrix.tamed.dense), floor)
    design = design.keep(kept)
    if design.matrix.coded:
        gram = _whitened(design).matrix.tamed.gram(np.ones(matrix.height))
        design = design.keep(~design.dependent(gram, ALIASED_VARIANCE * gram.diagonal()))
    return design


def _reduced(design: Design, is_penalised: Callable[[int], bool]) -> Design:
    matrix = design.matrix
    varying = (design.deviation > CONSTANT_DEVIATION * np.abs(design.mean)) | (design.term == INTERCEPT_TERM)
    if matrix.width > matrix.height and is_penalised(int(varying.sum()) - 1):
        # With more columns than rows, most are determined by the others by accident; a penalty copes.
        return design.keep(varying)
    if matrix.width >= WIDE and is_penalised(design.slopes):
        # It also copes with an aliased column that rounding hides, so the costly QR factorisation is not needed.
        gram = matrix.tamed.gram(np.ones(matrix.height))
        kept = varying & ~design.dependent(gram, ALIASED_UNDER_PENALTY * gram.diagonal())
        if is_penalised(int(kept.sum()) - 1):
            return design.keep(kept)
    if _is_well_conditioned(design.matrix):
        return design
    design = _without_aliased(design)
    return design if is_penalised(design.slopes) else _whitened(design)


def build_design(
    terms: list[Term],
    features: dict[str, Feature],
    inputs: Inputs,
    mass: Floats,
    limits: Limits,
    is_penalised: Callable[[int], bool],
) -> tuple[Design, list[Finding]]:
    """Standardise the columns, and leave out those that earlier ones determine.

    `is_penalised` says whether a fit of so many slopes will have a penalty.
    """
    full = _standardised(terms, features, inputs, mass, limits)
    design = _reduced(full, is_penalised)
    if design.matrix.width == full.matrix.width:
        return design, []
    if design.matrix.width == 1:
        raise InvalidOption("No term varies among the fitted rows.")
    lost = sorted(set(zip(full.term, full.position, strict=True)) - set(zip(design.term, design.position, strict=True)))
    names = {at: terms[at].column_names(features) for at in {at for at, _ in lost}}
    message = (
        f"Earlier terms fully determine {listing(names[at][position] for at, position in lost)}, so "
        f"{'it is' if len(lost) == 1 else 'they are'} left out. To keep one, name it before the terms that it repeats."
    )
    return design, [warning("aliased_term", message, (column for at, _ in lost for column in terms[at].columns))]
