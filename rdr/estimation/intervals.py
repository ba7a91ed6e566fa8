"""The probability of each row's rank interval, under a monotone transform and normal errors.

An interval's ends are normal scores t. The transform T is 0 at 0, and has the slope
``steepness[g]`` on piece g. The standardized ends are ``(T(t) - m) / s``, where m and log s are
the two rows of `heights`.
"""

from math import erfc, exp, pi, sqrt

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array

KNOTS = np.linspace(-2.4, 2.4, 9)  # Normal scores at which T may bend.
EDGE = 30.0  # The normal score that stands for infinity.

_BOUNDS = np.r_[-EDGE, KNOTS, EDGE]


@compiled
def chances(
    scores: Array, mass: Array, steepness: Array, heights: Array
) -> tuple[Array, Array, Array, Array]:
    """Return probability over `mass`, its log's slopes in the 2 x n ends, the ends, and 1 / s."""
    n = scores.shape[1]
    ratio, sharpness = np.zeros(n), np.zeros(n)
    ends, by_end = np.zeros((2, n)), np.zeros((2, n))
    for g in range(len(steepness)):
        start, end, slope = _BOUNDS[g], _BOUNDS[g + 1], steepness[g]
        for side in range(2):
            for i in range(n):
                ends[side, i] += slope * _ramp(scores[side, i], start, end)
    for i in range(n):
        sharpness[i] = exp(-max(heights[1, i], -30.0))
        low = ends[0, i] = (ends[0, i] - heights[0, i]) * sharpness[i]
        high = ends[1, i] = (ends[1, i] - heights[0, i]) * sharpness[i]
        toward = sqrt(0.5) if low + high > 0 else -sqrt(0.5)  # The nearer tail keeps its digits.
        probability = abs(erfc(toward * high) - erfc(toward * low)) / 2 + 1e-60
        by_end[0, i] = -exp(-low * low / 2) / (sqrt(2 * pi) * probability)
        by_end[1, i] = exp(-high * high / 2) / (sqrt(2 * pi) * probability)
        ratio[i] = probability / mass[i]
    return ratio, by_end, ends, sharpness


@compiled
def from_ends(
    of_ends: Array, ends: Array, sharpness: Array, scores: Array, steepness: Array
) -> tuple[Array, Array]:
    """Turn 2 x n derivatives in the ends into those in the heights, and in the log steepness."""
    n = len(sharpness)
    of_heights, of_shape = np.zeros((2, n)), np.zeros((len(steepness), n))
    for i in range(n):
        of_heights[0, i] = -(of_ends[0, i] + of_ends[1, i]) * sharpness[i]
        of_heights[1, i] = -of_ends[0, i] * ends[0, i] - of_ends[1, i] * ends[1, i]
    for g in range(len(steepness)):
        start, end, slope = _BOUNDS[g], _BOUNDS[g + 1], steepness[g]
        for i in range(n):
            low, high = _ramp(scores[0, i], start, end), _ramp(scores[1, i], start, end)
            of_shape[g, i] = (of_ends[0, i] * low + of_ends[1, i] * high) * sharpness[i] * slope
    return of_heights, of_shape


@compiled
def curvature_roots(by_end: Array, ends: Array, weights: Array) -> tuple[Array, Array]:
    """Return two 2 x n roots of minus the weighted log probability's Hessian in the ends.

    It is concave in them: the first root is for their shift, and the second for their gap.
    """
    n = len(weights)
    shift, gap = np.zeros((2, n)), np.zeros((2, n))
    for i in range(n):
        low, high = by_end[0, i], by_end[1, i]
        mean = min(max(-low - high, ends[0, i]), ends[1, i])
        below, above = low * (ends[0, i] - mean), high * (ends[1, i] - mean)
        size = sqrt(weights[i] / (below + above + 1e-100))
        shift[0, i], shift[1, i] = below * size, above * size
        gap[1, i] = sqrt(-low * high * weights[i])
        gap[0, i] = -gap[1, i]
    return shift, gap


@inner
def _ramp(score: float, start: float, end: float) -> float:
    """Return the signed length of the path from 0 to `score` that lies between two bounds."""
    return min(max(score, start), end) - min(max(0.0, start), end)
