"""A wide design matrix in which each column that nearly always has one value is kept as its departures from it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from app.numerics.arrays import Bools, Floats, Ints, evenly_spaced

if TYPE_CHECKING:
    from scipy.sparse import csr_array

GLANCE_ROWS = 100
MOST_DEPARTURES = 0.1  # Of the rows, in a sparse column.


def sparse_columns(dense: Floats) -> tuple[Bools, Floats]:
    """Which columns, the intercept aside, seem to have one value nearly everywhere; and that value, or else 0."""
    glance = np.sort(dense[:, evenly_spaced(dense.shape[1], GLANCE_ROWS)], axis=1)
    middle = glance[:, glance.shape[1] // 2]
    is_sparse = (glance != middle[:, None]).mean(axis=1) <= MOST_DEPARTURES
    is_sparse[0] = False
    return is_sparse, np.where(is_sparse, middle, 0.0)


@dataclass(frozen=True)
class Compact:
    """X, as its full columns, plus `departures`, plus `usual` in every row. Products take one vector or a stack."""

    full_at: Ints
    full: Floats  # A row for each of those columns.
    departures: "csr_array"  # A row for each column of X. Those of the full columns are empty.
    usual: Floats

    @classmethod
    def of(cls, dense: Floats, coded: list["csr_array"]) -> "Compact":
        """From the parts of X.T, whose first row is the intercept."""
        from scipy import sparse

        is_sparse, usual = sparse_columns(dense)
        at = np.nonzero((dense != usual[:, None]) & is_sparse[:, None])
        own = sparse.csr_array((dense[at] - usual[at[0]], at), dense.shape)
        departures = sparse.vstack([own, *coded], format="csr")
        full = dense[~is_sparse] if is_sparse.any() else dense
        return cls(np.flatnonzero(~is_sparse), full, departures, np.pad(usual, (0, departures.shape[0] - len(usual))))

    def times(self, betas: Floats) -> Floats:
        """betas @ X.T."""
        product = betas[..., self.full_at] @ self.full
        product += (self.departures.T @ betas.T + betas @ self.usual).T
        return product

    def sums(self, vectors: Floats) -> Floats:
        """vectors @ X."""
        sums = np.multiply.outer(vectors.sum(axis=-1), self.usual) + (self.departures @ vectors.T).T
        sums[..., self.full_at] = (self.full @ vectors.T).T
        return np.asarray(sums)

    def gram(self, weights: Floats) -> Floats:
        """X.T @ diag(weights) @ X, for weights that are not negative."""
        root = np.sqrt(weights)
        full, departures = self.full * root, self.departures.multiply(root).tocsr()
        gram = (departures @ departures.T).toarray()
        gram[:, self.full_at] = departures @ full.T
        gram[self.full_at] = gram[:, self.full_at].T
        gram[np.ix_(self.full_at, self.full_at)] = full @ full.T
        # Each column gets back its usual value, which is that many intercepts.
        gram += np.outer(self.usual, gram[0])
        gram += np.outer(gram[:, 0], self.usual)
        return np.asarray(gram)
