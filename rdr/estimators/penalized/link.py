"""A smooth function of standardized variates: a constant, a slope for each, and Gaussian bumps."""

from functools import cache
from itertools import product

import numpy as np

from rdr._typing import Array

# For each dimension: how far the grid of bumps reaches, its points on an axis, and their width.
# Past three dimensions the rows of a wide table cannot fill a grid, and the link is linear.
GRIDS = {1: (2.4, 7, 0.96), 2: (2.2, 5, 1.32), 3: (1.5, 3, 1.44)}
REACH = 2.65  # The corners of a grid, beyond this radius, have no rows near them.


@cache
def _bumps(ndim: int) -> tuple[Array, float]:
    """Return the bumps' centres and their width."""
    if ndim not in GRIDS:
        return np.zeros((0, ndim)), 1.0
    end, count, width = GRIDS[ndim]
    centers = np.array(list(product(np.linspace(-end, end, count), repeat=ndim)))
    return centers[np.linalg.norm(centers, axis=1) < REACH], width


def nfunctions(ndim: int) -> int:
    """Return the number of basis functions."""
    return 1 + ndim + len(_bumps(ndim)[0])


def basis_functions(variates: Array) -> Array:
    """Return the basis functions at each row of the n x d variates."""
    centers, width = _bumps(variates.shape[1])
    squares = (variates**2).sum(axis=1)[:, None] - 2 * variates @ centers.T + (centers**2).sum(1)
    bumps = np.exp(-squares / (2 * width**2))
    return np.concatenate([np.ones((len(variates), 1)), variates, bumps], axis=1)


def slopes(variates: Array, functions: Array, coefficients: Array) -> Array:
    r"""Return the K x n x d gradients of K links, given their coefficients as rows.

    The bump :math:`g = \exp(-\|u - c\|^2 / 2 h^2)` has the gradient :math:`g (c - u) / h^2`.
    """
    ndim = variates.shape[1]
    centers, width = _bumps(ndim)
    heights = functions[:, 1 + ndim :] * coefficients[:, None, 1 + ndim :]
    curved = heights @ centers - heights.sum(axis=2, keepdims=True) * variates
    gradients: Array = coefficients[:, None, 1 : 1 + ndim] + curved / width**2
    return gradients
