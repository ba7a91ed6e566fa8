"""The inner loops, compiled. The only module that imports numba.

Rows stand on a ring, and each is paired with the `reach` rows on either side. A symmetric matrix
over those pairs is stored as a reach x n array: entry ``[s, i]`` belongs to rows ``i`` and
``(i + s + 1) % n``. Each pair is visited once, and every inner loop is long and contiguous, so it
vectorises. A reach of ``n // 2`` holds all pairs. For even n its last row then repeats itself after
n / 2 entries, and the loops read only the first half.

The loops are serial and release the GIL. Parallel work belongs to `rdr._parallel`.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar, cast

import numba
import numpy as np

from rdr._typing import Array

Function = TypeVar("Function", bound=Callable[..., object])

# Freeing one large block makes glibc keep smaller ones for reuse. Otherwise it returns the arrays
# of pairs to the system after every evaluation, and faulting them in again triples the time.
np.empty(31 << 20, np.uint8)


def _compile(function: Function) -> Function:
    compiled = numba.njit(nogil=True, fastmath=True)(function)
    with suppress(RuntimeError):  # With no writable folder, each process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


@_compile
def gaussian(squares: Array) -> Array:
    """Return ``exp(-squares / 2)`` for a flat array, to an absolute error below 1e-13."""
    values = np.empty(squares.size)
    for i in range(squares.size):
        # libm's exp does not vectorise; a short series raised to the 64th power does.
        x = min(squares[i], 90.0) * (-0.5 / 64)
        tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
        value = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
        for _ in range(6):
            value *= value
        values[i] = value
    return values


@_compile
def _twice(values: Array) -> Array:
    k, n = values.shape
    doubled = np.empty((k, 2 * n))
    for axis in range(k):
        for i in range(n):
            doubled[axis, i] = doubled[axis, n + i] = values[axis, i]
    return doubled


@_compile
def _twice_flat(values: Array) -> Array:
    return _twice(values.reshape(1, values.size))[0]


@_compile
def _fold(sums: Array, wrapped: Array) -> Array:
    k, n = sums.shape
    for axis in range(k):
        for i in range(n):
            sums[axis, i] += wrapped[axis, i] + wrapped[axis, n + i]
    return sums


@_compile
def pair_squares(points: Array, reach: int) -> Array:
    """Return the squared distances between the columns of a k x n array."""
    k, n = points.shape
    squares = np.empty((reach, n))
    doubled = _twice(points)
    for s in range(reach):
        row = squares[s]
        for i in range(n):
            row[i] = 0
        for axis in range(k):
            here, there = doubled[axis], doubled[axis, s + 1 :]
            for i in range(n):
                row[i] += (here[i] - there[i]) ** 2
    return squares


@_compile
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


@_compile
def pair_pulls(
    slopes: Array, alike: Array, joint: Array, marginal: Array, weights: Array, points: Array
) -> Array:
    """Return a graph Laplacian times the k x n points.

    The edge between i and j is ``c[i, j] + c[j, i]``, where
    ``c[i, j] = slopes[i, j] * (joint[i] * alike[i, j] + marginal[i]) * weights[j]``.
    """
    k, n = points.shape
    a, b, w = _twice_flat(joint), _twice_flat(marginal), _twice_flat(weights)
    doubled, pulls, wrapped = _twice(points), np.zeros((k, n)), np.zeros((k, 2 * n))
    edge = np.empty(n)
    for s in range(len(slopes)):
        count = n // 2 if 2 * s + 2 == n else n
        aj, bj, wj, slope, same = a[s + 1 :], b[s + 1 :], w[s + 1 :], slopes[s], alike[s]
        for i in range(count):
            edge[i] = slope[i] * (
                (a[i] * same[i] + b[i]) * wj[i] + (aj[i] * same[i] + bj[i]) * w[i]
            )
        for axis in range(k):
            here, there = doubled[axis], doubled[axis, s + 1 :]
            own, partner = pulls[axis], wrapped[axis, s + 1 :]
            for i in range(count):
                pull = edge[i] * (here[i] - there[i])
                own[i] += pull
                partner[i] -= pull
    return _fold(pulls, wrapped)


@_compile
def hermite_products(points: Array, powers: Array) -> Array:
    """Return m x n products of orthonormal Hermite polynomials of k x n points.

    `powers` is k x m, and its last entry is the highest.
    """
    k, n = points.shape
    products, single = np.ones((powers.shape[1], n)), np.ones((powers[-1, -1] + 1, n))
    for axis in range(k):
        x = points[axis]
        for j in range(1, len(single)):
            new, last, older = single[j], single[j - 1], single[max(j - 2, 0)]
            up, down = np.sqrt(1 / j), np.sqrt((j - 1) / j)
            for i in range(n):
                new[i] = up * x[i] * last[i] - down * older[i]
        for term in range(len(products)):
            product, factor = products[term], single[powers[axis, term]]
            for i in range(n):
                product[i] *= factor[i]
    return products
