"""Putting each column of the predictors in units in which no square overflows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._parallel import thread_map
from rdr._typing import Array

ROUNDING = 4e-15  # Relative differences up to this are rounding error: some 20 units of float64.
FARTHEST = 1e8  # MADs. A cell beyond this has no weight, and its square could overflow.
TIE_WIDTH = 1e-6  # Cells this close, as a share of the column's spread, count as equal.
CHUNK_CELLS = 100_000  # Sorted at once: enough to hide Python's cost, few enough for the cache.
SPREAD_QUANTILE = 0.8  # Of the deviations, as that spread: high enough to clear most ties.


@dataclass(frozen=True, eq=False)
class Units:
    """Predictors as ``values = (x - center) / scale``.

    Attributes
    ----------
    ties : ndarray
        For each column, the chance that two of its cells are equal.
    continuous : ndarray
        A mask of the columns that a scatter may see.
    """

    values: Array
    center: Array
    scale: Array
    ties: Array
    continuous: Array


def is_constant(x: Array) -> Array:
    """Return whether each column's values are equal, but for rounding error."""
    low, high = x.min(axis=0), x.max(axis=0)
    return high / 2 - low / 2 <= ROUNDING * np.abs(high / 2 + low / 2) / 2


def range_units(x: Array) -> Units:
    """Return the columns centred at their mid-ranges, and scaled to at most 1."""
    low, high = x.min(axis=0), x.max(axis=0)
    center, scale = low / 2 + high / 2, high / 2 - low / 2
    values = x - center
    values /= scale
    return Units(values, center, scale, np.zeros(len(scale)), np.ones(len(scale), bool))


def robust_units(x: Array) -> Units:
    """Return the columns centred at their medians, and scaled by their nonzero deviations' MAD."""
    values, width = np.empty(x.shape, order="F"), max(CHUNK_CELLS // len(x), 1)

    def standardize_columns(first: int) -> tuple[Array, ...]:
        columns = slice(first, first + width)
        center, scale, *ties = _summaries(np.sort(x[:, columns].T.copy()))
        with np.errstate(over="ignore"):
            values[:, columns] = np.clip((x[:, columns] - center) / scale, -FARTHEST, FARTHEST)
        return center, scale, *ties

    chunks = thread_map(standardize_columns, range(0, x.shape[1], width))
    return Units(values, *map(np.concatenate, zip(*chunks, strict=True)))


def _summaries(ordered: Array) -> tuple[Array, Array, Array, Array]:
    """Return all but the values of `Units`, from an array whose rows are the sorted columns."""
    p, n = ordered.shape
    center = ordered[:, (n - 1) // 2] / 2 + ordered[:, n // 2] / 2
    deviations = np.sort(np.abs(ordered - center[:, None]))
    # Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, count as equal.
    spread = deviations[:, int(SPREAD_QUANTILE * (n - 1))]
    tie = np.maximum(ROUNDING * np.abs(center) / 4, TIE_WIDTH * spread)[:, None]
    at_center = (deviations <= tie).sum(axis=1)
    scale = deviations[np.arange(p), (at_center + n - 1) // 2] / ndtri(0.75)
    scale[at_center == n] = 1  # Only a penalised fit admits a constant column. Any scale serves.
    # Each cell is tied with those between it and the first of its run.
    places = np.arange(1, n)
    firsts = np.maximum.accumulate((ordered[:, 1:] - tie > ordered[:, :-1]) * places, axis=1)
    earlier = places - firsts
    # No robust scatter survives a dummy, or any column with a third of its cells equal.
    continuous = (ordered[:, max(n // 3, 1) :] - tie > ordered[:, : -max(n // 3, 1)]).all(axis=1)
    return center, scale, earlier.sum(axis=1) / max(n * (n - 1) / 2, 1), continuous


def standardize(values: Array, weights: Array) -> Array:
    """Return one column with weighted mean 0 and sample variance 1, without overflow."""
    low, high = values[weights > 0].min(), values[weights > 0].max()
    scaled = (np.clip(values, low, high) - (low / 2 + high / 2)) / (high / 2 - low / 2 or 1)
    scaled -= weights @ scaled / weights.sum()
    return scaled / (np.sqrt(weights @ scaled**2 / (weights.sum() - 1)) or 1)
