"""The design of an additive model: sparse columns times a small basis, and then products of dense columns."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.numerics.arrays import TINY, Bools, Floats, Ints, spans_of, totals
from app.numerics.threads import parallel

WIDE = 64  # Columns. A block with more, and no basis, is never made dense.
WORTH_ELIMINATING = 0.6  # Of all the columns. Inverting around a smaller block costs more than it saves.
RUN_ROWS = 2**13  # At most. So many stay in the processor's cache.
STRIPES = 8  # Of runs. Each keeps a running sum, so neither memory nor rounding depends on the rows or the cores.
SAMPLING_SEED = 8_361_402_957  # Not one that a table might be simulated with, or a column could decide the sample.
ROUNDING = 1e-5  # Of a single-precision Gram matrix's diagonal, added so that it stays positive definite.

Singles = NDArray[np.float32]


class Kernel(NamedTuple):
    """One part of a block's prior covariance, which a variance multiplies."""

    kind: str  # Variances of one kind borrow strength from each other.
    matrix: Floats | None = None  # By default, the identity.


@dataclass(frozen=True)
class Block:
    """`size` sparse columns whose coefficients share a normal prior. They are `basis` times those that are fitted."""

    size: int
    kernels: list[Kernel]
    basis: Floats | None = None  # By default, the identity.

    @property
    def width(self) -> int:
        return self.size if self.basis is None else self.basis.shape[1]

    @property
    def is_wide(self) -> bool:
        return self.basis is None and self.size > WIDE

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients if self.basis is None else self.basis @ coefficients


class Product(NamedTuple):
    """Each of the first's columns times each of the second's, with the first varying fastest.

    Both are of shape (columns, rows). The coefficients are independent, and share one variance.
    """

    first: Singles
    second: Singles

    @property
    def width(self) -> int:
        return len(self.first) * len(self.second)

    def take(self, rows: slice) -> "Product":
        return Product(self.first[:, rows], self.second[:, rows])

    def times(self, coefficients: Floats) -> Floats:
        by_second = coefficients.astype(np.float32).reshape(len(self.second), -1) @ self.first
        return np.asarray(np.einsum("ij,ij->j", by_second, self.second), np.float64)

    def sums(self, vector: Floats) -> Floats:
        scaled = self.second * vector.astype(np.float32)
        return np.asarray(np.vecdot(scaled[:, None], self.first), np.float64).ravel()


