"""Every way of dividing or resampling the rows: blocks, folds, subsamples and the bootstrap.

All follow the rows' own order, so none depends on how the rows were stored. Blocks are systematic
and folds are shuffled, which keeps the two independent of each other.
"""

import numpy as np

from rdr._typing import Array
from rdr.sample.copies import originals
from rdr.sample.whitening import Whitened

GOLDEN_RATIO = (5**0.5 - 1) / 2


def blocks(white: Whitened, count: int) -> list[Array]:
    """Return the rows of `count` blocks that each span the range of the response."""
    return [white.order.rows[first::count] for first in range(count)]


def scattered(white: Whitened) -> Array:
    """Return the rows in an order of which every run is spread evenly over the response.

    The row of rank r comes at the fraction of r times the golden ratio. One more row leaves those
    below it in the same order, and those above it in the same order round a circle.
    """
    return white.order.rows[np.argsort(np.arange(white.nobs) * GOLDEN_RATIO % 1)]


def evenly_spread(white: Whitened, most: int) -> Array:
    """Return up to `most` rows, at equal steps through the response's ranks."""
    count = min(most, white.nobs)
    return white.order.rows[(2 * np.arange(count) + 1) * white.nobs // (2 * count)]


def independent_units(white: Whitened) -> Array:
    """Return the code of each row's cluster or, without clusters, of the row and its copies.

    The codes count from 0 in the order of the response.
    """
    ranks, clusters = white.order.ranks, white.sample.clusters
    if clusters is None:
        return originals(white)
    # Unlike the ranks' own means, those of their roots agree only for clusters of equal rows.
    rows = white.order.rows
    mean_ranks = np.bincount(clusters[rows], np.sqrt(ranks[rows] + np.pi)) / np.bincount(clusters)
    return np.unique(mean_ranks, return_inverse=True)[1][clusters]


def folds(white: Whitened, count: int, seed: int = 0) -> list[Array]:
    """Return a mask of the rows in each fold. There are fewer if the units are too few.

    Each run of `count` independent units is spread over the folds in a new order, so folds are
    balanced in the response and keep clusters and copies whole.
    """
    units = independent_units(white)
    if white.sample.clusters is None:
        units = _shuffled_within_ties(white, units)
    runs = np.tile(np.arange(count), (units.max() // count + 1, 1))
    labels = np.random.default_rng(seed).permuted(runs, axis=1).ravel()[units]
    return [labels == fold for fold in np.unique(labels)]


def _shuffled_within_ties(white: Whitened, units: Array) -> Array:
    """Renumber the units at random among equal responses.

    The rows' order follows the predictors there. Folds that were balanced in those too would all
    share the sample's chance associations, and so confirm them.
    """
    rows, ties = white.order.rows, np.empty(units.max() + 1, int)
    ties[units[rows]] = np.cumsum(np.diff(white.response.levels[rows], prepend=-1) != 0)
    return np.argsort(np.argsort(ties + np.random.default_rng(0).random(len(ties)) / 2))[units]


def bootstrap_counts(white: Whitened, seed: int) -> Array:
    """Return how often a bootstrap draws each row, or its cluster.

    These multiply the weights. A copy of a row would be its own nearest neighbour.
    """
    if white.sample.clusters is None:
        units = np.argsort(white.order.rows)
    else:
        units = independent_units(white)
    count = units.max() + 1
    drawn = np.random.default_rng(seed).integers(count, size=count)
    return np.bincount(drawn, minlength=count)[units].astype(float)


def systematic(chances: Array) -> Array:
    """Return the mask of a systematic sample, in which each row has its chance of being drawn.

    A row is drawn where the running total of the chances passes 1/2, 3/2, 5/2, ...
    """
    return np.diff(np.floor(np.cumsum(chances) + 0.5), prepend=0) > 0


def thinned(white: Whitened, most: int) -> Whitened:
    """Return about `most` rows that span the range of the response.

    Where one response dominates, more of the others are kept: up to half of `most`. Sampling by
    the response leaves the central subspace as it is.
    """
    if white.nobs <= most:
        return white
    levels = white.response.levels[white.order.rows]
    others = levels != np.bincount(levels).argmax()
    chances = np.maximum(most / white.nobs, others * min(most / (2 * max(others.sum(), 1)), 1))
    return white.take(white.order.rows[systematic(chances)])
