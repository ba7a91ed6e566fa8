"""Giving far rows their weight back, and whitening again with them.

A robust scatter describes the core of the sample. Real predictors are skewed and grouped, so many
sound rows lie outside that core, and those say the most about a direction. Here the core's
ellipsoid grows to take in the rows near it, until only isolated ones are left outside.
"""

import numpy as np
from scipy.special import chdtri

from rdr._moments import moments, squared_distances, transformed, weighted_median
from rdr._typing import Array
from rdr.sample.partitions import thinned
from rdr.sample.whitening import Whitened, Whitening

# A row has full weight in the scatter out to this many times the 97.5% point of its squared
# distance. More would let a few rows set the scatter.
REACH = 7.0
WEIGHT_REACH = 3.0  # It keeps its robustness weight this much further, which does no such harm.
ROUNDS = 8  # Of growth. A fixed number keeps the result a smooth function of the case weights.
MOST_ROWS, ROWS_PER_COLUMN = 10_000, 20  # The ellipsoid is grown on about so many rows.
TIE_VARIANCE = 0.45  # A typical deviation from the median, squared, in MADs.
# The far rows only add to the core's unit scatter. A lower variance means that a refit has left out
# the rows that held a rare level.
LEAST_VARIANCE = 0.1
# The rows' median squared distance is kept above this share of the normal law's. Long tails would
# squeeze the core, whose link then looks too sharp.
LEAST_MEDIAN = 0.75


def inclusive(white: Whitened) -> Whitened:
    r"""Return the rows with inclusive weights. Their predictors are `white.z`, whitened again.

    With :math:`t_i = \min(1, c / d_i^2)`, a row counts :math:`t_i^3` in the scatter. Its robustness
    weight is :math:`\min(1, 3 t_i)^2`.
    """
    if white.robustness.min() == 1:
        return core(white)
    nearness = _nearness(white)
    in_scatter = nearness**3
    center, scatter = moments(white.z, white.weights * in_scatter)
    variances, axes = np.linalg.eigh(scatter)
    root = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE)) @ axes.T
    z = transformed(white.z, center, root)
    median = weighted_median(np.einsum("ij,ij->i", z, z), white.weights)
    stretch = np.sqrt(LEAST_MEDIAN * chdtri(len(root), 0.5) / median) if median else 1
    if stretch > 1:
        z *= stretch
        root *= stretch
    return Whitened(
        white.sample.with_predictors(white.z),
        Whitening(center, root),
        z,
        np.minimum(WEIGHT_REACH * nearness, 1) ** 2,
        in_scatter / np.average(in_scatter, weights=white.weights),
    )


def core(white: Whitened) -> Whitened:
    """Return the rows with their robustness weights as they are, in the form of `inclusive`."""
    return white.with_predictors(white.z)


def _nearness(white: Whitened) -> Array:
    """Return each row's t, under the ellipsoid that has grown from the core."""
    p = white.z.shape[1]
    cutoff, padding = REACH * chdtri(p, 0.025), _tie_padding(white)
    if np.einsum("ij,ij->i", white.z, white.z).max() <= cutoff:
        return np.ones(white.nobs)
    some = thinned(white, max(MOST_ROWS, ROWS_PER_COLUMN * p))
    in_scatter = some.robustness
    for _ in range(ROUNDS):
        center, scatter = moments(some.z, some.weights * in_scatter)
        nearness = cutoff / np.maximum(squared_distances(some.z, center, scatter + padding), cutoff)
        if np.array_equal(nearness**3, in_scatter):
            break
        in_scatter = nearness**3
    if some is white:
        return nearness
    return cutoff / np.maximum(squared_distances(white.z, center, scatter + padding), cutoff)


def _tie_padding(white: Whitened) -> Array:
    """Return the scatter that ties hide, as if tied cells differed by a typical deviation.

    Without it, the few rows of a rare level would be far out merely for being few.
    """
    units, root = white.sample.robust_units, white.whitening.root
    spreads = root * (units.scale * np.sqrt(TIE_VARIANCE * units.ties))[:, None]
    return spreads.T @ spreads + np.finfo(np.float32).eps * np.eye(root.shape[1])
