"""A design matrix whose many-level columns stay as codes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints, Rows, sum_by
from app.numerics.compact import Compact, sparse_columns
from app.numerics.threads import WORTH_A_THREAD, parallel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

R = TypeVar("R")
BLOCK_CELLS = 2**19
LEAST_BLOCK_ROWS = 2**12
MOST_BLOCK_ROWS = 2**15
FEW_COLUMNS = 3
MANY_LEVELS = 100
WIDE = 300  # Columns.
MOSTLY_SPARSE = 0.5  # Of the dense columns.
EXTREME = 1e4  # A value this many times its column's typical spread from the centre.


@dataclass(frozen=True)
class Coded:
    """`width` columns, of which each row has at most one that is not zero. The code `width` means none."""

    codes: Ints
    width: int
    values: Floats | None = None  # Ones, if not given.

    def scaled(self, vector: Floats) -> Floats:
        return vector if self.values is None else vector * self.values

    def sums(self, vector: Floats) -> Floats:
        return sum_by(self.codes, self.scaled(vector), self.width + 1)[:-1]

    def to_sparse(self) -> "csr_array":
        from scipy.sparse import csr_array

        height = len(self.codes)
        cells = self.scaled(np.ones(height)), self.codes, np.arange(height + 1)
        return csr_array(cells, (height, self.width + 1))[:, :-1]


@dataclass(frozen=True)
class Matrix:
    """X, of shape (height, width): the rows of `dense` are its first columns, and the coded ones follow."""

    dense: Floats
    coded: tuple[Coded, ...] = ()
    has_extremes: bool = False  # Whether some dense cells may dwarf the rest, which are of about unit size.

    @property
    def height(self) -> int:
        return int(self.dense.shape[1])

    @property
    def width(self) -> int:
        return len(self.dense) + sum(part.width for part in self.coded)

    def parts(self) -> Iterator[tuple[slice, Coded]]:
        """Each coded part, with the columns that it spans."""
        start = len(self.dense)
        for part in self.coded:
            yield slice(start, start + part.width), part
            start += part.width

    @cached_property
    def diagonal_block(self) -> slice | None:
        """The columns of the widest coded part, if they are many. Their block of any gram matrix is diagonal."""
        spans = [span for span, part in self.parts() if part.width >= MANY_LEVELS]
        return max(spans, key=lambda span: span.stop - span.start, default=None)

    @cached_property
    def reach(self) -> Floats | float:
        """The size of each column's values: 1, or that of its most extreme."""
        if not self.has_extremes:
            return 1.0
        largest = np.ones(self.width)
        largest[: len(self.dense)] = np.abs(self.dense).max(axis=1, initial=0)
        return np.where(largest > EXTREME, largest, 1.0)

    @cached_property
    def tamed(self) -> "Matrix":
        """With each extreme row scaled down to unit size, which changes neither the rank nor any margin's sign."""
        if not self.has_extremes:
            return self
        largest = np.abs(self.dense).max(axis=0)
        factors = 1 / np.where(largest > EXTREME, largest, 1.0)
        return Matrix(self.dense * factors, tuple(Coded(p.codes, p.width, p.scaled(factors)) for p in self.coded))

    @cached_property
    def compact(self) -> Compact:
        return Compact.of(self.dense, [part.to_sparse().T.tocsr() for part in self.coded])

    @cached_property
    def _is_sparse(self) -> bool:
        """Whether products are much cheaper in the compact form, which needs an intercept."""
        if len(self.dense) < WIDE or self.height < WIDE or not (self.dense[0] == 1).all():
            return False
        is_sparse, _ = sparse_columns(self.dense)
        return bool(is_sparse.mean() > MOSTLY_SPARSE)

    def take(self, rows: Rows) -> "Matrix":
        coded = tuple(Coded(p.codes[rows], p.width, None if p.values is None else p.values[rows]) for p in self.coded)
        if isinstance(rows, slice):
            return Matrix(self.dense[:, rows], coded, self.has_extremes)
        places = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        if len(places) < WORTH_A_THREAD:
            return Matrix(self.dense.take(places, axis=1), coded, self.has_extremes)
        dense = np.empty((len(self.dense), len(places)))
        # Under the default mode, numpy checks each index and writes through a buffer.
        gather = partial(np.take, indices=places, mode="clip")
        parallel(lambda at: gather(self.dense[at], out=dense[at]), range(len(dense)), len(places))
        return Matrix(dense, coded, self.has_extremes)

    def keep(self, columns: Bools) -> "Matrix":
        coded = []
        for span, part in self.parts():
            kept = columns[span]
            if width := int(kept.sum()):
                recode = np.append(np.where(kept, np.cumsum(kept) - 1, width), width)
                coded.append(Coded(recode[part.codes], width, part.values))
        kept = columns[: len(self.dense)]
        return Matrix(self.dense if kept.all() else self.dense[kept], tuple(coded), self.has_extremes)

    @cached_property
    def _blocks(self) -> list[tuple[slice, "Matrix"]]:
        size = int(np.clip(BLOCK_CELLS // len(self.dense), LEAST_BLOCK_ROWS, MOST_BLOCK_ROWS))
        spans = [slice(at, at + size) for at in range(0, max(self.height, 1), size)]
        return [(rows, self.take(rows)) for rows in spans]

    def by_blocks(self, work: Callable[[slice, "Matrix"], R]) -> list[R]:
        """Run `work` on runs of rows that are short enough to stay in the processor's cache."""
        return parallel(lambda block: work(*block), self._blocks)

    def times(self, beta: Floats) -> Floats:
        """X @ beta."""
        if self._is_sparse:
            return self.compact.times(beta)
        return self._plus_coded(beta[: len(self.dense)] @ self.dense, beta)

    def times_keeping_ties(self, beta: Floats) -> Floats:
        """X @ beta, for scores that will be ranked. BLAS's sums for two equal rows can differ in the last bit."""
        return self._plus_coded(np.einsum("i,ij->j", beta[: len(self.dense)], self.dense), beta)

    def _plus_coded(self, product: Floats, beta: Floats) -> Floats:
        for span, part in self.parts():
            product += part.scaled(np.append(beta[span], 0.0).take(part.codes))
        return product

    def times_many(self, betas: Floats) -> Floats:
        """betas @ X.T."""
        product = betas[:, : len(self.dense)] @ self.dense
        for span, part in self.parts():
            product += part.scaled(np.pad(betas[:, span], [(0, 0), (0, 1)]).take(part.codes, axis=1))
        return product

    def sums(self, vector: Floats) -> Floats:
        """X.T @ vector."""
        if self._is_sparse:
            return self.compact.sums(vector)
        dense = self.dense @ vector
        return np.concatenate([dense, *(part.sums(vector) for part in self.coded)]) if self.coded else dense

    def sums_many(self, vectors: Floats) -> Floats:
        """X.T @ vectors.T."""
        dense = np.asarray(sum(self.by_blocks(lambda rows, block: block.dense @ vectors[:, rows].T)))
        return np.concatenate(
            [dense, *(np.array([p.sums(vector) for vector in vectors]).reshape(-1, p.width).T for p in self.coded)]
        )

    def clustered_gram(self, vector: Floats, clusters: Ints) -> Floats:
        """The sum over clusters of s @ s.T, where s is X.T @ vector within the cluster."""
        from scipy import sparse

        size = int(clusters.max()) + 1
        dense = np.array([sum_by(clusters, column * vector, size) for column in self.dense])
        if not self.coded:
            return dense @ dense.T
        parts = [
            sparse.csr_array((p.scaled(vector), (p.codes, clusters)), (p.width + 1, size))[:-1] for p in self.coded
        ]
        coded = sparse.vstack(parts, format="csr")
        cross = coded @ dense.T
        return np.block([[dense @ dense.T, cross.T], [cross, (coded @ coded.T).toarray()]])

    def gram(self, weights: Floats) -> Floats:
        """X.T @ diag(weights) @ X, for weights that are not negative."""
        if self._is_sparse:
            return self.compact.gram(weights)
        return np.asarray(sum(self.by_blocks(lambda rows, block: block.block_gram(weights[rows]))))

    def block_gram(self, weights: Floats) -> Floats:
        """As `gram`, in one piece."""
        if self._is_sparse:
            return self.compact.gram(weights)
        root = np.sqrt(weights)
        scaled = self.dense * root
        # BLAS's symmetric product halves the work, but is slow to start on very few columns.
        # np.dot lets other threads run. The @ operator does so only for a result of over 500 cells.
        dense = np.dot(scaled, scaled.T) if len(scaled) > FEW_COLUMNS else np.array([np.dot(scaled, c) for c in scaled])
        if not self.coded:
            return dense
        from scipy.sparse import csc_array

        count = len(self.dense)
        gram = np.zeros((self.width, self.width))
        gram[:count, :count] = dense
        by_row, starts = np.ascontiguousarray(scaled.T), np.arange(self.height + 1)
        parts = list(self.parts())
        for at, (span, part) in enumerate(parts):
            indicator = csc_array((part.scaled(root), part.codes, starts), (part.width + 1, self.height))
            gram[span, :count] = np.asarray(indicator @ by_row)[:-1]
            gram[:count, span] = gram[span, :count].T
            own = part.scaled(weights)
            np.fill_diagonal(gram[span, span], part.sums(own))
            for earlier, other in parts[:at]:
                size = other.width + 1
                cells = sum_by(part.codes * size + other.codes, other.scaled(own), (part.width + 1) * size)
                gram[span, earlier] = cells.reshape(-1, size)[:-1, :-1]
                gram[earlier, span] = gram[span, earlier].T
        return gram

    def quadratic(self, form: Floats) -> Floats:
        """x @ form @ x for each row x, with a symmetric form."""
        count = len(self.dense)
        product = form[:count, :count] @ self.dense
        total = np.zeros(self.height)
        parts = list(self.parts())
        for at, (span, part) in enumerate(parts):
            cells = np.zeros((count, part.width + 1))
            cells[:, :-1] = 2 * form[:count, span]
            product += part.scaled(cells.take(part.codes, axis=1))
            own = part.scaled(np.append(np.diag(form)[span], 0.0).take(part.codes))
            for earlier, other in parts[:at]:
                cells = np.zeros((part.width + 1, other.width + 1))
                cells[:-1, :-1] = 2 * form[span, earlier]
                own += other.scaled(cells.take(part.codes * (other.width + 1) + other.codes))
            total += part.scaled(own)
        return np.asarray(total + np.einsum("ij,ij->j", product, self.dense))

    def to_dense(self) -> Floats:
        """X.T in full."""
        rows = [part.scaled(1.0 * (part.codes == np.arange(part.width)[:, None])) for part in self.coded]
        return np.concatenate([self.dense, *rows]) if rows else self.dense

    def to_sparse(self) -> "csr_array":
        """X, without the zeros of its coded columns."""
        from scipy import sparse

        coded = [part.to_sparse() for part in self.coded]
        return sparse.hstack([sparse.csr_array(self.dense.T), *coded], format="csr")
