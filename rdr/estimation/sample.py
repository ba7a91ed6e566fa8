"""The data as every estimator sees them: plain arrays, and their whitened form."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from rdr._parallel import share
from rdr._typing import Array
from rdr.exceptions import DataError
from rdr.scatter import Scatter, inverse_root, moments, trust

FARTHEST = 1e8  # MADs. A cell beyond this has no weight, and its square could overflow.
GROSS = 20.0  # Typical deviations from which a cell of a discrete column is distrusted.


@dataclass(frozen=True, eq=False)
class Sample:
    """Finite predictors of full rank, and a response that is not constant.

    A categorical response holds the codes 0, 1, ... of its classes. `groups` holds the codes of
    the user's own slices, if there are any. The last `imagined` rows were not observed, and do
    not count when the estimator adapts to the sample's size.
    """

    x: Array
    y: Array
    categorical: bool = False
    groups: Array | None = None
    imagined: int = 0

    @property
    def nobs(self) -> int:
        """The number of rows that were observed."""
        return len(self.y) - self.imagined

    @cached_property
    def levels(self) -> Array:
        """Each row's place among the distinct responses, from 0."""
        return np.unique(self.y, return_inverse=True)[1]

    @property
    def classical_units(self) -> "Units":
        """The columns, centred and scaled to at most 1 so that no square overflows."""
        low, high = self.x.min(axis=0), self.x.max(axis=0)
        center, scale = low / 2 + high / 2, high / 2 - low / 2
        values = self.x - center
        values /= scale
        return Units(values, center, scale, np.ones(len(scale), bool))

    @cached_property
    def robust_units(self) -> "Units":
        """The columns, centred at their medians and scaled by their typical deviations."""
        n, third = len(self.x), max(len(self.x) // 3, 1)
        values = np.empty(self.x.shape, order="F")

        def standardize_column(j: int) -> tuple[float, float, bool]:
            ordered = np.sort(self.x[:, j])
            center = ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2
            deviations = np.abs(ordered[ordered != center] - center)
            middle = (len(deviations) - 1) // 2
            scale = np.partition(deviations, middle)[middle] / ndtri(0.75)
            with np.errstate(over="ignore"):
                values[:, j] = np.clip((self.x[:, j] - center) / scale, -FARTHEST, FARTHEST)
            # No robust scatter survives a dummy, or any column with a third of its cells equal.
            return center, scale, bool((ordered[third:] > ordered[:-third]).all())

        columns = share(standardize_column, range(self.x.shape[1]))
        return Units(values, *map(np.array, zip(*columns, strict=True)))

    def whiten(
        self, scatter: Scatter, counts: Array | None = None, near: "Whitened | None" = None
    ) -> "Whitened":
        """Whiten the predictors, with row i counted ``counts[i]`` times.

        `near` is a whitening of the same rows under similar counts.
        """
        counts = np.ones(len(self.y)) if counts is None else counts
        try:
            return self._whiten(scatter, counts, near)
        except DataError:
            # The rows left out held all of a rare level. They still set its scale.
            return replace(self._whiten(scatter, np.maximum(counts, 0.5), near), counts=counts)

    def _whiten(self, scatter: Scatter, counts: Array, near: "Whitened | None") -> "Whitened":
        units = self.robust_units if scatter.robust else self.classical_units
        x, smooth = units.values, units.continuous
        n, p = x.shape
        center, root = np.zeros(p), np.zeros((p, p))
        found: tuple[Array, Array] = center[:0], root[:0, :0]
        weights, pull, q = np.ones(n), np.ones(n), int(smooth.sum())
        if q:
            columns = x if q == p else x[:, smooth]
            found = (
                scatter.update(columns, counts, *near.found)
                if near
                else scatter.estimate(columns, counts)
            )
            center[smooth], matrix = found
            root[smooth, :q] = inverse_root(np.atleast_2d(matrix))
        z = (x - center) @ root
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
            z = (x - center) @ root
        center, root = units.center + center * units.scale, root / units.scale[:, None]
        return Whitened(self, z, center, root, counts, weights, pull, found)


@dataclass(frozen=True, eq=False)
class Units:
    """Predictors as ``(x - center) / scale``, and which columns a scatter may see."""

    values: Array
    center: Array
    scale: Array
    continuous: Array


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
    found: tuple[Array, Array]

    def to_whitened(self, params: Array) -> Array:
        """Express directions in the predictors' units as directions in `z`."""
        # Rows of root differ in size as the columns' units do, which would mislead pivoting.
        sizes = np.abs(self.root).max(axis=1, keepdims=True)
        return np.linalg.solve(self.root / sizes, params / sizes)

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
        return np.argsort(self.ranks)

    def deal(self, hands: int) -> list[Array]:
        """Deal the rows into `hands` sets that each span the range of the response."""
        return [self.order[hand::hands] for hand in range(hands)]

    def thinned(self, most: int) -> "Whitened":
        """Return at most `most` rows that span the range of the response, in these coordinates."""
        if len(self.z) <= most:
            return self
        rows, whole = self.deal(-(-len(self.z) // most))[0], self.sample
        groups = None if whole.groups is None else whole.groups[rows]
        return replace(
            self,
            sample=Sample(whole.x[rows], whole.y[rows], whole.categorical, groups),
            z=self.z[rows],
            counts=self.counts[rows],
            trust=self.trust[rows],
            pull=self.pull[rows],
        )


def rank_edges(levels: Array, weights: Array) -> Array:
    """Return the points that cut (0, 1) into one interval for each level, as long as its share."""
    mass = np.bincount(levels, weights)
    edges = np.zeros(len(mass) + 1)
    np.cumsum(np.maximum(mass / mass.sum(), 1e-9), out=edges[1:])  # No weight still gets a sliver.
    return edges / edges[-1]


def mid_ranks(levels: Array, weights: Array) -> Array:
    """Return the middle of each row's interval from `rank_edges`."""
    edges = rank_edges(levels, weights)
    return (edges[levels] + edges[levels + 1]) / 2


def standardize(values: Array, weights: Array) -> Array:
    """Return values with weighted mean 0 and sample variance 1, without overflow."""
    low, high = values[weights > 0].min(), values[weights > 0].max()
    scaled = (np.clip(values, low, high) - (low / 2 + high / 2)) / (high / 2 - low / 2 or 1)
    scaled -= weights @ scaled / weights.sum()
    return scaled / (np.sqrt(weights @ scaled**2 / (weights.sum() - 1)) or 1)
