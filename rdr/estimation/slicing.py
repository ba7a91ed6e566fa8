"""Cutting the response into slices."""

import numpy as np
from scipy.sparse import csc_array

from rdr._typing import Array
from rdr.estimation.sample import Sample


def slice_labels(sample: Sample, counts: Array, nslices: int) -> Array:
    """Return each row's slice, from 0. Tied responses share a slice and no slice is empty.

    Slices are as equal as the ties allow. A tie that would fill more than one slice counts as
    one, so that the other responses are still cut finely.
    """
    if sample.groups is not None:
        labels = sample.groups
    elif sample.categorical:
        labels = sample.levels
    else:
        mass = np.bincount(sample.levels, counts)
        if np.count_nonzero(mass) <= nslices:
            labels = sample.levels
        else:
            mass = _capped(mass, nslices)
            middles = (np.cumsum(mass) - mass / 2) * nslices / mass.sum()
            labels = middles.astype(int)[sample.levels]
    filled = np.bincount(labels, counts) > 0
    return np.maximum(np.cumsum(filled) - 1, 0)[labels]


def _capped(mass: Array, nslices: int) -> Array:
    """Lower the largest masses until none is more than one slice's worth of the total."""
    largest = np.sort(np.partition(mass, -nslices)[-nslices:])[::-1]
    caps = (mass.sum() - np.cumsum(largest) + largest) / np.arange(nslices, 0, -1)
    return np.minimum(mass, caps[np.argmax(largest <= caps)])


class Slices:
    """The rows of whitened data, slice by slice.

    Attributes
    ----------
    labels : ndarray
        Each row's slice.
    shares : ndarray
        Each slice's share of the total count.
    """

    def __init__(self, sample: Sample, counts: Array, nslices: int) -> None:
        self.labels, self.counts = slice_labels(sample, counts, nslices), counts
        self.sizes = np.bincount(self.labels, counts)
        self.shares = self.sizes / self.sizes.sum()

    def rows(self) -> list[Array]:
        """Return the rows of each slice."""
        order = np.argsort(self.labels.astype(np.uint16), kind="stable")  # A radix sort.
        return np.split(order, np.cumsum(np.bincount(self.labels))[:-1])

    def means(self, values: Array) -> Array:
        """Return the h x p means of n x p values."""
        n = len(self.labels)
        members = csc_array((self.counts, self.labels, np.arange(n + 1)), (len(self.sizes), n))
        return members @ values / self.sizes[:, None]

    def second_moments(self, values: Array) -> Array:
        """Return the h x p x p means of the outer products of n x p values."""
        parts = (
            values.take(rows, axis=0) * np.sqrt(self.counts[rows, None]) for rows in self.rows()
        )
        return np.array([part.T @ part for part in parts]) / self.sizes[:, None, None]

    def apply(self, matrices: Array, values: Array) -> Array:
        """Multiply each row of n x p values by its own slice's symmetric matrix."""
        products = np.empty_like(values)
        for matrix, rows in zip(matrices, self.rows(), strict=True):
            products[rows] = values[rows] @ matrix
        return products
