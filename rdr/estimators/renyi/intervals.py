"""The probability of each row's rank interval, under a monotone transform and normal errors.

An interval's ends are normal scores t. The transform T is 0 at 0, and has the slope
``slopes[g]`` on piece g. The standardized ends are ``(T(t) - m) / s``, where m and log s are
the two rows of `heights`.
"""

from math import erfc, exp, pi, sqrt

import numpy as np

from rdr._compiled import compiled, inner
from rdr._typing import Array

KNOTS = np.linspace(-2.4, 2.4, 9)  # Normal scores at which T may bend: 1% to 99% of the rows.
EDGE = 30.0  # The normal score that stands for infinity.
LEAST_LOG_SCALE = -30.0  # Of s, so that a trial step cannot overflow 1 / s.
LEAST_PROBABILITY = 1e-60  # Added to each, so that its log and its slopes stay finite.

_BOUNDS = np.r_[-EDGE, KNOTS, EDGE]


@compiled
def interval_ratios(
    scores: Array, mass: Array, slopes: Array, heights: Array
) -> tuple[Array, Array, Array, Array]:
    r"""Return P over `mass`, the gradient of log P in the 2 x n ends, the ends, and 1 / s.

    For ends a and b, :math:`P = \Phi(b) - \Phi(a)`, and that gradient is
    :math:`(-\phi(a), \phi(b)) / P`.
    """
    n = scores.shape[1]
    ratio, inverse_scale = np.zeros(n), np.zeros(n)
    ends, grad_ends = np.zeros((2, n)), np.zeros((2, n))
    for g in range(len(slopes)):
        start, end, slope = _BOUNDS[g], _BOUNDS[g + 1], slopes[g]
        for side in range(2):
            for i in range(n):
                ends[side, i] += slope * _ramp(scores[side, i], start, end)
    for i in range(n):
        inverse_scale[i] = exp(-max(heights[1, i], LEAST_LOG_SCALE))
        low = ends[0, i] = (ends[0, i] - heights[0, i]) * inverse_scale[i]
        high = ends[1, i] = (ends[1, i] - heights[0, i]) * inverse_scale[i]
        toward = sqrt(0.5) if low + high > 0 else -sqrt(0.5)  # The nearer tail keeps its digits.
        probability = abs(erfc(toward * high) - erfc(toward * low)) / 2 + LEAST_PROBABILITY
        grad_ends[0, i] = -exp(-low * low / 2) / (sqrt(2 * pi) * probability)
        grad_ends[1, i] = exp(-high * high / 2) / (sqrt(2 * pi) * probability)
        ratio[i] = probability / mass[i]
    return ratio, grad_ends, ends, inverse_scale


@compiled
def through_ends(
    grad_ends: Array, ends: Array, inverse_scale: Array, scores: Array, slopes: Array
) -> tuple[Array, Array]:
    """Turn 2 x n derivatives in the ends into those in the heights, and in T's log slopes.

    An end e has the derivatives ``-1 / s`` in m, ``-e`` in log s and, in the log slope of a piece,
    the rise of T along that piece over s.
    """
    n = len(inverse_scale)
    grad_heights, grad_shape = np.zeros((2, n)), np.zeros((len(slopes), n))
    for i in range(n):
        grad_heights[0, i] = -(grad_ends[0, i] + grad_ends[1, i]) * inverse_scale[i]
        grad_heights[1, i] = -grad_ends[0, i] * ends[0, i] - grad_ends[1, i] * ends[1, i]
    for g in range(len(slopes)):
        start, end, slope = _BOUNDS[g], _BOUNDS[g + 1], slopes[g]
        for i in range(n):
            low, high = _ramp(scores[0, i], start, end), _ramp(scores[1, i], start, end)
            grad_shape[g, i] = (
                (grad_ends[0, i] * low + grad_ends[1, i] * high) * inverse_scale[i] * slope
            )
    return grad_heights, grad_shape


@compiled
def curvature_roots(grad_ends: Array, ends: Array, weights: Array) -> tuple[Array, Array]:
    """Return two 2 x n roots of minus the weighted log probability's Hessian in the ends.

    With the gradient (g, h) at the ends (a, b), that matrix is
    ``[[g (g + a), g h], [g h, h (h + b)]]``. The first root is for a shift of both ends, and the
    second for their gap.
    """
    n = len(weights)
    shift, gap = np.zeros((2, n)), np.zeros((2, n))
    for i in range(n):
        low, high = grad_ends[0, i], grad_ends[1, i]
        mean = min(max(-low - high, ends[0, i]), ends[1, i])
        below, above = low * (ends[0, i] - mean), high * (ends[1, i] - mean)
        size = sqrt(weights[i] / (below + above + LEAST_PROBABILITY**2))
        shift[0, i], shift[1, i] = below * size, above * size
        gap[1, i] = sqrt(-low * high * weights[i])
        gap[0, i] = -gap[1, i]
    return shift, gap


@inner
def _ramp(score: float, start: float, end: float) -> float:
    """Return the signed length of the path from 0 to `score` that lies between two bounds."""
    return min(max(score, start), end) - min(max(0.0, start), end)
