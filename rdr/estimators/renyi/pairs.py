"""Sums over pairs of rows.

Rows stand in a circle, and each is paired with the `reach` rows on either side. A symmetric matrix
over those pairs is stored as a reach x n array: entry ``[s, i]`` belongs to rows ``i`` and
``(i + s + 1) % n``. Each pair is visited once, and every inner loop is long and contiguous, so it
vectorises. A reach of ``n // 2`` holds all pairs. For even n its last row then repeats itself after
n / 2 entries, and the loops read only the first half.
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
def _fold(sums: Array, wrapped: Array) -> Array:
    k, n = sums.shape
    for axis in range(k):
        for i in range(n):
            sums[axis, i] += wrapped[axis, i] + wrapped[axis, n + i]
    return sums


@compiled
def pair_squares(points: Array, width: float, reach: int) -> Array:
    """Return the squared distances, in widths, between the columns of a k x n array."""
    k, n = points.shape
    squares = np.empty((reach, n))
    doubled = _twice(points, 1 / width)
    for s in range(reach):
        row, here, there = squares[s], doubled[0], doubled[0, s + 1 :]
        for i in range(n):
            row[i] = (here[i] - there[i]) ** 2
        for axis in range(1, k):
            here, there = doubled[axis], doubled[axis, s + 1 :]
            for i in range(n):
                row[i] += (here[i] - there[i]) ** 2
    return squares


@compiled
def pair_sums(near: Array, alike: Array, joint: Array, marginal: Array) -> Array:
    """Return ``(near * alike) @ joint`` and ``near @ marginal``, as the rows of one array."""
    n = joint.size
    a, b = _twice_flat(joint), _twice_flat(marginal)
    sums, wrapped = np.zeros((2, n)), np.zeros((2, 2 * n))
    own_a, own_b = sums[0], sums[1]
    for s in range(len(near)):
        count = n // 2 if 2 * s + 2 == n else n
        aj, bj, close, same = a[s + 1 :], b[s + 1 :], near[s], alike[s]
        partner_a, partner_b = wrapped[0, s + 1 :], wrapped[1, s + 1 :]
        for i in range(count):
            both = close[i] * same[i]
            own_a[i] += both * aj[i]
            partner_a[i] += both * a[i]
        for i in range(count):
            own_b[i] += close[i] * bj[i]
            partner_b[i] += close[i] * b[i]
    return _fold(sums, wrapped)


@compiled
def pair_laplacian(
    slopes: Array, alike: Array, joint: Array, marginal: Array, weights: Array, points: Array
) -> Array:
    """Return a graph Laplacian times the k x n points.

    The edge between i and j is ``c[i, j] + c[j, i]``, where
    ``c[i, j] = slopes[i, j] * (joint[i] * alike[i, j] + marginal[i]) * weights[j]``.
    """
    k, n = points.shape
    a, b, w = _twice_flat(joint), _twice_flat(marginal), _twice_flat(weights)
    doubled, sums, wrapped = _twice(points, 1.0), np.zeros((k, n)), np.zeros((k, 2 * n))
    edge = np.zeros(n)
    for s in range(len(slopes)):
        count = n // 2 if 2 * s + 2 == n else n
        aj, bj, wj, slope, same = a[s + 1 :], b[s + 1 :], w[s + 1 :], slopes[s], alike[s]
        for i in range(count):
            edge[i] = slope[i] * (
                (a[i] * same[i] + b[i]) * wj[i] + (aj[i] * same[i] + bj[i]) * w[i]
            )
        for axis in range(k):
            here, there = doubled[axis], doubled[axis, s + 1 :]
            own, partner = sums[axis], wrapped[axis, s + 1 :]
            for i in range(count):
                term = edge[i] * (here[i] - there[i])
                own[i] += term
                partner[i] -= term
    return _fold(sums, wrapped)
