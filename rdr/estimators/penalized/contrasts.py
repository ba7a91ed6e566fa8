"""Turning weighted and clustered rows into ones whose errors are about independent and equal."""

from copy import copy
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from rdr._typing import Array

FIRST_RATIO = 1.0  # The variance of a cluster's shared error over a row's own, until it is known.
MOST_RATIO = 20.0  # Beyond this, columns that are constant in clusters would be lost altogether.


class Contrasts:
    r"""Each cluster's rows, as their sum and their contrasts.

    A row that is left out leaves its cluster's shared error behind, for the columns that are
    constant in the cluster to fit. The sum takes that error along. Under a random intercept with
    :math:`\tau` times a row's own variance, a sum of m rows has :math:`1 + m \tau` times that of a
    contrast, and is divided by the root of that. The turn is Householder's reflection, which is its
    own inverse.

    Attributes
    ----------
    clustered : bool
        Whether any cluster has two rows. If not, the rows are only weighted.
    """

    def __init__(self, root_weights: Array, clusters: Array) -> None:
        _, self._sums, codes = np.unique(clusters, return_index=True, return_inverse=True)
        self._roots, self._sizes = root_weights[:, None], np.bincount(codes)
        self.clustered = len(self._sums) < len(codes)
        if self.clustered:
            normals = root_weights / np.sqrt(np.bincount(codes, root_weights**2))[codes]
            normals[self._sums] += 1
            normals /= np.sqrt(np.bincount(codes, normals**2))[codes]
            self._normals = csr_array((normals, (np.arange(len(codes)), codes)))
            self._scales = self._scales_at(FIRST_RATIO)

    def of(self, columns: Array) -> Array:
        """Return the sums and contrasts of n x m columns."""
        weighted = self._roots * columns
        return self._scales * self._reflected(weighted) if self.clustered else weighted

    def back(self, turned: Array) -> Array:
        """Return the columns that have some sums and contrasts."""
        return (self._reflected(turned / self._scales) if self.clustered else turned) / self._roots

    def suited_to(self, residuals: Array) -> Self:
        r"""Return the same with the :math:`\tau` of some turned residuals, from mean squares."""
        squares = (residuals / self._scales[:, 0]) ** 2
        within = np.delete(squares, self._sums).mean() + np.finfo(float).tiny
        shared = (squares[self._sums].mean() - within) / self._sizes.mean()
        other = copy(self)
        other._scales = self._scales_at(np.clip(shared, 0, MOST_RATIO * within) / within)
        return other

    def _scales_at(self, ratio: float) -> Array:
        precisions = np.ones_like(self._roots)
        precisions[self._sums, 0] = 1 / (1 + self._sizes * ratio)
        return np.sqrt(precisions / precisions.mean())

    def _reflected(self, columns: Array) -> Array:
        return np.asarray(columns - 2 * (self._normals @ (self._normals.T @ columns)))