def _added(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(totals([first, second]))


def even_runs(height: int) -> list[slice]:
    count = math.ceil(height / RUN_ROWS)
    return [slice(height * at // count, height * (at + 1) // count) for at in range(count)]


@dataclass(frozen=True)
class Run:
    """Some neighbouring rows. Its coefficients are those of the columns as they stand, with no basis."""

    rows: slice
    matrix: sparse.csr_array
    products: Sequence[Product] = ()

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.matrix.T

    @cached_property
    def _placed_products(self) -> list[tuple[Product, slice]]:
        spans = spans_of([product.width for product in self.products], self.matrix.shape[1])
        return list(zip(self.products, spans, strict=True))

    def times(self, coefficients: Floats) -> Floats:
        total = np.asarray(self.matrix @ coefficients[: self.matrix.shape[1]])
        for product, span in self._placed_products:
            total += product.times(coefficients[span])
        return total

    def sums(self, vector: Floats) -> Floats:
        return np.concatenate([self._transposed @ vector, *(product.sums(vector) for product in self.products)])

    def grams(self, weights: Floats, is_wide: Bools) -> tuple[Any, ...]:
        """Of the narrow columns and the products. If there are wide ones, also of those by these, and by themselves."""
        rows = np.flatnonzero(weights)
        matrix, roots = self.matrix[rows], np.sqrt(weights[rows]).astype(np.float32)
        values = matrix.data.astype(np.float32) * np.repeat(roots, np.diff(matrix.indptr))
        scaled = sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
        narrow = scaled[:, np.flatnonzero(~is_wide)] if is_wide.any() else scaled
        widths = [product.width for product in self.products]
        dense = np.empty((narrow.shape[1] + sum(widths), len(roots)), np.float32)
        narrow.toarray(out=dense[: narrow.shape[1]].T)
        for (first, second), span in zip(self.products, spans_of(widths, narrow.shape[1]), strict=True):
            crossed = dense[span].reshape(len(second), len(first), len(rows))
            np.multiply((second.take(rows, axis=1) * roots)[:, None], first.take(rows, axis=1), out=crossed)
        own = np.dot(dense, dense.T).astype(np.float64)
        if not is_wide.any():
            return (own,)
        wide = scaled[:, np.flatnonzero(is_wide)].astype(np.float64)
        return own, wide.T @ dense.T, wide.T @ wide


def _interleaved(of_rest: Floats, wide_by_rest: Floats, of_wide: sparse.csr_array, *, wide: Ints) -> Floats:
    """One Gram matrix from the three of `Run.grams`, with the wide columns in their places."""
    size = len(of_rest) + len(wide)
    gram, rest = np.empty((size, size)), np.delete(np.arange(size), wide)
    gram[np.ix_(rest, rest)], gram[np.ix_(rest, wide)] = of_rest, wide_by_rest.T
    gram[np.ix_(wide, rest)], gram[np.ix_(wide, wide)] = wide_by_rest, of_wide.toarray()
    return gram


@dataclass(frozen=True)
class BlockDesign:
    """An intercept, the blocks, and any products. The runs' matrices have a column of ones, then each block's."""

    blocks: list[Block]
    runs: list[Run]
    block_basis: sparse.csr_array

    @classmethod
    def of(cls, blocks: list[Block], runs: list[Run]) -> "BlockDesign":
        bases = [sparse.eye_array(block.size) if block.basis is None else block.basis for block in blocks]
        return cls(blocks, runs, sparse.csr_array(sparse.block_diag([np.ones((1, 1)), *bases])))

    @property
    def height(self) -> int:
        return int(self.runs[-1].rows.stop)

    @property
    def width(self) -> int:
        return int(self.spans[-1].stop)

    @cached_property
    def spans(self) -> list[slice]:
        """Of each block's coefficients, and then of each product's."""
        return spans_of(
            [block.width for block in self.blocks] + [product.width for product in self.runs[0].products], 1
        )

    @cached_property
    def kernels(self) -> list[list[Kernel]]:
        """For each span."""
        return [block.kernels for block in self.blocks] + [[Kernel("product")] for _ in self.runs[0].products]

    @cached_property
    def basis(self) -> sparse.csr_array:
        """Takes the fitted coefficients to those of the runs."""
        if products := self.width - self.block_basis.shape[1]:
            return sparse.block_diag([self.block_basis, sparse.eye_array(products)], format="csr")
        return self.block_basis

    @cached_property
    def diagonal_block(self) -> slice | None:
        """A wide block that is most of the design. A row is in one of its columns, so its own products are diagonal."""
        for block, span in zip(self.blocks, self.spans, strict=False):
            if block.is_wide and block.size > WORTH_ELIMINATING * self.width:
                return span
        return None

    def with_products(self, products: list[Product]) -> "BlockDesign":
        runs = [Run(run.rows, run.matrix, [product.take(run.rows) for product in products]) for run in self.runs]
        return replace(self, runs=runs)

    def take(self, rows: Ints) -> "BlockDesign":
        """The blocks alone, in these rows, which must be in order."""
        if len(rows) == self.height:
            return self.with_products([])
        by_run = np.split(rows, np.searchsorted(rows, [run.rows.start for run in self.runs[1:]]))
        parts = [run.matrix[own - run.rows.start] for run, own in zip(self.runs, by_run, strict=True)]
        matrix = sparse.vstack(parts, format="csr")
        return replace(self, runs=[Run(own, matrix[own]) for own in even_runs(len(rows))])

    def totals(self, work: Callable[[Run], tuple[Any, ...]]) -> list[Any]:
        """The sum over the runs, at each place of the tuples."""

        stripes = [self.runs[at::STRIPES] for at in range(min(STRIPES, len(self.runs)))]
        return totals(parallel(lambda stripe: reduce(_added, map(work, stripe)), stripes, self.height))

    def times(self, beta: Floats) -> Floats:
        """X @ beta."""
        coefficients = self.basis @ beta
        return np.concatenate(parallel(lambda run: run.times(coefficients), self.runs, self.height))

    def column_sums(self, vector: Floats) -> Floats:
        """Of the runs' columns, each row times its entry of the vector."""
        (sums,) = self.totals(lambda run: (run.sums(vector[run.rows]),))
        return np.asarray(sums)

    def sums(self, vector: Floats) -> Floats:
        """X.T @ vector."""
        return np.asarray(self.column_sums(vector) @ self.basis)

    def sampled(self, weights: Floats, about: int) -> Floats:
        """Weights with nearly the same Gram matrix, of which only about so many are not zero.

        A row's chance is its share of each of its columns, so a rare level or a heavy row is always kept.
        """
        if self.height <= about:
            return weights
        blocks = self.with_products([])
        per_weight = 1 / np.maximum(blocks.column_sums(weights), TINY)
        shares = weights * np.concatenate(parallel(lambda run: run.times(per_weight), blocks.runs, self.height))
        chances = np.minimum(shares * (about / shares.sum()), 1)
        is_kept = np.random.default_rng(SAMPLING_SEED).random(self.height) < chances
        return np.asarray(is_kept * weights / np.maximum(chances, TINY))

    def gram(self, weights: Floats) -> Floats:
        """X.T @ diag(weights) @ X, to single precision: enough for Newton's steps, and twice as fast."""
        is_wide = np.repeat([False, *(own.is_wide for own in self.blocks)], [1, *(own.size for own in self.blocks)])
        gram, *of_wide = self.totals(lambda run: run.grams(weights[run.rows], is_wide))
        if of_wide:
            gram = _interleaved(gram, *of_wide, wide=np.flatnonzero(is_wide))
        np.fill_diagonal(gram, gram.diagonal() * (1 + ROUNDING))
        return np.asarray(self.basis.T @ (self.basis.T @ gram).T)
