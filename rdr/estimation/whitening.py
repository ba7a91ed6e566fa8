"""Whitening the predictors, and the order of the rows that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dgesv

from rdr._moments import inverse_root, moments, transformed
from rdr._typing import Array
from rdr.estimation.response import standardize
from rdr.estimation.sample import Sample
from rdr.exceptions import DataError
from rdr.scatter import Scatter, trust

Moments = tuple[Array, Array]  # A location and a scatter.

GROSS = 20.0  # Typical deviations from which a cell of a discrete column is distrusted.


@dataclass(frozen=True, eq=False)
class Whitened:
    """A sample whose predictors ``z = (x - center) @ root`` have unit scatter.

    Attributes
    ----------
    counts : ndarray
        How many times each row counts: 1 in a fit, 0 if left out, more in a bootstrap.
    trust : ndarray
        A weight in (0, 1] from each row's robust distance; 1 under a classical scatter.
    pull : ndarray
        Each row's weight in the scatter.
    found : tuple of ndarray
        What the scatter returned.
    """

    sample: Sample
    z: Array
    center: Array
    root: Array
    counts: Array
    trust: Array
    pull: Array
    found: Moments

    def to_whitened(self, params: Array) -> Array:
        """Express directions in the predictors' units as directions in `z`."""
        # Rows of root differ in size as the columns' units do, which would mislead pivoting.
        sizes = np.abs(self.root).max(axis=1, keepdims=True)
        return dgesv(self.root / sizes, params / sizes)[2]

    @property
    def leverage(self) -> Array:
        """Each row's hat value in a weighted linear regression on the predictors, capped."""
        return np.minimum(
            self.trust * (1 + np.einsum("ij,ij->i", self.z, self.z)) / len(self.z), 0.9
        )

    @property
    def spreads(self) -> Array:
        """Each predictor's standard deviation under the scatter."""
        sizes = np.abs(self.root).max(axis=1)
        return np.linalg.norm(np.linalg.inv(self.root / sizes[:, None]), axis=0) / sizes

    @cached_property
    def ranks(self) -> Array:
        """Each row's place in an order that ignores the rows' order and the columns' units.

        Rows are sorted by response, then by distance from a point that is off centre, so that
        mirror images differ. Duplicate rows share a place.
        """
        levels = self.sample.levels
        if levels.max() == len(levels) - 1:
            return levels
        offsets = self.z - (self.trust * standardize(levels, self.trust)) @ self.z / len(self.z)
        lengths = np.log1p(np.einsum("ij,ij->i", offsets, offsets)).round(7)
        order = np.lexsort((lengths, levels))
        fresh = (np.diff(lengths[order]) != 0) | (np.diff(levels[order]) != 0)
        ranks = np.zeros(len(order), int)
        ranks[order[1:]] = np.cumsum(fresh)
        return ranks

    @cached_property
    def order(self) -> Array:
        """The rows, sorted by `ranks`."""
        if self.ranks.max() < len(self.ranks) - 1:
            return np.argsort(self.ranks)
        order = np.empty_like(self.ranks)
        order[self.ranks] = np.arange(len(order))
        return order

    def deal(self, hands: int) -> list[Array]:
        """Deal the rows into `hands` sets that each span the range of the response."""
        return [self.order[hand::hands] for hand in range(hands)]

    def thinned(self, most: int) -> "Whitened":
        """Return about `most` rows that span the range of the response, in these coordinates.

        Where one response dominates, more of the others are kept. Sampling by the response leaves
        the central subspace as it is.
        """
        whole, n = self.sample, len(self.z)
        if n <= most:
            return self
        sizes = np.bincount(whole.levels)
        others = np.repeat(np.arange(len(sizes)) != sizes.argmax(), sizes)
        chances = np.maximum(most / n, others * min(most / (2 * max(others.sum(), 1)), 1))
        rows = self.order[np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0]
        groups = None if whole.groups is None else whole.groups[rows]
        return replace(
            self,
            sample=Sample(whole.x[rows], whole.y[rows], whole.categorical, groups),
            z=self.z[rows],
            counts=self.counts[rows],
            trust=self.trust[rows],
            pull=self.pull[rows],
        )


def whiten(
    sample: Sample, scatter: Scatter, counts: Array | None = None, near: Whitened | None = None
) -> Whitened:
    """Whiten the predictors, with row i counted ``counts[i]`` times.

    `near` is a whitening of the same rows under similar counts.
    """
    counts = np.ones(len(sample.y)) if counts is None else counts

    def estimate(x: Array, counts: Array) -> Moments:
        return scatter.update(x, counts, *near.found) if near else scatter.estimate(x, counts)

    try:
        return _whiten(sample, scatter, counts, estimate)
    except DataError:
        # The rows left out held all of a rare level. They still set its scale.
        return replace(_whiten(sample, scatter, np.maximum(counts, 0.5), estimate), counts=counts)


def whiten_again(sample: Sample, scatter: Scatter, found: Moments) -> Whitened:
    """Rebuild a whitening from what its scatter returned."""
    return _whiten(sample, scatter, np.ones(len(sample.y)), lambda *_: found)


def _whiten(
    sample: Sample, scatter: Scatter, counts: Array, estimate: Callable[[Array, Array], Moments]
) -> Whitened:
    units = sample.robust_units if scatter.robust else sample.classical_units
    x, smooth = units.values, units.continuous
    n, p = x.shape
    center, root = np.zeros(p), np.zeros((p, p))
    found: Moments = center[:0], root[:0, :0]
    weights, pull, q = np.ones(n), np.ones(n), int(smooth.sum())
    if q:
        columns = x if q == p else x[:, smooth]
        center[smooth], matrix = found = estimate(columns, counts)
        root[smooth, :q] = inverse_root(np.atleast_2d(matrix))
    z = transformed(x, center, root)
    if q and scatter.robust:
        squares = np.einsum("ij,ij->i", z, z)
        weights, pull = trust(squares, q), scatter.pull(squares, q)
    if q < p:
        # The discrete columns are whitened by least squares with the same weights.
        sound = (GROSS / np.maximum(np.abs(x[:, ~smooth]).max(axis=1), GROSS)) ** 4
        weights, pull = weights * sound, pull * sound
        mean, joint = moments(np.hstack([z[:, :q], x[:, ~smooth]]), counts * pull)
        rest = inverse_root(joint)[:, q:]
        root[:, q:] = root[:, :q] @ rest[:q]
        root[~smooth, q:] = rest[q:]
        center[~smooth] = mean[q:]
        z = transformed(x, center, root)
    center, root = units.center + center * units.scale, root / units.scale[:, None]
    return Whitened(sample, z, center, root, counts, weights, pull, found)
