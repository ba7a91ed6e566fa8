"""Gradients of local linear regressions, which `OPG` and the Rényi estimator's starts share."""

from collections.abc import Sequence

import numpy as np

from rdr._parallel import thread_map
from rdr._typing import Array
from rdr.kernels import Gaussian
from rdr.sample.whitening import Whitened
from rdr.subspace import spectrum

FIRST_WIDTH = 0.6  # Of the first kernel, in typical distances from the centre.
LEAST_EMPHASIS = 1e-12  # Of an axis in the metric, whose eigenvalue may round below 0.
RIDGE = 1.0  # On the slopes: one imaginary row, which keeps a sparse neighbourhood's finite.
EMPTY = 1e-9  # The weight of a neighbourhood with no row in it.
CHUNK_CELLS = 100_000  # Products of two columns that are formed at once, to stay in the cache.
LEAST_CHUNK = 100  # Columns in a chunk, below which a matrix product is slow.


def gradient_spectrum(
    white: Whitened,
    targets: Array,
    weights: Array,
    anchors: Array,
    ndim: int,
    widths: Sequence[float],
) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of the mean outer product of the targets' gradients.

    The first kernel is round. There is then one more pass for each of `widths`, whose kernel is
    that narrow along the last pass's `ndim` leading axes, and wider along the weaker ones.
    """
    p = white.z.shape[1]
    metric = np.eye(p) / (FIRST_WIDTH * np.sqrt(p))
    values, axes = spectrum(_outer_products(white, targets, weights, anchors, metric))
    for width in widths:
        weakest = max(values[max(ndim - 1, 0)], np.finfo(float).tiny)
        emphasis = np.maximum(np.minimum(values, weakest) / weakest, LEAST_EMPHASIS)
        metric = axes * np.sqrt(emphasis / emphasis.sum()) / width
        values, axes = spectrum(_outer_products(white, targets, weights, anchors, metric))
    return values, axes


def _outer_products(
    white: Whitened, targets: Array, weights: Array, anchors: Array, metric: Array
) -> Array:
    r"""Return the mean of :math:`b b^\top`, for the slopes b of planes around the anchors.

    Row i has the weight :math:`w_i \exp(-|(z_i - a)^\top M|^2 / 2)` at the anchor a, for the
    `metric` M. An anchor counts less if its neighbourhood is lighter than the median one.
    """
    (n, p), points = white.z.shape, white.z @ metric
    lengths = np.einsum("ij,ij->i", points, points)
    squares = np.maximum(lengths[anchors, None] + lengths - 2 * points[anchors] @ points.T, 0)
    near = Gaussian().value_and_decay(squares)[0] * weights
    sums = _cross_products(near, np.vstack([np.ones(n), white.z.T, targets.T]), p + 1)
    grams = sums[..., : p + 1] + np.diag(np.r_[EMPTY, np.full(p, RIDGE)])
    slopes = np.linalg.solve(grams, sums[..., p + 1 :])[:, 1:]
    mass, counted = grams[:, 0, 0], white.weights[anchors]
    typical = np.sort(mass[counted > 0])[np.count_nonzero(counted) // 2]
    support = counted * np.minimum(mass / typical, 1)
    slopes *= np.sqrt(support / support.sum())[:, None, None]
    stacked = slopes.transpose(1, 0, 2).reshape(p, -1)
    return stacked @ stacked.T


def _cross_products(weights: Array, columns: Array, count: int) -> Array:
    """Return the products of the first `count` columns with all, under each row of `weights`."""
    # The square part is symmetric, so each product of two columns is summed once.
    first, second = np.nonzero(np.arange(count)[:, None] <= np.arange(len(columns)))
    sums = np.empty((len(weights), count, len(columns)))
    size = max(CHUNK_CELLS // columns.shape[1], LEAST_CHUNK)

    def fill(start: int) -> None:
        i, j = first[start : start + size], second[start : start + size]
        sums[:, i, j] = weights @ (columns[i] * columns[j]).T

    thread_map(fill, range(0, len(first), size))
    i, j = first[second < count], second[second < count]
    sums[:, j, i] = sums[:, i, j]
    return sums
