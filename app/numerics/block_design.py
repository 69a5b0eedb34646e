"""The design of an additive model: blocks of columns, each a sparse matrix times a small basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.numerics.arrays import Floats
from app.numerics.threads import parallel

WIDE = 64  # Columns. A block with more, and no basis, is never made dense.
CHUNK_ROWS = 2**13
CACHED_CELLS = 5 * 10**7


class Kernel(NamedTuple):
    """One part of a block's prior covariance, which a variance multiplies."""

    kind: str  # Variances of one kind borrow strength from each other.
    matrix: Floats = np.ones(())  # By default, the identity.

    @property
    def is_identity(self) -> bool:
        return not self.matrix.ndim


@dataclass(frozen=True)
class Block:
    """Columns whose coefficients share a normal prior. `basis @ coefficients` gives those of `rows`."""

    rows: sparse.csr_array
    kernels: list[Kernel]
    basis: Floats | None = None  # By default, the identity.

    @property
    def width(self) -> int:
        return int(self.rows.shape[1] if self.basis is None else self.basis.shape[1])

    @property
    def is_wide(self) -> bool:
        return self.basis is None and self.width > WIDE

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients if self.basis is None else self.basis @ coefficients

    @cached_property
    def _transposed(self) -> sparse.csc_array:
        return self.rows.T

    def sums(self, vector: Floats) -> Floats:
        sums = np.asarray(self._transposed @ vector)
        return sums if self.basis is None else sums @ self.basis

    def dense(self, rows: slice) -> Floats:
        some = self.rows if rows.start == 0 and rows.stop >= self.rows.shape[0] else self.rows[rows]
        return np.asarray(some.toarray() if self.basis is None else some @ self.basis)


class BlockDesign:
    """An intercept, and then the blocks."""

    def __init__(self, blocks: Sequence[Block]) -> None:
        self.blocks, self.height = list(blocks), int(blocks[0].rows.shape[0])
        ends = list(accumulate((block.width for block in blocks), initial=1))
        self.spans, self.width = [slice(*pair) for pair in pairwise(ends)], ends[-1]
        self._is_wide = np.repeat([False, *(block.is_wide for block in blocks)], np.diff(ends, prepend=0))
        self._chunks: dict[int, NDArray[np.float32]] = {}

    @property
    def diagonal_block(self) -> slice | None:
        """The widest block, if a row has one column of it at most, so that its part of a Gram matrix is diagonal."""
        wide = [(block.width, at) for at, block in enumerate(self.blocks) if block.is_wide]
        return self.spans[max(wide)[1]] if wide else None

    def times(self, beta: Floats) -> Floats:
        """X @ beta."""
        product = np.full(self.height, beta[0])
        for block, span in zip(self.blocks, self.spans, strict=True):
            product += block.rows @ block.expand(beta[span])
        return product

    def sums(self, vector: Floats) -> Floats:
        """X.T @ vector."""
        return np.concatenate([[vector.sum()], *(block.sums(vector) for block in self.blocks)])

    def _narrow_columns(self, rows: slice) -> NDArray[np.float32]:
        if rows.start in self._chunks:
            return self._chunks[rows.start]
        parts = [block.dense(rows) for block in self.blocks if not block.is_wide]
        ones = np.ones((min(rows.stop, self.height) - rows.start, 1))
        columns = np.concatenate([ones, *parts], axis=1, dtype=np.float32)
        if self.height * columns.shape[1] <= CACHED_CELLS:
            self._chunks[rows.start] = columns
        return columns

    def gram(self, weights: Floats) -> Floats:
        """X.T @ diag(weights) @ X, to single precision: enough for Newton's steps, and twice as fast."""
        wide, narrow = np.flatnonzero(self._is_wide), np.flatnonzero(~self._is_wide)
        root, wide_blocks = np.sqrt(weights), [block.rows for block in self.blocks if block.is_wide]
        wide_rows = sparse.diags_array(root) @ sparse.hstack(wide_blocks, format="csr") if wide_blocks else None

        def products(rows: slice) -> Floats:
            scaled = self._narrow_columns(rows) * root[rows, None].astype(np.float32)
            own = (scaled.T @ scaled).astype(np.float64)
            return own if wide_rows is None else np.concatenate([own, wide_rows[rows].T @ scaled])

        chunks = [slice(at, at + CHUNK_ROWS) for at in range(0, self.height, CHUNK_ROWS)]
        by_narrow = sum(parallel(products, chunks, self.height))
        assert isinstance(by_narrow, np.ndarray)
        if wide_rows is None:
            return by_narrow
        gram = np.empty((self.width, self.width))
        gram[np.ix_([*narrow, *wide], narrow)] = by_narrow
        gram[np.ix_(narrow, wide)] = by_narrow[len(narrow) :].T
        gram[np.ix_(wide, wide)] = (wide_rows.T @ wide_rows).toarray()
        return gram
