"""Weighted moments of many rows, and distances under them."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.sparse import csr_array

from rdr._parallel import map_row_chunks
from rdr._typing import Array
from rdr.exceptions import DataError


def cross_products(x: Array, center: Array | float, weights: Array) -> Array:
    """Return the weighted sum of the outer products of the rows, less `center`."""

    def part(rows: slice) -> Array:
        scaled = x[rows] - center
        scaled *= np.sqrt(weights[rows, None])
        return scaled.T @ scaled

    first, *others = map_row_chunks(part, len(x))
    return sum(others, first)


def cluster_sums(values: Array, clusters: Array | None) -> Array:
    """Return the sums of a matrix's rows within clusters. Without clusters, each row is one."""
    if clusters is None:
        return values
    rows = np.arange(len(clusters))
    return csr_array((np.ones(len(rows)), (clusters, rows))) @ values


def moments(x: Array, weights: Array) -> tuple[Array, Array]:
    """Return the weighted mean and covariance, with the total weight as divisor."""
    shares = weights / weights.sum()
    mean = shares @ x
    return mean, cross_products(x, mean, shares)


def inverse_root(scatter: Array) -> Array:
    """Return the triangular R for which ``R.T @ scatter @ R`` is the identity."""
    factor, failed = dpotrf(scatter)
    pivots = zip(factor.diagonal().tolist(), scatter.diagonal().tolist(), strict=True)
    if failed or not all(pivot * pivot > 1e-14 * variance + 1e-26 for pivot, variance in pivots):
        raise DataError(
            "The predictors' scatter is singular: a few rows dwarf the rest, or too few rows "
            "differ. Mend or drop those rows, or use fewer predictors."
        )
    return dtrtri(factor)[0]


def transformed(x: Array, center: Array, root: Array) -> Array:
    """Return ``(x - center) @ root``."""
    z = np.empty(x.shape)
    map_row_chunks(lambda rows: np.matmul(x[rows] - center, root, out=z[rows]), len(x))
    return z


def row_lengths(rows: Array) -> Array:
    """Return the Euclidean length of each row."""
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def squared_distances(x: Array, location: Array, scatter: Array) -> Array:
    """Return each row's squared Mahalanobis distance."""
    root, squares = inverse_root(scatter), np.empty(len(x))

    def part(rows: slice) -> None:
        z = root.T @ (x[rows] - location).T
        z *= z
        z.sum(axis=0, out=squares[rows])

    map_row_chunks(part, len(x))
    return squares


def weighted_median(values: Array, weights: Array) -> float:
    """Return the median, as a continuous function of the weights."""
    counted = weights > 0
    if (weights == weights.max() * counted).all():  # No need to sort.
        return median(values[counted])
    values, weights = values[counted], weights[counted]
    order = np.argsort(values)
    below = np.cumsum(weights[order])
    return float(np.interp(below[-1] / 2, below - weights[order] / 2, values[order]))


def median(values: Array) -> float:
    """Return the median. NumPy's takes several times as long, and can overflow."""
    n = len(values)
    values = np.partition(values, n // 2)
    return float(values[: (n + 1) // 2].max() / 2 + values[n // 2] / 2)
