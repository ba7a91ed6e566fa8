"""Sums over pairs of rows.

Rows stand in a circle, and each is paired with the `reach` rows on either side. A symmetric matrix
over those pairs is stored as an n x reach array: entry ``[i, s]`` belongs to rows ``i`` and
``(i + s + 1) % n``. Each pair is visited once, and every inner loop is contiguous, so it
vectorises. A reach of ``n // 2`` holds all pairs. For even n its last column then repeats itself
after n / 2 entries, and the loops read only the first half.
"""

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array


@inner
def _twice(values: Array, factor: float) -> Array:
    k, n = values.shape
    doubled = np.empty((k, 2 * n))
    for axis in range(k):
        for i in range(n):
            doubled[axis, i] = doubled[axis, n + i] = factor * values[axis, i]
    return doubled


@inner
def _twice_flat(values: Array) -> Array:
    n = values.size
    doubled = np.zeros(2 * n)
    for i in range(n):
        doubled[i] = doubled[n + i] = values[i]
    return doubled


@inner
def _fold(doubled: Array) -> Array:
    k, n = len(doubled), doubled.shape[1] // 2
    sums = np.empty((k, n))
    for axis in range(k):
        for i in range(n):
            sums[axis, i] = doubled[axis, i] + doubled[axis, n + i]
    return sums


@inner
def _count(row: int, n: int, reach: int) -> int:
    """Return how many of a row's pairs are not repeats."""
    return reach - 1 if 2 * reach == n and row >= reach else reach


@compiled
def pair_squares(points: Array, width: float, reach: int) -> Array:
    """Return the squared distances, in widths, between the columns of a k x n array."""
    k, n = points.shape
    squares, doubled = np.empty((n, reach)), _twice(points, 1 / width)
    for i in range(n):
        row, here, there = squares[i], doubled[0, i], doubled[0, i + 1 :]
        for s in range(reach):
            row[s] = (here - there[s]) ** 2
        for axis in range(1, k):
            here, there = doubled[axis, i], doubled[axis, i + 1 :]
            for s in range(reach):
                row[s] += (here - there[s]) ** 2
    return squares


@compiled
def pair_sums(near: Array, alike: Array, joint: Array, marginal: Array) -> Array:
    """Return ``(near * alike) @ joint`` and ``near @ marginal``, as the rows of one array."""
    n, reach = near.shape
    a, b, sums = _twice_flat(joint), _twice_flat(marginal), np.zeros((2, 2 * n))
    for i in range(n):
        ai, bi, aj, bj, close, same = a[i], b[i], a[i + 1 :], b[i + 1 :], near[i], alike[i]
        own_a, own_b, partner_a, partner_b = 0.0, 0.0, sums[0, i + 1 :], sums[1, i + 1 :]
        for s in range(_count(i, n, reach)):
            single, both = close[s], close[s] * same[s]
            own_a += both * aj[s]
            own_b += single * bj[s]
            partner_a[s] += both * ai
            partner_b[s] += single * bi
        sums[0, i] += own_a
        sums[1, i] += own_b
    return _fold(sums)


@compiled
def pair_laplacian(
    slopes: Array, alike: Array, joint: Array, marginal: Array, weights: Array, points: Array
) -> Array:
    """Return a graph Laplacian times the k x n points.

    The edge between i and j is ``c[i, j] + c[j, i]``, where
    ``c[i, j] = slopes[i, j] * (joint[i] * alike[i, j] + marginal[i]) * weights[j]``.
    """
    k, (n, reach) = len(points), slopes.shape
    a, b, w = _twice_flat(joint), _twice_flat(marginal), _twice_flat(weights)
    doubled, sums, edge = _twice(points, 1.0), np.zeros((k, 2 * n)), np.empty(reach)
    for i in range(n):
        ai, bi, wi, aj, bj, wj = a[i], b[i], w[i], a[i + 1 :], b[i + 1 :], w[i + 1 :]
        count, slope, same = _count(i, n, reach), slopes[i], alike[i]
        for s in range(count):
            edge[s] = slope[s] * ((ai * same[s] + bi) * wj[s] + (aj[s] * same[s] + bj[s]) * wi)
        for axis in range(k):
            here, there = doubled[axis, i], doubled[axis, i + 1 :]
            own, partner = 0.0, sums[axis, i + 1 :]
            for s in range(count):
                term = edge[s] * (here - there[s])
                own += term
                partner[s] -= term
            sums[axis, i] += own
    return _fold(sums)
