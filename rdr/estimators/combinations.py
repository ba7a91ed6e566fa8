"""Sums of several responses' normal scores that show what the responses do not show one by one.

Any function of the responses depends on the predictors only through the central subspace. So a sum
that is chosen in vain costs time and a little precision, but brings no bias.
"""

from itertools import combinations

import numpy as np
from scipy.linalg import eigh
from scipy.special import chdtrc

from rdr._typing import Array
from rdr.sample.multiple import Combinations
from rdr.sample.partitions import evenly_spread
from rdr.sample.responses import Numeric
from rdr.sample.whitening import Whitened

LEVEL = 0.01  # The chance of adding a pair in vain.
MOST_SUMS = 3  # Of each kind. A few directions cannot need more.
CLEAR = 2.5  # A canonical variate must have this many times the information that chance gives, ...
LEAST_GAIN = 1.5  # ... and this many times that of all the margins.
GRAM_ROWS = 300  # Enough to estimate the first two moments of a statistic.
TINY = 1e-30  # Added to divisors that are 0 where nothing varies.
RIDGE = 1.0  # One imaginary row, which keeps a regression on few rows determined.


def informative_combinations(white: Whitened, scores: Array) -> Combinations:
    """Choose from n x m `scores`. The sums are those in which a shared error cancels."""
    z, weights = white.z, white.weights * white.robustness
    weights = weights / weights.mean()
    residuals = np.array([_residuals(z, column, weights) for column in scores.T])
    return Combinations(_cancelling(z, scores, weights), _varying_pairs(white, residuals, weights))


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
    trend = slopes[1:] / max(np.linalg.norm(slopes[1:]), TINY)
    u = z @ np.column_stack([trend, axes[:, np.argsort(np.abs(curvatures))[-2:]]])
    first, second = np.triu_indices(u.shape[1])
    terms = np.column_stack([plane, u[:, first] * u[:, second]])
    return scores - terms @ _regression(terms, scores, weights)


def _regression(terms: Array, scores: Array, weights: Array) -> Array:
    weighted = terms.T * weights
    return np.linalg.solve(weighted @ terms + RIDGE * np.eye(len(weighted)), weighted @ scores)


def _varying_pairs(white: Whitened, residuals: Array, weights: Array) -> list[tuple[int, int]]:
    """Return the pairs whose m x n residuals have a product with a trend, or curvature, in z."""
    z, some = white.z, evenly_spread(white, GRAM_ROWS)
    gram = z[some] @ z[some].T
    scales, df = np.transpose([_null_law(each, weights[some]) for each in (gram, gram**2)])
    pvalues = {}
    for j, k in combinations(range(len(residuals)), 2):
        ranks = Numeric(residuals[j] * residuals[k]).mid_ranks(weights) - 0.5
        e = weights * ranks / max(float(np.linalg.norm(weights * ranks)), TINY)
        statistics = np.array([np.sum((e @ z) ** 2), np.sum(((z.T * e) @ z) ** 2)])
        pvalues[j, k] = 2 * chdtrc(df, statistics / scales).min()
    best = sorted(pvalues, key=pvalues.__getitem__)[:MOST_SUMS]
    return [pair for pair in best if pvalues[pair] < LEVEL / len(pvalues)]


def _null_law(gram: Array, weights: Array) -> tuple[float, float]:
    r"""Return Satterthwaite's scale and degrees of freedom for :math:`e^\top G e`.

    For an unrelated e of length 1, the mean is that of the centred G's diagonal, and the variance
    is twice the mean square of its other entries.
    """
    means = gram @ weights / (weights.sum() + TINY)
    centred = gram - means - means[:, None] + means @ weights / (weights.sum() + TINY)
    shares = weights**2 / (weights @ weights + TINY)
    mean = shares @ centred.diagonal() + TINY
    np.fill_diagonal(centred, 0)
    variance = 2 * shares @ centred**2 @ shares + TINY
    return variance / (2 * mean), 2 * mean**2 / variance
