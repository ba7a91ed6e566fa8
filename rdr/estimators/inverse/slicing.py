"""Moments within slices of the response, and the estimators that compare them."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csc_array

from rdr._typing import Array
from rdr.estimators.base import Estimate, Sensitivity
from rdr.estimators.inverse.spectral import SpectralEstimator
from rdr.sample.whitening import Whitened
from rdr.scatter import Classical, Scatter

MOST_RECUT = 50  # Slices. Each costs a refit, and with more a row that moves changes little.


class Slices:
    """A sample's rows, slice by slice.

    Attributes
    ----------
    labels : ndarray
        Each row's slice.
    sizes, proportions : ndarray
        Each slice's total weight, and its share of the whole.
    """

    def __init__(self, labels: Array, weights: Array) -> None:
        self.labels, self.weights = labels, weights
        self.sizes = np.bincount(self.labels, self.weights)
        self.proportions = self.sizes / self.sizes.sum()

    def reweighted(self, multipliers: Array) -> "Slices":
        """Return the same slices, with the rows' weights multiplied."""
        return Slices(self.labels, self.weights * multipliers)

    def rows(self) -> list[Array]:
        """Return the rows of each slice."""
        order = np.argsort(self.labels.astype(np.uint16), kind="stable")  # A radix sort.
        return np.split(order, np.cumsum(np.bincount(self.labels))[:-1])

    def means(self, values: Array) -> Array:
        """Return the h x p means of n x p values."""
        n = len(self.labels)
        members = csc_array((self.weights, self.labels, np.arange(n + 1)), (len(self.sizes), n))
        return members @ values / self.sizes[:, None]


@dataclass(frozen=True, eq=False, kw_only=True)
class SlicedSensitivity(Sensitivity):
    """A sensitivity, with what leaving out a row adds to its step by moving others between slices.

    Attributes
    ----------
    jumps : ndarray
        h x p x k, for the rows of each slice. It is no part of the sampling variance.
    labels : ndarray
        Each row's slice.
    """

    jumps: Array
    labels: Array

    def changes(self) -> Array:
        changes = self.jumps[self.labels]
        changes += self.steps
        return changes


@dataclass(frozen=True)
class SlicedEstimator(SpectralEstimator):
    """A method that compares the predictors across slices of the response."""

    nslices: int
    scatter: Scatter = field(default_factory=Classical)

    def slices(self, white: Whitened) -> Slices:
        """Return the slices of a sample."""
        return Slices(white.response.slices(white.weights, self.nslices), white.weights)

    def sensitivity(self, estimate: Estimate) -> Sensitivity:
        """Add the jump from cutting the slices anew, which is alike for all rows of a slice."""
        white, slices = estimate.white, self.slices(estimate.white)
        jumps = np.zeros((len(slices.sizes), *estimate.basis.shape))
        some = slices.rows() if len(jumps) <= MOST_RECUT else []
        for jump, rows in zip(jumps, some, strict=False):
            weights = white.weights.copy()
            weights[rows[np.argsort(white.response.levels[rows])[len(rows) // 2]]] = 0
            labels = white.response.slices(weights, self.nslices)
            if (labels != slices.labels)[weights > 0].any():
                recut = white.sample.with_response(replace(white.response, given_slices=labels))
                refit = self.fit(replace(white, sample=recut), estimate.ndim)
                jump += estimate.express(refit) - estimate.basis
        jumps -= estimate.basis @ (estimate.basis.T @ jumps)
        smooth = super().sensitivity(estimate)
        return SlicedSensitivity(
            estimate, smooth.steps, smooth.cooks_distance, jumps=jumps, labels=slices.labels
        )
