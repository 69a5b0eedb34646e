"""The rows of some whole clusters, in runs, and the sums over each cluster."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.likelihood import Likelihood
from app.numerics.matrix import Matrix
from app.numerics.threads import parallel

BLOCK_ROWS = 2**13  # About. A larger cluster is a block of its own.
MOST_SUMS = 2**20  # Held at once.


@dataclass(frozen=True)
class ClusterBlock:
    """An array "by row" has the rows on its last axis, and one "by cluster" the clusters."""

    matrix: Matrix
    signs: Floats
    weights: Floats | None
    clusters: Ints  # Their codes.
    sizes: Ints

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def _dense_rows(self) -> Floats:
        return np.ascontiguousarray(self.matrix.dense.T)

    @cached_property
    def _coded_rows(self) -> sparse.csr_array:
        return sparse.hstack([part.to_sparse() for part in self.matrix.coded], format="csr")

    def by_cluster(self, by_row: Floats) -> Floats:
        """The sum over each cluster's rows."""
        return np.add.reduceat(by_row, self._starts, axis=-1)

    def by_row(self, by_cluster: Floats) -> Floats:
        """Each cluster's value, for each of its rows."""
        return np.repeat(by_cluster, self.sizes, axis=-1)

    def outer_sums(self, by_row: Floats, last: Floats) -> Floats:
        """The sum of s @ s.T over the clusters, and over the first axis of the two arrays.

        s is X.T @ by_row within the cluster, followed by the cluster's entry of `last`.
        """
        most = max(1, MOST_SUMS // (len(self.sizes) * len(self.matrix.dense)))
        parts = (self._outer_sums(by_row[at : at + most], last[at : at + most]) for at in range(0, len(last), most))
        return np.asarray(sum(parts))

    def _outer_sums(self, by_row: Floats, last_by_cluster: Floats) -> Floats:
        count, height = by_row.shape
        starts = np.append(self._starts + height * np.arange(count)[:, None], by_row.size)
        summing = sparse.csr_array((by_row.ravel(), np.tile(np.arange(height), count), starts))
        dense, last = summing @ self._dense_rows, last_by_cluster.ravel()
        gram, edge = dense.T @ dense, last @ dense
        if self.matrix.coded:
            coded = summing @ self._coded_rows
            cross = coded.T @ dense
            gram = np.block([[gram, cross.T], [cross, (coded.T @ coded).toarray()]])
            edge = np.concatenate([edge, coded.T @ last])
        return bordered(gram, edge, float(last @ last))


def bordered(matrix: Floats, edge: Floats, corner: float) -> Floats:
    """The symmetric matrix with one more row and column."""
    whole = np.empty((len(edge) + 1, len(edge) + 1))
    whole[:-1, :-1], whole[-1, :-1], whole[:-1, -1], whole[-1, -1] = matrix, edge, edge, corner
    return whole


def cluster_blocks(likelihood: Likelihood, clusters: Ints) -> list[ClusterBlock]:
    """The rows that have weight, in blocks of clusters that need about as many quadrature points as each other.

    Those are clusters of like size; and those with one outcome only are kept apart, since they need many more.
    """
    rows = np.flatnonzero(likelihood.frequencies)
    codes = clusters[rows]
    sizes = np.bincount(codes)
    has_one_outcome = np.abs(sum_by(codes, likelihood.signs[rows])) == sizes
    groups = []
    for kind in (~has_one_outcome, has_one_outcome & (sizes > 0)):
        members = np.flatnonzero(kind)
        members = members[np.argsort(sizes[members], kind="stable")]
        block_numbers = np.cumsum(sizes[members]) // BLOCK_ROWS
        groups += np.split(members, np.flatnonzero(np.diff(block_numbers)) + 1) if len(members) else []
    # A sparse matrix is built by a counting sort, which is several times faster than `argsort`.
    rows_by_cluster = sparse.csr_array((np.ones(len(rows), np.bool_), (codes, rows)))

    def block(members: Ints) -> ClusterBlock:
        own = likelihood.take(rows_by_cluster[members].indices)
        weights = None if (own.frequencies == 1).all() else own.weights
        return ClusterBlock(own.matrix, own.signs, weights, members, sizes[members])

    return parallel(block, groups, len(rows))
