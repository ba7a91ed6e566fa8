"""Sums of several responses' normal scores that show what the responses do not show one by one.

Any function of the responses depends on the predictors only through the central subspace. So a sum
that is chosen in vain costs time and a little precision, but brings no bias.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.sample.responses import Numeric

LEVEL = 0.01  # The chance of adding a pair in vain.
MOST_SUMS = 3  # Of each kind. A few directions cannot need more.
CLEAR = 2.5  # A canonical variate must have this many times the information that chance gives, ...
LEAST_GAIN = 1.5  # ... and this many times that of all the margins.
RIDGE = 1.0  # One imaginary row, which keeps a regression on few rows determined.


def informative_combinations(z: Array, scores: Array, weights: Array) -> Array:
    """Return m x c multipliers of the n x m `scores`, given the white predictors z.

    They give the sum and the difference of each pair whose correlation varies, in units of the two
    responses' residuals, and any sums in which an error that the responses share cancels.
    """
    weights = weights / weights.mean()
    residuals = np.column_stack([_residuals(z, column, weights) for column in scores.T])
    units = np.diag(1 / np.sqrt(weights @ residuals**2 + RIDGE))
    chosen = [_cancelling(z, scores, weights)]
    for j, k in _varying_pairs(z, residuals, weights):
        chosen += [units[j] + units[k], units[j] - units[k]]
    return np.column_stack(chosen)


def _cancelling(z: Array, scores: Array, weights: Array) -> Array:
    """Return the canonical variates that say much more of their directions than the margins do.

    Information is measured by the squared slope along a direction, over the residual variance.
    """
    (n, p), m = z.shape, scores.shape[1]
    plane = np.column_stack([np.ones(n), z])
    coefficients = _regression(plane, scores, weights)
    slopes, residuals = coefficients[1:], scores - plane @ coefficients
    df = max(weights.sum() ** 2 / (weights @ weights) - p - m, 1)
    errors = ((residuals.T * weights) @ residuals + RIDGE * np.eye(m)) / (n - min(p, n - 1))
    canonical, sums = eigh(slopes.T @ slopes, errors)
    by_margins = ((slopes @ sums).T @ slopes) ** 2 @ (1 / errors.diagonal())
    by_margins /= np.maximum(canonical, np.finfo(float).eps)
    # Without dependence, the largest is about this, by the law of Marchenko and Pastur.
    chance = (np.sqrt(p) + np.sqrt(m)) ** 2 / df
    useful = canonical > np.maximum(CLEAR * chance, LEAST_GAIN * by_margins + chance)
    return sums[:, useful][:, -MOST_SUMS:]


def _residuals(z: Array, scores: Array, weights: Array) -> Array:
    """Return the residuals from a plane, and a quadratic in its own and two Hessian directions."""
    plane = np.column_stack([np.ones(len(z)), z])
    slopes = _regression(plane, scores, weights)
    curvatures, axes = np.linalg.eigh((z.T * (weights * (scores - plane @ slopes))) @ z)
    trend = slopes[1:] / max(np.linalg.norm(slopes[1:]), np.finfo(float).tiny)
    u = z @ np.column_stack([trend, axes[:, np.argsort(np.abs(curvatures))[-2:]]])
    first, second = np.triu_indices(u.shape[1])
    terms = np.column_stack([plane, u[:, first] * u[:, second]])
    return scores - terms @ _regression(terms, scores, weights)


def _regression(terms: Array, scores: Array, weights: Array) -> Array:
    weighted = terms.T * weights
    return np.linalg.solve(weighted @ terms + RIDGE * np.eye(len(weighted)), weighted @ scores)


def _varying_pairs(z: Array, residuals: Array, weights: Array) -> list[tuple[int, int]]:
    """Return the pairs whose residuals' product has a trend, or curvature, in z."""
    p, pvalues = z.shape[1], {}
    for j, k in combinations(range(residuals.shape[1]), 2):
        ranks = Numeric(residuals[:, j] * residuals[:, k]).mid_ranks(weights) - 0.5
        e = weights * ranks / max(np.linalg.norm(weights * ranks), np.finfo(float).tiny)
        # Without dependence, each entry of these is standard normal, and the diagonal has twice
        # that variance.
        trend, curvature = e @ z, (z.T * e) @ z
        tails = chdtrc(p, trend @ trend), chdtrc(p * (p + 1) / 2, (curvature**2).sum() / 2)
        pvalues[j, k] = 2 * min(tails)
    best = sorted(pvalues, key=pvalues.__getitem__)[:MOST_SUMS]
    return [pair for pair in best if pvalues[pair] < LEVEL / len(pvalues)]
