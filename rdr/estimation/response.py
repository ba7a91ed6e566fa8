"""Weighted ranks and standard scores of a response."""

import numpy as np

from rdr._typing import Array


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
