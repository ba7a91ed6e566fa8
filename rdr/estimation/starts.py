"""Informed starting subspaces. None is random, and all turn with the coordinates."""

import numpy as np

from rdr._parallel import share
from rdr._typing import Array
from rdr.estimation.response import mid_ranks
from rdr.estimation.whitening import Whitened
from rdr.kernels import Gaussian

ANCHORS = 75  # Rows at which gradients are taken.
WAVES = np.arange(1, 5)


def candidates(white: Whitened, ndim: int) -> list[Array]:
    """Return orthonormal p x ndim bases that are likely to lie near the best one.

    All come from a few functions of the response's rank. The first is spanned by their local
    gradients, which find most links. The others use their first and second inverse moments, which
    do better where the dependence is faint.
    """
    z, weights = white.z, white.counts * white.trust
    n, p = z.shape
    if white.sample.categorical:
        levels = white.sample.levels
        features = (levels[:, None] == np.arange(levels.max() + 1)).astype(float)
    else:
        ranks = mid_ranks(white.sample.levels, weights)
        features = np.cos(np.pi * np.outer(ranks, WAVES)) / np.sqrt(WAVES)
    features -= weights @ features / weights.sum()

    anchors = white.deal(max(n // ANCHORS, 1))[0]
    metric = np.eye(p) / (0.6 * np.sqrt(p))
    for _ in range(3):
        strengths, axes = _spectrum(_gradient_products(z, features, weights, anchors, metric))
        # Neighbourhoods narrow along the leading axes and widen along the rest.
        emphasis = np.clip(strengths / max(strengths[ndim - 1], 1e-300), 1e-12, 1)
        metric = axes * np.sqrt(emphasis / emphasis.sum()) / (0.45 * (n / 300) ** (-1 / (ndim + 4)))

    weighted = features.T * (weights / weights.sum())
    means = weighted @ z
    seconds = [(z.T * feature) @ z for feature in weighted]
    first = means.T @ means
    both = first + sum(second @ second for second in seconds) / 2
    bases = [axes[:, :ndim], _spectrum(both)[1][:, :ndim]]
    if ndim < min(len(means), white.sample.levels.max() + 1):
        bases.append(_spectrum(first)[1][:, :ndim])
    if 1 < ndim < p:
        bases.append(axes[:, [*range(ndim - 1), ndim]])
    return bases


def in_order(white: Whitened, basis: Array) -> Array:
    """Rotate a basis so that its variates depend less and less on the response.

    Dependence is measured by how the variates' means and, to a lesser extent, their second
    moments vary with the response's rank.
    """
    weights = white.counts * white.trust
    weights = weights / weights.sum()
    variates, levels = white.z @ basis, white.sample.levels
    if not white.sample.categorical:
        levels = (mid_ranks(levels, weights) * 6).astype(int)
    variates = variates - weights @ variates
    overall = (variates.T * weights) @ variates
    matrix = np.zeros_like(overall)
    for level in np.unique(levels):
        inside, shares = variates[levels == level], weights[levels == level]
        mass = shares.sum() + 1e-300
        mean, second = shares @ inside / mass, (inside.T * shares) @ inside / mass - overall
        matrix += mass * (np.outer(mean, mean) + second @ second / 4)
    return basis @ _spectrum(matrix)[1]


def _spectrum(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], vectors[:, ::-1]


def _gradient_products(
    z: Array, features: Array, weights: Array, anchors: Array, metric: Array
) -> Array:
    """Return the sum of outer products of the features' local-linear gradients."""
    n, p = z.shape
    points = z @ metric
    lengths = np.einsum("ij,ij->i", points, points)
    squares = np.maximum(lengths[anchors, None] + lengths - 2 * points[anchors] @ points.T, 0)
    near = Gaussian().value_and_decay(squares)[0] * weights
    columns = np.concatenate([np.ones((1, n)), z.T, features.T])
    # The normal equations are symmetric, so each product of two columns is summed once.
    first, second = np.nonzero(np.arange(p + 1)[:, None] <= np.arange(len(columns)))
    sums, size = np.empty((len(near), p + 1, len(columns))), max(100_000 // n, 100)

    def fill(start: int) -> None:
        i, j = first[start : start + size], second[start : start + size]
        sums[:, i, j] = near @ (columns[i] * columns[j]).T

    share(fill, range(0, len(first), size))
    i, j = first[second <= p], second[second <= p]
    sums[:, j, i] = sums[:, i, j] + ((i == j) & (i > 0))  # With a ridge on the slopes.
    sums[:, 0, 0] += 1e-9
    slopes = np.linalg.solve(sums[..., : p + 1], sums[..., p + 1 :])[:, 1:]
    mass = sums[:, 0, 0]
    slopes *= np.sqrt(np.minimum(mass / np.sort(mass)[len(mass) // 2], 1))[:, None, None]
    stacked = slopes.transpose(1, 0, 2).reshape(p, -1)
    return stacked @ stacked.T
