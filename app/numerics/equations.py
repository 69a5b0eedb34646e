"""Sums of squares and products for several equations on one design matrix.

Their coefficients run column by column, and within a column equation by equation.
"""

from collections.abc import Callable

import numpy as np

from app.numerics.arrays import Floats, Ints, sum_by
from app.numerics.matrix import Matrix

# Multiplying the columns out pays with at most so many for each pair of equations, of which so many are coded.
COLUMNS_PER_PAIR = 4
FEW_LEVELS = 30
CHUNK_CELLS = 2**17
LEAST_CHUNK_ROWS = 256
HELD_CELLS = 2**22  # Of the weights, or of the clusters' sums, at a time.

PairWeights = Callable[[slice], Floats]  # For some rows: a weight for each pair of equations, as `pair_products`.


def pair_products(first: Floats, second: Floats) -> Floats:
    """first[j] * second[k] for each k <= j, in the order of `np.tril_indices`."""
    products, start = np.empty((len(first) * (len(first) + 1) // 2, first.shape[1])), 0
    for at, row in enumerate(first):
        np.multiply(row, second[: at + 1], out=products[start : start + at + 1])
        start += at + 1
    return products


def pair_places(count: int) -> Ints:
    """Where the pair (j, k) stands among the `pair_products` of so many."""
    places, (first, second) = np.empty((count, count), np.intp), np.tril_indices(count)
    places[first, second] = places[second, first] = np.arange(len(first))
    return places


def _signed_gram(matrix: Matrix, weights: Floats) -> Floats:
    gram = np.zeros((matrix.width, matrix.width))
    for sign in (1, -1):
        if (part := np.maximum(sign * weights, 0)).any():
            gram += sign * matrix.block_gram(part)
    return gram


def _pair_by_pair(matrix: Matrix, pairs: int, weights: PairWeights) -> Floats:
    grams, size = np.zeros((pairs, matrix.width, matrix.width)), HELD_CELLS // pairs
    for at in range(0, matrix.height, size):
        rows = slice(at, at + size)
        some = matrix if matrix.height <= size else matrix.take(rows)
        for gram, own in zip(grams, weights(rows), strict=True):
            gram += _signed_gram(some, own)
    return grams


def _all_pairs_at_once(matrix: Matrix, pairs: int, weights: PairWeights) -> Floats:
    """The columns are multiplied out once, for every pair of equations."""
    sums = np.zeros((pairs, matrix.width * (matrix.width + 1) // 2))
    size = max(LEAST_CHUNK_ROWS, CHUNK_CELLS // sum(sums.shape))
    for at in range(0, matrix.height, size):
        rows = slice(at, at + size)
        columns = matrix.take(rows).to_dense()
        sums += np.dot(weights(rows), pair_products(columns, columns).T)
    return sums[:, pair_places(matrix.width)]


def block_grams(matrix: Matrix, equations: int, weights: PairWeights) -> Floats:
    """The matrix whose entries for equations j and k are X.T @ diag(their weights) @ X, in one piece."""
    width, pairs = matrix.width, equations * (equations + 1) // 2
    is_narrow = width <= COLUMNS_PER_PAIR * pairs and width - len(matrix.dense) <= FEW_LEVELS
    grams = (_all_pairs_at_once if is_narrow else _pair_by_pair)(matrix, pairs, weights)
    return grams[pair_places(equations)].transpose(2, 0, 3, 1).reshape(width * equations, -1)


def grams(matrix: Matrix, equations: int, weights: PairWeights) -> Floats:
    """As `block_grams`, a block of rows at a time."""

    def work(rows: slice, block: Matrix) -> Floats:
        def own_weights(within: slice) -> Floats:
            start, stop, _ = within.indices(block.height)
            return weights(slice(rows.start + start, rows.start + stop))

        return block_grams(block, equations, own_weights)

    return np.asarray(sum(matrix.by_blocks(work)))


def _cluster_sums(matrix: Matrix, vector: Floats, clusters: Ints, size: int) -> Floats:
    """X.T @ vector within each cluster, as columns."""
    dense = [sum_by(clusters, column * vector, size) for column in matrix.dense]
    coded = [
        sum_by(part.codes * size + clusters, part.scaled(vector), (part.width + 1) * size).reshape(-1, size)[:-1]
        for part in matrix.coded
    ]
    return np.vstack([*dense, *coded])


def score_products(matrix: Matrix, residuals: Floats, clusters: Ints | None) -> Floats:
    """The sum of s @ s.T over the clusters, or else the rows, where s holds X.T @ residuals for each equation."""
    if clusters is None:
        return grams(matrix, len(residuals), lambda rows: pair_products(residuals[:, rows], residuals[:, rows]))
    width = matrix.width * len(residuals)
    products, count = np.zeros((width, width)), int(clusters.max()) + 1
    size = min(count, HELD_CELLS // width)
    for first in range(0, count, size):
        rows = np.flatnonzero((clusters >= first) & (clusters < first + size))
        some, numbers = matrix.take(rows), clusters[rows].astype(np.intp) - first
        sums = np.stack([_cluster_sums(some, own[rows], numbers, size) for own in residuals], axis=1).reshape(width, -1)
        products += sums @ sums.T
    return products
