"""Putting each column of the predictors in units in which no square overflows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from rdr._parallel import thread_map
from rdr._typing import Array

ROUNDING = 4e-15  # Relative differences up to this are rounding error: some 20 units of float64.
FARTHEST = 1e8  # MADs. A cell beyond this has no weight, and its square could overflow.
TIE_WIDTH = 1e-6  # Cells this close, as a share of the column's spread, count as equal.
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
    n, third = len(x), max(len(x) // 3, 1)
    values = np.empty(x.shape, order="F")

    def standardize_column(j: int) -> tuple[float, float, float, bool]:
        ordered = np.sort(x[:, j])
        center = ordered[(n - 1) // 2] / 2 + ordered[n // 2] / 2
        deviations = np.sort(np.abs(ordered - center))
        # Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, count as equal.
        spread = deviations[int(SPREAD_QUANTILE * (n - 1))]
        tie = max(ROUNDING * abs(center) / 4, TIE_WIDTH * spread)
        deviations = deviations[deviations > tie]
        # Only a penalised fit admits a constant column, for which any scale serves.
        scale = deviations[(len(deviations) - 1) // 2] / ndtri(0.75) if len(deviations) else 1.0
        with np.errstate(over="ignore"):
            values[:, j] = np.clip((x[:, j] - center) / scale, -FARTHEST, FARTHEST)
        ends = np.flatnonzero(ordered[1:] - tie > ordered[:-1])
        runs = np.diff(np.concatenate([[-1], ends, [n - 1]])) if len(ends) < n - 1 else np.ones(1)
        ties = float(runs @ (runs - 1)) / (n * (n - 1))
        # No robust scatter survives a dummy, or any column with a third of its cells equal.
        return center, scale, ties, bool((ordered[third:] - tie > ordered[:-third]).all())

    columns = thread_map(standardize_column, range(x.shape[1]))
    return Units(values, *map(np.array, zip(*columns, strict=True)))


def standardize(values: Array, weights: Array) -> Array:
    """Return one column with weighted mean 0 and sample variance 1, without overflow."""
    low, high = values[weights > 0].min(), values[weights > 0].max()
    scaled = (np.clip(values, low, high) - (low / 2 + high / 2)) / (high / 2 - low / 2 or 1)
    scaled -= weights @ scaled / weights.sum()
    return scaled / (np.sqrt(weights @ scaled**2 / (weights.sum() - 1)) or 1)
