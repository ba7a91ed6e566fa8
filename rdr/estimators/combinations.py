"""Sums of several responses' normal scores that show what the responses do not show one by one.

Any function of the responses depends on the predictors only through the central subspace. So a sum
that is chosen in vain costs time and a little precision, but brings no bias.
"""

from itertools import combinations

import numpy as np
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.sample.responses import Numeric

LEVEL = 0.01  # The chance of adding a pair in vain.
MOST_PAIRS = 3  # A few directions cannot need more.
RIDGE = 1.0  # One imaginary row, which keeps a regression on few rows determined.


def informative_combinations(z: Array, scores: Array, weights: Array) -> Array:
    """Return m x c multipliers of the n x m `scores`, given the white predictors z.

    They give the sum and the difference of each pair whose correlation varies, in units of the two
    responses' residuals.
    """
    weights = weights / weights.mean()
    residuals = np.column_stack([_residuals(z, column, weights) for column in scores.T])
    units = np.diag(1 / np.sqrt(weights @ residuals**2 + RIDGE))
    chosen = [np.zeros((len(units), 0))]
    for j, k in _varying_pairs(z, residuals, weights):
        chosen += [units[j] + units[k], units[j] - units[k]]
    return np.column_stack(chosen)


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
    best = sorted(pvalues, key=pvalues.__getitem__)[:MOST_PAIRS]
    return [pair for pair in best if pvalues[pair] < LEVEL / len(pvalues)]
